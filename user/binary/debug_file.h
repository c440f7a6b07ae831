/* Names and lines that were stripped from a file, and are kept elsewhere. */
#pragma once

#include <sys/types.h>

#include "binary/elf_file.h"

struct debug_file {
	Elf *elf; /* NULL if none was found */
	int fd;	  /* valid only with `elf` and no `unpacked` */
	void *unpacked;
};

/*
 * Tries, in order: the build id and the debug link, in the root of `pid` and then in ours;
 * debuginfod, if DEBUGINFOD_URLS is set; and the MiniDebugInfo in the file itself.
 */
void debug_file_init(struct debug_file *debug, Elf *elf, const char *build_id, const char *path,
		     pid_t pid);
void debug_file_deinit(struct debug_file *debug);
