/* Which file is at which address in one process, for unwinding its samples. */
#pragma once

#include "process/image.h"
#include "stack_sample.h"

struct code_region {
	struct address_range range;
	struct module *module; /* held */
	uint64_t bias;
};

struct code_map {
	uint64_t program; /* see program_identity() */
	uint32_t code_pages;
	uint64_t read_at;
	VEC(struct code_region) regions; /* by address */
};

void code_map_deinit(struct code_map *map);
/* Holds and returns the vDSO, which is the same in every process, or returns NULL. */
struct module *code_map_open_vdso(struct binary_cache *cache);

bool code_map_is_due(const struct code_map *map, const struct stack_sample *sample, uint64_t now);
/* Reads the map, unless the process no longer runs the sample's program. */
int code_map_refresh(struct code_map *map, struct binary_cache *cache, struct module *vdso,
		     pid_t pid, const struct stack_sample *sample);
bool code_map_fits(const struct code_map *map, const struct stack_sample *sample);
const struct code_region *code_map_region(const struct code_map *map, uint64_t address);
