/* The pointers in a file's data. Some linkers leave them 0, and put the value in a relocation. */
#pragma once

#include "binary/elf_file.h"

struct relocated_pointer {
	uint64_t address, value;
};

struct pointers {
	struct elf_file *file;
	VEC(struct relocated_pointer) relocated; /* by address */
};

int pointers_init(struct pointers *pointers, struct elf_file *file);
void pointers_deinit(struct pointers *pointers);

/* The address in the file that the pointer at `address` holds, or 0. */
uint64_t pointers_read(const struct pointers *pointers, uint64_t address);
