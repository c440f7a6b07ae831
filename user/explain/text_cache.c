#include "explain/text_cache.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "trace/method.h"

#define ENTRIES 16381

struct cached_text {
	uint64_t id;
	char *text;
};

void text_cache_deinit(struct text_cache *cache)
{
	for (size_t i = 0; cache->entries && i < ENTRIES; i++)
		free(cache->entries[i].text);
	free(TAKE(cache->entries));
}

int text_cache_add(struct text_cache *cache, const char *text, uint64_t *id)
{
	*id = *text ? trace_method_hash(&(struct trace_method){ .text.name = text }) : NO_TEXT;
	if (*id == NO_TEXT || text_cache_find(cache, *id))
		return 0;
	if (!cache->entries && !(cache->entries = calloc(ENTRIES, sizeof(*cache->entries))))
		return fail_memory();

	struct cached_text *entry = &cache->entries[*id % ENTRIES];

	free(entry->text);
	*entry = (struct cached_text){ *id, strdup(text) };
	return entry->text ? 0 : fail_memory();
}

const char *text_cache_find(const struct text_cache *cache, uint64_t id)
{
	return cache->entries && cache->entries[id % ENTRIES].id == id
		       ? cache->entries[id % ENTRIES].text
		       : NULL;
}
