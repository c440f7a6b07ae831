/* The figures of more calls than are kept one by one. */
#include "report/figures.h"
#include "files.h"

#define CALLS 300000

static struct trace_catalog catalog;
static struct analysis analysis;

static void set_up(void)
{
	add_method(&catalog, "app", "f");
	trace_catalog_add_thread(&catalog, 1, "main");
	analysis_init(&analysis, &catalog);
}

static void tear_down(void)
{
	analysis_deinit(&analysis);
	trace_catalog_deinit(&catalog);
}

TestSuite(figures, .init = set_up, .fini = tear_down, .timeout = 120);

/* Each of `kinds` multiples of `step` is the length of equally many calls, in a scattered order. */
static const struct function_totals *analyse(uint64_t kinds, uint64_t step)
{
	struct trace_sink sink = analysis_sink(&analysis);
	int result = 0;

	for (uint64_t i = 0, time = 0; i < CALLS && !result; i++) {
		uint64_t start = time;

		time += (1 + i * 7919 % kinds) * step;
		result = sink.take(sink.context, 0,
				   (struct trace_event[]){ { start, 0, TRACE_ENTER },
							   { time, 0, TRACE_EXIT } },
				   2);
	}
	cr_assert_eq(result ?: analysis_finish(&analysis), 0);
	return analysis.functions.items;
}

Test(figures, quantiles_of_few_distinct_lengths_stay_exact)
{
	const struct function_totals *totals = analyse(1000, 1000);

	cr_assert(totals->median_ns == 500000 && totals->p99_ns == 990000);
	cr_assert_str_eq(figures_of(&catalog, totals).text[FIGURE_P99], "990 us");
}

Test(figures, other_quantiles_are_within_a_percent_and_marked)
{
	const struct function_totals *totals = analyse(CALLS, 1);
	uint64_t octaves[OCTAVES] = { 0 };

	cr_assert_float_eq((double)totals->median_ns, 150000, 1500);
	cr_assert_float_eq((double)totals->p99_ns, 297000, 2970);
	cr_assert_eq(figures_of(&catalog, totals).text[FIGURE_MEDIAN][0], '~');
	cr_assert_str_eq(figures_of(&catalog, totals).text[FIGURE_LONGEST], "300 us");
	durations_by_octave(&totals->durations, octaves);
	cr_assert_eq(octaves[18], 1 << 17);
}

Test(figures, exactly_the_longest_calls_are_kept)
{
	analyse(CALLS, 1);
	cr_assert_eq(analysis.longest.count, 65536);
	for (size_t i = 0; i < analysis.longest.count; i++)
		if (analysis.longest.items[i].duration != CALLS - i)
			cr_assert_fail("rank %zu", i);
}

Test(figures, a_bin_counts_past_32_bits)
{
	CLEANUP(durations_deinit) struct durations durations = { .is_binned = true };
	uint64_t octaves[OCTAVES] = { 0 }, held = 0;

	cr_assert_eq(durations_add(&durations, 5, &held), 0);
	durations.bins[duration_bin(5)] = UINT32_MAX;
	cr_assert(durations_add(&durations, 5, &held) == 0 &&
		  durations_add(&durations, 99, &held) == 0);
	durations_finish(&durations);
	durations_by_octave(&durations, octaves);
	cr_assert(octaves[3] == UINT64_C(1) << 32 && durations_percentile(&durations, 99) == 5);
}
