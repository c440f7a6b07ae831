#include "report/durations.h"

#include "base/error.h"

#define MOST_HELD (1U << 20)
/* So many are no larger than their histogram. */
#define ALWAYS_HELD 1024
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

static int add_to_bin(struct durations *durations, uint64_t ns)
{
	size_t bin = duration_bin(ns);

	TRY(vec_cover(&durations->values, bin));
	durations->values.items[bin]++;
	return 0;
}

static int turn_into_bins(struct durations *durations, uint64_t *held)
{
	struct durations exact = *durations;
	int result = 0;

	*durations = (struct durations){ .count = exact.count, .is_binned = true };
	*held -= exact.values.count;
	vec_for_each(ns, &exact.values)
		result = result ?: add_to_bin(durations, *ns);
	vec_free(&exact.values);
	return result;
}

int durations_add(struct durations *durations, uint64_t ns, uint64_t *held)
{
	if (!durations->is_binned && *held >= MOST_HELD && durations->count >= ALWAYS_HELD)
		TRY(turn_into_bins(durations, held));
	durations->count++;
	*held += !durations->is_binned;
	return durations->is_binned ? add_to_bin(durations, ns) : vec_push(&durations->values, ns);
}

void durations_deinit(struct durations *durations)
{
	vec_free(&durations->values);
}

static int compare_values(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

uint64_t durations_quantile(struct durations *durations, double share)
{
	uint64_t above = (uint64_t)((1 - share) * (double)durations->count + 1e-6),
		 rank = MAX(durations->count - above, 1);
	size_t bin = 0;

	if (!durations->is_binned) {
		vec_sort(&durations->values, compare_values);
		return durations->count ? durations->values.items[rank - 1] : 0;
	}
	for (uint64_t seen = 0; (seen += durations->values.items[bin]) < rank;)
		bin++;
	return duration_bin_start(bin) +
	       (duration_bin_start(bin + 1) - duration_bin_start(bin)) / 2;
}

void durations_by_octave(const struct durations *durations, uint64_t octaves[OCTAVES])
{
	for (size_t i = 0; i < durations->values.count; i++) {
		uint64_t value = durations->values.items[i];

		octaves[significant_bits(durations->is_binned ? duration_bin_start(i) : value)] +=
			durations->is_binned ? value : 1;
	}
}
