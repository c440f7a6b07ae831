#include "report/report.h"

#include "trace/vocabulary.h"
#include "traces.h"

enum {
	MAIN,
	WORK,
	WAIT,
	BEGAN_EARLIER,
	END_UNKNOWN
};

static struct trace_catalog catalog;
static struct analysis analysis;

static void set_up(void)
{
	add_method(&catalog, "app", "main");
	add_method(&catalog, "app", "work");
	add_method(&catalog, "lib", "wait");
	trace_catalog_add_method(&catalog, &(struct trace_method){ .kind = METHOD_BEGAN_EARLIER });
	trace_catalog_add_method(&catalog, &(struct trace_method){ .kind = METHOD_END_UNKNOWN });
	trace_catalog_add_thread(&catalog, 10, "first");
	trace_catalog_add_thread(&catalog, 11, "second");
	analysis_init(&analysis, &catalog);
}

static void tear_down(void)
{
	analysis_deinit(&analysis);
	trace_catalog_deinit(&catalog);
}

TestSuite(report, .init = set_up, .fini = tear_down);

static void event(uint32_t thread, uint64_t time, uint32_t method, uint32_t action)
{
	struct trace_sink sink = analysis_sink(&analysis);

	if (sink.take(sink.context, thread, &(struct trace_event){ time, method, action }, 1) < 0)
		cr_assert_fail();
}

static void call(uint32_t thread, uint64_t start, uint64_t end, uint32_t method)
{
	event(thread, start, method, TRACE_ENTER);
	event(thread, end, 0, TRACE_EXIT);
}

static void expect_text(const char *expected)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cr_assert_eq(analysis_finish(&analysis), 0);
	cr_assert_eq(report_text(out, &analysis, DEFAULT_TREES), 0);
	fclose(out);
	cr_assert(strstr(text, expected), "wanted:\n%s\nin:\n%s", expected, text);
}

Test(report, recursion_counts_once_in_a_total_even_across_threads)
{
	event(0, 0, WORK, TRACE_ENTER);
	call(1, 0, 7, WORK);
	call(0, 10, 40, WORK);
	event(0, 100, 0, TRACE_EXIT);
	cr_assert_eq(analysis_finish(&analysis), 0);

	const struct function_totals *work = analysis.functions.items;

	cr_assert(work->calls == 3 && work->total_ns == 107 && work->self_ns == 107 &&
		  work->max_ns == 100);
}

Test(report, finished_calls_come_before_a_longer_idle_wait)
{
	event(1, 0, WAIT, TRACE_ENTER);
	event(0, 0, MAIN, TRACE_ENTER);
	call(0, 1000, 6000, WORK);
	trace_catalog_add_number(&catalog, KEY_ELAPSED, 9000);
	expect_text("thread first (10)\n"
		    "    0.000000 s      >= 9 us  main  [app]  (running at the end)\n"
		    "    0.000001 s         5 us    work  [app]\n"
		    "\nStill running at the end\n"
		    "thread second (11)\n"
		    "    0.000000 s      >= 9 us  wait  [lib]  (running at the end)\n");
}

Test(report, a_mark_makes_its_call_a_lower_bound_and_is_no_call_itself)
{
	event(0, 0, MAIN, TRACE_ENTER);
	call(0, 0, 0, BEGAN_EARLIER);
	event(0, 10, WORK, TRACE_ENTER);
	call(0, 30, 30, END_UNKNOWN);
	event(0, 30, 0, TRACE_EXIT);
	event(0, 50, 0, TRACE_UNWIND);
	expect_text(">= 50 ns  main  [app]  (began earlier)  (did not return)\n"
		    "    0.000000 s     >= 20 ns    work  [app]  (end unknown)\n\n");
	cr_assert_eq(analysis.functions.count, 2);
}

Test(report, a_call_open_in_a_cut_off_file_lasts_only_as_long_as_its_own_thread_shows)
{
	event(0, 0, MAIN, TRACE_ENTER);
	call(0, 5, 10, WORK);
	call(1, 0, 9000, WAIT);
	catalog.truncated = true;
	expect_text(">= 10 ns  main  [app]  (end unknown)\n");
}

Test(report, the_slowest_call_survives_among_very_many)
{
	uint64_t time = 0;

	event(0, time, MAIN, TRACE_ENTER);
	for (int i = 0; i < 300000; i++, time += 1000)
		call(0, time, time + (i == 200000 ? 900 : 10 + i % 7), i == 200000 ? WAIT : WORK);
	event(0, time, 0, TRACE_EXIT);
	expect_text("900 ns    wait  [lib]\n");
	cr_assert_leq(analysis.longest.count, 65536);
}

Test(report, exactly_the_longest_calls_are_kept)
{
	const uint64_t count = 300007, kept = 65536;

	/* A prime count makes this a shuffle. */
	for (uint64_t i = 0; i < count; i++)
		call(0, i * count, i * count + i * 7919 % count, WORK);
	expect_text("work");
	cr_assert_eq(analysis.longest.count, kept);
	for (uint64_t i = 0; i < kept; i++)
		cr_assert_eq(analysis.longest.items[i].duration, count - 1 - i);
}

Test(report, callees_without_a_row_are_summed)
{
	event(0, 0, MAIN, TRACE_ENTER);
	for (uint64_t i = 0; i < 5; i++)
		call(0, 100 * i, 100 * i + 10 + i, WORK);
	event(0, 500, 0, TRACE_EXIT);
	expect_text("14 ns    work  [app]\n                      21 ns    ... 2 more calls\n");
}
