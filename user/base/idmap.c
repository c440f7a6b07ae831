#include "base/idmap.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "base/error.h"

struct idmap_entry {
	uint64_t key;
	uint32_t index;
	UT_hash_handle hh;
};

bool idmap_find(const struct idmap *map, uint64_t key, uint32_t *index)
{
	struct idmap_entry *entry;

	HASH_FIND(hh, map->entries, &key, sizeof(key), entry);
	if (entry)
		*index = entry->index;
	return entry != NULL;
}

int idmap_add(struct idmap *map, uint64_t key, uint32_t index)
{
	struct idmap_entry *entry = calloc(1, sizeof(*entry));

	if (!entry)
		return fail_memory();
	entry->key = key;
	entry->index = index;
	HASH_ADD(hh, map->entries, key, sizeof(key), entry);
	if (!entry->hh.tbl) {
		free(entry);
		return fail_memory();
	}
	return 0;
}

void idmap_deinit(struct idmap *map)
{
	struct idmap_entry *entry = map->entries;

	HASH_CLEAR(hh, map->entries);
	while (entry) {
		struct idmap_entry *next = entry->hh.next;

		free(entry);
		entry = next;
	}
}
