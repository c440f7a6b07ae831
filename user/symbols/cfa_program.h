/*
 * Runs call frame instructions for the CFA alone. libdw would also build a table of registers, as
 * large as the highest register number that the file cares to name.
 */
#pragma once

#include "base/cursor.h"

/* The caller's stack pointer before the call was this DWARF register plus this offset. */
struct cfa_rule {
	unsigned dwarf_register;
	int64_t offset;
};

struct cfa_program {
	struct cursor initial, instructions; /* the CIE's and the FDE's */
	uint64_t code_alignment, data_alignment;
};

/* The rule `distance` bytes into the function. False if it is unreadable or an expression. */
bool cfa_program_run(const struct cfa_program *program, uint64_t distance, struct cfa_rule *rule);
