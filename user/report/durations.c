#include "report/durations.h"

#include "base/error.h"

#define MOST_HELD (1U << 17)
/* Rounding so few would save little. */
#define ALWAYS_HELD 128
#define BIN_BITS 6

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

static uint64_t middle_of_bin(uint64_t ns)
{
	uint64_t width = UINT64_C(1) << (MAX(significant_bits(ns), BIN_BITS + 1) - (BIN_BITS + 1));

	return (ns & -width) + width / 2;
}

static uint64_t value_of(const struct durations *durations, uint64_t ns)
{
	return durations->is_binned ? middle_of_bin(ns) : ns;
}

static size_t first_place(const struct durations *durations, uint64_t value)
{
	return (value ^ value >> 13) * 0x9e3779b97f4a7c15 >> (64 - __builtin_ctz(durations->size));
}

void durations_expect(const struct durations *durations, uint64_t ns)
{
	if (durations->size)
		__builtin_prefetch(
			&durations->tallies[first_place(durations, value_of(durations, ns))], true);
}

static inline void count_value(struct durations *durations, uint64_t ns, uint64_t calls)
{
	uint64_t value = value_of(durations, ns);
	size_t place = first_place(durations, value);

	while (durations->tallies[place].calls && durations->tallies[place].ns != value)
		place = (place + 1) & (durations->size - 1);
	durations->distinct += !durations->tallies[place].calls;
	durations->tallies[place] =
		(struct tally){ value, durations->tallies[place].calls + calls };
}

static int rebuild(struct durations *durations, uint32_t size, bool is_binned)
{
	struct durations new = { calloc(size, sizeof(struct tally)), size, 0, is_binned };

	if (!new.tallies)
		return fail_memory();
	for (size_t i = 0; i < durations->size; i++)
		if (durations->tallies[i].calls)
			count_value(&new, durations->tallies[i].ns, durations->tallies[i].calls);
	free(durations->tallies);
	*durations = new;
	return 0;
}

static uint32_t size_for(uint32_t distinct)
{
	return 1U << significant_bits(MAX(distinct + distinct / 2, 2));
}

static int make_room(struct durations *durations, uint64_t *held)
{
	if (!durations->is_binned && *held >= MOST_HELD && durations->distinct >= ALWAYS_HELD) {
		*held -= durations->distinct;
		TRY(rebuild(durations, durations->size, true));
	}
	return rebuild(durations, size_for(durations->distinct), durations->is_binned);
}

int durations_add(struct durations *durations, uint64_t ns, uint64_t *held)
{
	if (durations->distinct >= durations->size / 4 * 3)
		TRY(make_room(durations, held));

	uint32_t before = durations->distinct;

	count_value(durations, ns, 1);
	*held += durations->is_binned ? 0 : durations->distinct - before;
	return 0;
}

static int compare_tallies(const void *left, const void *right)
{
	return COMPARE(((const struct tally *)left)->ns, ((const struct tally *)right)->ns);
}

void durations_finish(struct durations *durations)
{
	size_t used = 0;

	for (size_t i = 0; i < durations->size; i++)
		if (durations->tallies[i].calls)
			durations->tallies[used++] = durations->tallies[i];
	if (used)
		qsort(durations->tallies, used, sizeof(struct tally), compare_tallies);
}

void durations_deinit(struct durations *durations)
{
	free(durations->tallies);
}

uint64_t durations_percentile(const struct durations *durations, unsigned percent)
{
	uint64_t all = 0, seen = 0;

	for (size_t i = 0; i < durations->distinct; i++)
		all += durations->tallies[i].calls;
	for (size_t i = 0; i < durations->distinct; i++)
		if ((seen += durations->tallies[i].calls) * 100 >= all * percent)
			return durations->tallies[i].ns;
	return 0;
}

void durations_by_octave(const struct durations *durations, uint64_t octaves[OCTAVES])
{
	for (size_t i = 0; i < durations->distinct; i++)
		octaves[significant_bits(durations->tallies[i].ns)] += durations->tallies[i].calls;
}
