/* Names for generated code, from the perf map or the jitdump that a JIT writes. */
#pragma once

#include "base/cleanup.h"
#include "base/idmap.h"
#include "base/vec.h"

struct perf_map_entry {
	uint64_t start, size;
	uint64_t after, before; /* it was written between these times */
	size_t name;
};

struct perf_map_link {
	uint32_t entry, next;
};

struct perf_map {
	bool is_jitdump;
	uint64_t read_to, read_at;
	uint8_t last_bytes[64]; /* before `read_to`, which show whether the file was written anew */
	uint64_t left_out;	/* entries, for want of room */
	VEC(struct perf_map_entry) entries;
	VEC(char) names;
	/* For each region of addresses, a list of its entries, the newest first. */
	struct idmap list_of_region;
	VEC(uint32_t) lists;
	VEC(struct perf_map_link) links;
};

/* A JIT maps its dump as code, so that profilers can find it. */
bool perf_map_is_jitdump(const char *path);
void perf_map_deinit(struct perf_map *map);
/* Reads what has been added to the file. `now` is on the monotonic clock. */
int perf_map_update(struct perf_map *map, int fd, uint64_t now);
/* What was at the address at that time. NULL if nothing was, or if either of two may have been. */
const struct perf_map_entry *perf_map_find(const struct perf_map *map, uint64_t address,
					   uint64_t time);

static inline const char *perf_map_name(const struct perf_map *map,
					const struct perf_map_entry *entry)
{
	return map->names.items + entry->name;
}
