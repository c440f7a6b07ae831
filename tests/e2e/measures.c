/* Sampling, clocks, counters and spans, on programs whose figures are known. */
#include <signal.h>
#include <unistd.h>

#include "harness.h"

E2E_SUITE(measures);

#define MS 1000000LL

Test(measures, samples_become_calls_without_frame_pointers_whether_running_or_blocked)
{
	run_ok("$TRACER --sample -- $PROGRAMS/figures stacks 300");

	const char *tree = whole_tree("figures");
	json_t *summary = report(), *sleep = totals_of(summary, "t_sleep", "sampled");

	assert_contains(tree, "~main(");
	assert_contains(tree, "~stacks(~t_roomy(");
	assert_contains(tree, "~t_interrupted(");
	assert_contains(tree, "~t_handler(~t_sleep(");
	assert_text(string(sleep, "module"), "figures (sampled)");
	assert_between(number(sleep, "total_ns"), 280 * MS,
		       number(summary, "elapsed_ns") - 280 * MS);
	cr_assert_geq(number(totals_of(summary, "t_roomy", "sampled"), "total_ns"), 200 * MS);
	cr_assert_lt(number(summary, "stacks_not_unwound"), number(summary, "stacks") / 4);
	assert_number(calls_of(summary, "t_sleep"), 0);
}

Test(measures, sampling_shows_threads_that_were_blocked_all_along_and_places_no_probe)
{
	struct process target = start("$PROGRAMS/slow deadlock");

	await_output(&target, "ready");
	assert_contains(
		run_ok("$TRACER --sample 5ms -d 500ms -f 'lock_*' -f await_work -p %d", target.pid)
			.err,
		"12 threads, idler");
	assert_text(whole_tree("backwards"), "~lock_backwards(~lock_both(");
	assert_number(number(report(), "sample_interval_ns"), 5 * MS);
	cr_assert(json_is_null(json_object_get(report(), "backend")));
}

Test(measures, go_is_sampled_by_its_frame_pointers_and_children_are_followed)
{
	run_ok("$TRACER --sample 100us -- sh -c '$PROGRAMS/goroutines; true'");
	assert_contains(run_ok("$TRACER dump").out, "goroutines (sampled) runtime.mcall");
	cr_assert_geq(number(report(), "processes"), 2);
}

Test(measures, cpu_time_agrees_with_the_kernel_and_moves_between_ticks)
{
	long long burnt = strtoll(
		run_ok("$TRACER --stream --clock dual -f 't_*' -- $PROGRAMS/figures clocks 300")
			.out,
		NULL, 10);
	json_t *summary = report(), *sleep = totals_of(summary, "t_sleep", "measured"),
	       *blink = totals_of(summary, "t_blink", "measured");

	assert_text(string(summary, "clock"), "dual");
	assert_between(number(totals_of(summary, "t_burn", "measured"), "cpu_ns"),
		       burnt - burnt / 20, burnt + burnt / 20);
	cr_assert_lt(number(sleep, "cpu_ns"), number(sleep, "total_ns") / 10);
	assert_between(number(blink, "cpu_ns"), 50 * 5000, number(blink, "total_ns") + MS);

	run_ok("$TRACER --all-methods --clock thread-cpu -f 't_*' -- $PROGRAMS/figures clocks 300");
	assert_text(string(report(), "clock"), "thread-cpu");
	assert_number(calls_of(report(), "t_sleep"), 1);
	cr_assert_lt(number(totals_of(report(), "t_sleep", "measured"), "total_ns"), 30 * MS);
}

Test(measures, each_allocation_counts_once_whichever_allocator_is_in_use)
{
	static const char *const programs[] = { "figures", "static/figures", "jemalloc/figures" };

	for (size_t i = 0; i < 3; i++) {
		run_ok("$TRACER --all-methods --alloc-counts -f t_call -- $PROGRAMS/%s allocate "
		       "1000",
		       programs[i]);

		/* The runtime makes a few of its own as it starts. */
		long long own = summary_number("alloc-count") - 8000;

		assert_between(own, 0, i ? 9 : 0);
		assert_between(summary_number("alloc-size"), 1000000, 1000000 + (own ? 80000 : 0));
	}
}

static const json_t *counts_of(const json_t *summary, const char *thread)
{
	return json_object_get(named(json_object_get(summary, "threads"), thread), "counts");
}

Test(measures, counters_are_read_for_each_thread)
{
	run_ok("$TRACER --all-methods --count 'Page_Faults, context-switches' -f t_sleep -- "
	       "$PROGRAMS/figures counts 3000");

	json_t *summary = report();

	assert_number(json_array_size(json_object_get(summary, "threads")), 2);
	assert_between(number(counts_of(summary, "faulter"), "page-faults"), 3000, 3020);
	assert_between(number(counts_of(summary, "figures"), "page-faults"), 1, 300);
	cr_assert_geq(number(counts_of(summary, "figures"), "context-switches"), 100);
	assert_number(number(json_object_get(summary, "counts"), "page-faults"),
		      number(counts_of(summary, "faulter"), "page-faults") +
			      number(counts_of(summary, "figures"), "page-faults"));
}

Test(measures, instructions_are_counted_or_else_refused_by_name)
{
	struct outcome outcome = run("$TRACER --count instructions -- $PROGRAMS/figures clocks 1");

	if (outcome.status == 0)
		cr_assert_geq(number(json_object_get(report(), "counts"), "instructions"),
			      300000000);
	else
		assert_contains(outcome.err, "this machine has no instructions counter");
}

Test(measures, markers_become_spans_also_across_functions)
{
	run_ok("$TRACER --all-methods -f 't_*' --span gc=figures:gc__start,figures:gc__done --span "
	       "'pause = pause-begin, pause-end' -- $PROGRAMS/figures spans 2");
	assert_text(call_tree("figures"), "t_mutate(t_collect(gc(t_call()) pause(t_call())) "
					  "t_collect(gc(t_call()) pause(t_call())))");
	assert_number(summary_number("gc-count"), 2);
}

Test(measures, pythons_collections_are_spans_though_their_markers_have_semaphores)
{
	static const char *const backends[] = { "auto", "tracefs" };

	if (access("/usr/bin/python3", X_OK) != 0)
		cr_skip_test("Python is not installed");
	for (size_t i = 0; i < 2; i++) {
		struct process target =
			start("/usr/bin/python3 -c 'import gc; gc.disable(); input(\"ready\"); "
			      "[gc.collect() for _ in range(7)]; input(\"done\")'");

		await_output(&target, "ready");

		struct process tracer =
			start_tracer(&target, text("--stream --backend %s -f Py_Exit --span "
						   "gc=python:gc__start,python:gc__done",
						   backends[i]));

		send_line(&target);
		await_output(&target, "done");
		assert_number(stop(&tracer, SIGINT).status, 0);
		assert_number(summary_number("gc-count"), 7);
		assert_text(call_tree("python3"), "gc() gc() gc() gc() gc() gc() gc()");
	}
}
