/* A seeded generator, so that a property test fails the same way every time. */
#pragma once

#include <stdint.h>

static inline uint64_t random_next(uint64_t *state)
{
	*state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*state ^ *state >> 32) * 0xd6e8feb86659fd93ULL >> 16;
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
	return random_next(state) % bound;
}
