#include "analysis/durations.h"

#include <string.h>

#include "base/error.h"

#define MAX_HELD (1U << 17)
/* A function with fewer distinct values is never binned, as that would save little. */
#define ALWAYS_HELD 128
#define BIN_BITS 6
#define ALL_BINS ((OCTAVES - BIN_BITS) << BIN_BITS)

static unsigned significant_bits(uint64_t value)
{
	return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

size_t duration_bin(uint64_t ns)
{
	unsigned shift = MAX(significant_bits(ns), BIN_BITS + 1) - (BIN_BITS + 1);

	return ((size_t)shift << BIN_BITS) + (ns >> shift);
}

uint64_t duration_bin_start(size_t bin)
{
	size_t shift = MAX(bin >> BIN_BITS, 1) - 1;

	return (uint64_t)(bin - (shift << BIN_BITS)) << shift;
}

static size_t first_place(const struct durations *durations, uint64_t ns)
{
	return (ns ^ ns >> 13) * 0x9e3779b97f4a7c15 >> (64 - __builtin_ctz(durations->size));
}

void durations_expect(const struct durations *durations, uint64_t ns)
{
	if (durations->is_binned)
		__builtin_prefetch(&durations->bins[MIN(duration_bin(ns), durations->size)], true);
	else if (durations->size)
		__builtin_prefetch(&durations->tallies[first_place(durations, ns)], true);
}

static inline void add_to_table(struct durations *durations, struct tally new)
{
	size_t place = first_place(durations, new.ns);

	while (durations->tallies[place].calls && durations->tallies[place].ns != new.ns)
		place = (place + 1) & (durations->size - 1);
	durations->distinct += !durations->tallies[place].calls;
	durations->tallies[place] =
		(struct tally){ new.ns, durations->tallies[place].calls + new.calls };
}

/* Grows by whole octaves, since doubling would waste a third of a report's memory. */
static int cover_bin(struct durations *durations, size_t bin)
{
	size_t size = ((bin >> BIN_BITS) + 1) << BIN_BITS;
	uint32_t *bins = reallocarray(durations->bins, size, sizeof(*bins));

	if (!bins)
		return fail_memory();
	memset(bins + durations->size, 0, (size - durations->size) * sizeof(*bins));
	durations->bins = bins;
	durations->size = (uint32_t)size;
	return 0;
}

static inline int add_to_bin(struct durations *durations, struct tally new)
{
	size_t bin = duration_bin(new.ns);

	if (bin >= durations->size)
		TRY(cover_bin(durations, bin));

	uint64_t calls = durations->bins[bin] + new.calls;

	durations->bins[bin] = (uint32_t)calls;
	if (calls <= UINT32_MAX)
		return 0;
	durations->wraps = durations->wraps ?: calloc(ALL_BINS, sizeof(uint32_t));
	if (!durations->wraps)
		return fail_memory();
	durations->wraps[bin] += (uint32_t)(calls >> 32);
	return 0;
}

/* Moves the values to a larger table, or to bins. */
__attribute__((cold, noinline)) static int make_room(struct durations *durations, uint64_t *held)
{
	struct durations old = *durations,
			 new = { .is_binned = *held >= MAX_HELD && old.distinct >= ALWAYS_HELD };
	int result = 0;

	if (!new.is_binned) {
		new.size = MAX(2 * old.size, 4);
		new.tallies = calloc(new.size, sizeof(*new.tallies));
		if (!new.tallies)
			return fail_memory();
	}
	for (size_t i = 0; i < old.size && result == 0; i++) {
		if (old.tallies[i].calls && new.is_binned)
			result = add_to_bin(&new, old.tallies[i]);
		else if (old.tallies[i].calls)
			add_to_table(&new, old.tallies[i]);
	}
	*held -= old.distinct - new.distinct;
	*durations = new;
	durations_deinit(&old);
	return result;
}

int durations_add(struct durations *durations, uint64_t ns, uint64_t *held)
{
	if (!durations->is_binned && durations->distinct >= durations->size / 4 * 3)
		TRY(make_room(durations, held));
	if (durations->is_binned)
		return add_to_bin(durations, (struct tally){ ns, 1 });

	uint32_t before = durations->distinct;

	add_to_table(durations, (struct tally){ ns, 1 });
	*held += durations->distinct - before;
	return 0;
}

static int compare_tallies(const void *left, const void *right)
{
	return COMPARE(((const struct tally *)left)->ns, ((const struct tally *)right)->ns);
}

void durations_finish(struct durations *durations)
{
	uint32_t used = 0;

	if (!durations->distinct)
		return;
	for (size_t i = 0; i < durations->size; i++)
		if (durations->tallies[i].calls)
			durations->tallies[used++] = durations->tallies[i];
	durations->size = used;
	qsort(durations->tallies, used, sizeof(struct tally), compare_tallies);
}

void durations_deinit(struct durations *durations)
{
	free(durations->tallies);
	free(durations->bins);
	free(durations->wraps);
}

static uint64_t calls_at(const struct durations *durations, size_t index)
{
	if (!durations->is_binned)
		return durations->tallies[index].calls;
	return durations->bins[index] +
	       (durations->wraps ? (uint64_t)durations->wraps[index] << 32 : 0);
}

/* A bin stands for its middle. */
static uint64_t length_at(const struct durations *durations, size_t index)
{
	if (!durations->is_binned)
		return durations->tallies[index].ns;
	return duration_bin_start(index) +
	       (duration_bin_start(index + 1) - duration_bin_start(index)) / 2;
}

uint64_t durations_percentile(const struct durations *durations, unsigned percent)
{
	uint64_t all = 0, seen = 0;

	for (size_t i = 0; i < durations->size; i++)
		all += calls_at(durations, i);
	for (size_t i = 0; i < durations->size; i++)
		if ((seen += calls_at(durations, i)) * 100 >= all * percent)
			return length_at(durations, i);
	return 0;
}

void durations_by_octave(const struct durations *durations, uint64_t octaves[OCTAVES])
{
	for (size_t i = 0; i < durations->size; i++)
		octaves[significant_bits(length_at(durations, i))] += calls_at(durations, i);
}
