/* The table of functions that Go's runtime keeps for its own tracebacks, also when stripped. */
#pragma once

#include "binary/pointers.h"

/* More than the runtime's moduledata has before its slices of types. */
#define GO_MODULE_WORDS 48

/* All are addresses in the file. */
struct go_table {
	uint64_t text, names, units, files, pc_values;
	/* Two 4-byte offsets for each, of its code and of its record, and then the end. */
	uint64_t functions, count;
	uint64_t module[GO_MODULE_WORDS];
	unsigned instruction_unit;
	bool is_before_1_20;
};

/* False if the file has none, or one from before Go 1.18. */
bool go_table_find(const struct pointers *pointers, struct go_table *go);
uint64_t go_table_start(struct elf_file *file, const struct go_table *go, uint64_t index);
/* The address of the function's record, or 0 if that contradicts the table. */
uint64_t go_table_record(struct elf_file *file, const struct go_table *go, uint64_t index);
/* The terminated string at the address, or NULL. */
const char *go_table_string(struct elf_file *file, uint64_t address);
