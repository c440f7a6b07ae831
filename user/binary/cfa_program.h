/*
 * Runs DWARF call frame instructions. libdw is not used for this, as it allocates a rule for every
 * register up to the highest number that the file names, however large.
 */
#pragma once

#include "arch/cpu.h"
#include "base/cursor.h"

enum rule_kind {
	RULE_SAME,
	RULE_UNDEFINED,
	RULE_SAVED_AT_CFA,	  /* plus `value` */
	RULE_CFA,		  /* plus `value` */
	RULE_REGISTER,		  /* number `value`; for the CFA itself, that plus `cfa_offset` */
	RULE_SAVED_AT_EXPRESSION, /* of `value` bytes */
	RULE_EXPRESSION,
};

struct register_rule {
	enum rule_kind kind;
	int32_t value;
	const uint8_t *expression;
};

/* How to find the caller's registers. The CFA is its stack pointer before the call. */
struct unwind_row {
	struct register_rule cfa;
	int64_t cfa_offset;
	struct register_rule registers[UNWOUND_REGISTERS];
};

/* The usual case: the CFA is this DWARF register plus this offset. */
struct cfa_rule {
	unsigned dwarf_register;
	int64_t offset;
};

struct cfa_program {
	struct cursor initial, instructions; /* the CIE's and the FDE's */
	uint64_t code_alignment, data_alignment;
	unsigned first_register; /* as in struct cpu: rows number their registers from it */
};

/* The row `distance` bytes into the function. False if it is unreadable. */
bool cfa_program_run(const struct cfa_program *program, uint64_t distance, struct unwind_row *row);
