/* Which incidents get room on the first screen. */
#include "base/clock.h"
#include "report/report.h"
#include "trace/vocabulary.h"
#include "traces.h"

static struct incidents incidents;

static void tear_down(void)
{
	incidents_deinit(&incidents);
}

TestSuite(first_screen, .fini = tear_down);

static struct incident *add(const char *function, enum cause cause, uint64_t milliseconds)
{
	struct method_text stack[] = { { "app", "run" }, { "app", function } };
	struct slow_work work = { .occurrence.duration = milliseconds * MILLISECOND,
				  .cause = cause,
				  .stack = { .items = stack, .count = ARRAY_SIZE(stack) },
				  .function = 1 };
	struct incident *led;

	cr_assert_eq(incidents_add(&incidents, &work, &led), 0);
	return led;
}

static void add_pause(enum cause cause, uint64_t milliseconds)
{
	struct incident_fact fact = { FACT_RUNTIME, .runtime = { .collecting_percent = 100,
								 .pauses_all_threads = true } };

	cr_assert_eq(incident_add_fact(add("collect", cause, milliseconds), fact), 0);
}

static void add_stop(uint64_t milliseconds)
{
	struct incident_fact fact = { FACT_STOPPER, .text = STOPPER_RUNTIME };

	cr_assert_eq(incident_add_fact(add("idle", CAUSE_STOPPED, milliseconds), fact), 0);
}

static void expect_headlines(const char *const *expected)
{
	struct trace_catalog catalog = { 0 };
	struct line_writer writer;
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cr_assert_eq(incidents_trim(&incidents), 0);
	cr_assert_eq(line_writer_init(&writer, out), 0);
	report_incidents(&writer, &catalog, &incidents, 30);
	cr_assert_eq(line_writer_finish(&writer), 0);
	line_writer_deinit(&writer);
	fclose(out);
	for (; *expected; expected++)
		cr_assert(strstr(text, *expected), "wanted:\n%s\nin:\n%s", *expected, text);
}

Test(first_screen, pauses_and_the_stops_that_they_cause_take_one_place)
{
	add_stop(260);
	add_pause(CAUSE_RUNNABLE, 250);
	add_pause(CAUSE_BLOCKED, 160);
	add("price", CAUSE_RUNNING, 80);
	expect_headlines((const char *[]){ "1. once, 250 ms: a pause of all threads to collect",
					   "1 more, of up to 160 ms",
					   "2. once, 80 ms: running, in price",
					   "and 1 more occurrence, of up to 260 ms", NULL });
}

Test(first_screen, a_stop_that_no_pause_explains_is_shown)
{
	add_stop(260);
	add_pause(CAUSE_RUNNING, 20);
	expect_headlines((const char *[]){ "1. once, 260 ms: stopped by the runtime",
					   "2. once, 20 ms: a pause of all threads", NULL });
}
