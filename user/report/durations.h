/* How long one function's calls took: each value while they are few, and a fine histogram after
 * that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

#define OCTAVES 65
#define octave_start(octave) ((octave) ? UINT64_C(1) << ((octave)-1) : 0)

struct durations {
	VEC(uint64_t) values; /* or with `is_binned`, how many are in each bin */
	uint64_t count;
	bool is_binned;
};

/* `held` counts the values in all functions' sets, which bounds their memory. */
int durations_add(struct durations *durations, uint64_t ns, uint64_t *held);
void durations_deinit(struct durations *durations);

/* The shortest that at least this share are not longer than; within 1% if they are binned. */
uint64_t durations_quantile(struct durations *durations, double share);
/* Adds to `octaves[n]` those with n significant bits. */
void durations_by_octave(const struct durations *durations, uint64_t octaves[OCTAVES]);

/* Bins are at most 1/64 wide, in order of length. */
size_t duration_bin(uint64_t ns);
uint64_t duration_bin_start(size_t bin);
