/* What .eh_frame says: where functions lie, named or not, and how deep the stack is in them. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/elf_file.h"

struct unwind_range {
	struct address_range range;
	bool has_landing_pads; /* an exception can enter it in the middle */
};

struct eh_frame {
	Dwarf_CFI *cfi;
	VEC(struct unwind_range) ranges; /* by address */
};

/* The caller's stack pointer before the call was this DWARF register plus this offset. */
struct cfa_rule {
	unsigned dwarf_register;
	int64_t offset;
};

int eh_frame_init(struct eh_frame *table, const struct elf_file *file);
void eh_frame_deinit(struct eh_frame *table);

const struct unwind_range *eh_frame_find(const struct eh_frame *table, uint64_t address);
/* False where there is no rule, or it is an expression. */
bool eh_frame_cfa(const struct eh_frame *table, uint64_t address, struct cfa_rule *rule);
