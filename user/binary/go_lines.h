/* Source lines and inlined calls from Go's own table, which is read at the first lookup. */
#pragma once

#include "binary/go_table.h"
#include "binary/source_frames.h"

struct go_lines {
	bool is_read, has_table;
	struct go_table table;
	uint64_t function_data; /* where the inlining trees are, or 0 if that was not found */
};

/* Leaves `frames` empty for an address that is not Go code. */
int go_lines_find(struct go_lines *lines, struct elf_file *file, uint64_t address,
		  struct source_frames *frames);
