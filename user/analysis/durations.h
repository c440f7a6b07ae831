/* How long one function's calls took: each value while they are few, and rounded after that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

#define OCTAVES 65
#define octave_start(octave) ((octave) ? UINT64_C(1) << ((octave)-1) : 0)

struct tally {
	uint64_t ns, calls;
};

struct durations {
	struct tally *tallies; /* a hash table, and sorted once finished */
	uint32_t *bins;	       /* instead of the table: the number of calls in each */
	uint32_t *wraps;       /* the high 32 bits of those, or NULL */
	uint32_t size;	       /* of the table, or of the bins */
	uint32_t distinct;     /* values in the table */
	bool is_binned;
};

/* Starts to fetch the memory that adding this value will need. */
void durations_expect(const struct durations *durations, uint64_t ns);
/* `held` counts the exact values in all functions' sets, which bounds their memory. */
int durations_add(struct durations *durations, uint64_t ns, uint64_t *held);
/* Call this after the last value is added, and before any is read. */
void durations_finish(struct durations *durations);
void durations_deinit(struct durations *durations);

/* The nearest-rank percentile; within 1% if they are binned. */
uint64_t durations_percentile(const struct durations *durations, unsigned percent);
/* Adds to `octaves[n]` those with n significant bits. */
void durations_by_octave(const struct durations *durations, uint64_t octaves[OCTAVES]);

/* Bins are at most 1/64 wide, in order of length. */
size_t duration_bin(uint64_t ns);
uint64_t duration_bin_start(size_t bin);
