/* What .eh_frame says: where functions lie, named or not, and how deep the stack is in them. */
#pragma once

#include "binary/cfa_program.h"
#include "binary/elf_file.h"

struct unwind_range {
	struct address_range range;
	bool has_landing_pads; /* an exception can enter it in the middle */
	uint32_t common;       /* its index in the table's `commons` */
	uint32_t instruction_bytes;
	const uint8_t *instructions;
};

/* A CIE: what several ranges share. */
struct common_entry {
	uint64_t offset;
	uint8_t address_encoding, handler_table_encoding;
	bool has_augmentation;
	bool is_signal_frame;	    /* its caller was interrupted, and made no call */
	struct cfa_program program; /* with no `instructions` */
};

struct eh_frame {
	VEC(struct common_entry) commons; /* by offset */
	VEC(struct unwind_range) ranges;  /* by address */
};

int eh_frame_init(struct eh_frame *table, const struct elf_file *file);
void eh_frame_deinit(struct eh_frame *table);

const struct unwind_range *eh_frame_find(const struct eh_frame *table, uint64_t address);
bool eh_frame_row(const struct eh_frame *table, const struct unwind_range *range, uint64_t address,
		  struct unwind_row *row);
/* False where there is no rule, or it is an expression. */
bool eh_frame_cfa(const struct eh_frame *table, uint64_t address, struct cfa_rule *rule);
