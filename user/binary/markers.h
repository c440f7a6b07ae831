/* USDT markers: the NOPs that a program's authors left for tracers. */
#pragma once

#include "binary/elf_file.h"

struct marker {
	const char *provider, *name;
	uint64_t address;
	/* The program reaches the marker only while the counter here is not zero. 0 for none. */
	uint64_t semaphore;
};

struct markers {
	VEC(struct marker) list;
};

int markers_find(const struct elf_file *file, struct markers *markers);
/* "PROVIDER:NAME" or "NAME", in which a dash may stand for two underscores, as in DTrace. */
bool marker_matches(const struct marker *marker, const char *text);
