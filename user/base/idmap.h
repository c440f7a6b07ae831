/* A hash map from a sparse 64-bit key to a dense index. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct idmap {
	struct idmap_entry *entries;
};

bool idmap_find(const struct idmap *map, uint64_t key, uint32_t *index);
/* The key must be new. */
int idmap_add(struct idmap *map, uint64_t key, uint32_t index);
void idmap_deinit(struct idmap *map);
