/* Finds and follows the file in which each process's JIT names its code. */
#pragma once

#include <sys/types.h>

#include "runtime/perf_map.h"

struct jit_map {
	pid_t pid;
	uint64_t program;
	int fd; /* or -1 if none was found */
	uint64_t opened_at, used_at;
	uint64_t age; /* of the file's last change, when it was last read */
	struct perf_map names;
};

struct jit_maps {
	VEC(struct jit_map) list;
};

void jit_maps_deinit(struct jit_maps *maps);
/* Reads it at least up to `time`. `*map` lasts until the next call. */
int jit_maps_find(struct jit_maps *maps, pid_t pid, uint64_t program, uint64_t time,
		  const struct jit_map **map);
