/*
 * Holds the texts that samples bring, such as requests and paths, in bounded memory. A newer text
 * can push an old one out, whose id then gives NULL, and never another text.
 */
#pragma once

#include <stdint.h>

#define NO_TEXT 0

struct text_cache {
	struct cached_text *entries;
};

void text_cache_deinit(struct text_cache *cache);
/* Equal texts get the same id, and an empty one gets NO_TEXT. */
int text_cache_add(struct text_cache *cache, const char *text, uint64_t *id);
const char *text_cache_find(const struct text_cache *cache, uint64_t id);
