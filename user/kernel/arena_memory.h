/* Our side of the arena: adds chunks in the background, up to a cap, and hands out their room. */
#pragma once

#include "base/workers.h"
#include "kernel/programs.h"

struct arena;

int arena_create(struct programs *programs, struct workers *workers, uint64_t max_bytes,
		 struct arena **arena);
void arena_destroy(struct arena *arena);
DEFINE_CLEANUP(arena)

char *arena_base(const struct arena *arena);
uint64_t arena_size(const struct arena *arena);
/* Returns a new block, which must end within `share` of the cap, or 0. Its memory may come later.
 */
uint32_t arena_allocate(struct arena *arena, uint64_t size, double share);
/* How far from the start the memory has come. */
uint64_t arena_ready(struct arena *arena);
bool arena_is_growing(const struct arena *arena);
/* Fails with the reason if a chunk could not be added. */
int arena_check(const struct arena *arena);
