/* Inlined calls from DWARF. A compilation unit's functions are indexed when it is first asked. */
#pragma once

#include <elfutils/libdw.h>

#include "base/idmap.h"
#include "binary/elf_file.h"
#include "binary/source_frames.h"

struct unit_functions {
	VEC(struct function_range {
		struct address_range range;
		Dwarf_Die function;
	}) list; /* by address */
};

struct inlines {
	VEC(struct unit_functions) units;
	struct idmap unit_at;
};

void inlines_deinit(struct inlines *inlines);
/* The strings last as long as the unit's DWARF. */
int inlines_find(struct inlines *inlines, Dwarf_Die *unit, uint64_t address,
		 struct source_frames *frames);
