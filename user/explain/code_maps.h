/* Which file is at which address, in each sampled process. Files are opened once for all of them.
 */
#pragma once

#include "process/image.h"
#include "stack_sample.h"

struct code_region {
	struct address_range range;
	struct module *module;
	uint64_t bias;
};

struct code_map {
	pid_t pid;
	uint64_t program;
	uint32_t code_pages;
	uint64_t read_at;
	VEC(struct code_region) regions; /* by address */
};

struct code_maps {
	struct image *files;
	struct module *vdso; /* or NULL */
	size_t named_files;
	VEC(struct code_map) maps;
};

int code_maps_init(struct code_maps *maps, pid_t target);
void code_maps_deinit(struct code_maps *maps);

/* `*map` is NULL if the process has since ended or called exec, and no relative's will do. It lasts
 * until the next call. */
int code_maps_find(struct code_maps *maps, pid_t pid, const struct stack_sample *sample,
		   const struct code_map **map);
const struct code_region *code_map_region(const struct code_map *map, uint64_t address);
