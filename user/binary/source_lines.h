/* Source files and lines from DWARF, which is opened at the first lookup. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/elf_file.h"

struct unit_range {
	struct address_range range;
	Dwarf_Die unit;
};

struct source_lines {
	bool opened;
	Dwarf *dwarf;
	VEC(struct unit_range) units; /* by address */
	VEC(void *) unpacked;	      /* sections that libelf does not own */
};

void source_lines_deinit(struct source_lines *lines);

/* The compilation unit of the code at `address`, or NULL. */
Dwarf_Die *source_lines_unit(struct source_lines *lines, Elf *elf, uint64_t address);
/* The source file of the code at `address`, or NULL. */
const char *source_lines_find(struct source_lines *lines, Elf *elf, uint64_t address, int *line);
