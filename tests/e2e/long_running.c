#include "harness.h"
#include "thread_slot.h"

E2E_SUITE(long_running);

#define OPTIONS "-f 't_*' -t 250ms --max-overhead off"
#define NAP_NS 300000000

Test(long_running, slow_calls_are_kept_in_their_callers_and_timed_rightly)
{
	struct outcome outcome = run_ok("$TRACER " OPTIONS " -- $PROGRAMS/scenarios requests 300");
	json_t *functions = json_object_get(report(), "functions");

	assert_text(call_tree("scenarios"), "t_request(t_nap()) t_tail_nap()");
	cr_assert_geq(number(named(functions, "t_nap"), "max_ns"), NAP_NS);
	cr_assert_geq(number(named(functions, "t_tail_nap"), "max_ns"), NAP_NS);
	cr_assert_leq(number(named(functions, "t_request"), "max_ns"),
		      strtoll(outcome.out, NULL, 10));
}

Test(long_running, the_closing_report_is_what_report_prints_from_the_file)
{
	const char *closing = run_ok("$TRACER -- $PROGRAMS/scenarios requests 20").err;
	const char *again = run_ok("$TRACER report").out;

	assert_contains(closing, "tracer: recording calls of at least 1 ms");
	assert_contains(closing, again);
	assert_contains(again, "t_nap");
	assert_contains(run_ok("$TRACER report --full").out, "t_nap  [scenarios]");
	assert_contains(again, " traced, 0 muted, ");
	assert_contains(again, "\nEstimated overhead: ");
}

Test(long_running, a_call_still_open_is_kept_and_comes_after_finished_ones)
{
	struct process target = start_scenario("idle 300");
	struct process tracer = start_tracer(&target, OPTIONS " --long-running forever --full");

	send_line(&target);
	await_output(&target, "done");

	struct outcome outcome = stop(&tracer, SIGINT);

	assert_number(outcome.status, 0);
	assert_text(call_tree("idler"), "t_idle(t_park(");
	assert_text(call_tree("scenarios"), "t_request(t_nap())");
	assert_contains(strstr(outcome.err, "t_nap"), "Still running at the end\nthread idler");
	assert_number(finish(&target).status, 0);
}

Test(long_running, an_open_call_shorter_than_the_threshold_is_dropped)
{
	struct process target = start_scenario("idle 1");
	struct process tracer = start_tracer(&target, "-t 1h -d forever --full");

	send_line(&target);
	await_output(&target, "parked");
	assert_contains(stop(&tracer, SIGTERM).err,
			"No traced call finished that took 3600 s or more");
	assert_number(calls_of(report(), "t_park"), 0);
}

Test(long_running, attaching_lasts_two_seconds_unless_told_otherwise)
{
	struct process target = start_scenario("repeat 1");

	assert_contains(run_ok("$TRACER -p %d", target.pid).err, "for 2 s\n");
	cr_assert_geq(number(report(), "elapsed_ns"), 2000000000);
	assert_contains(run_ok("$TRACER --long-running '0.1 S' -t=250\u00b5s -p%d", target.pid).err,
			"at least 250 us");
	assert_contains(run_ok("$TRACER --long-running=100ms --pid=%d", target.pid).err,
			"for 100 ms\n");
}

Test(long_running, nesting_works_to_the_limit_and_deeper_calls_are_counted)
{
	run_ok("$TRACER " OPTIONS " -- $PROGRAMS/scenarios deep %d", MAX_DEPTH + 10);

	const char *tree = call_tree("scenarios");

	assert_number(strspn(tree + MAX_DEPTH * strlen("t_descend("), ")"), MAX_DEPTH);
	assert_text(tree + MAX_DEPTH * strlen("t_descend()"), " t_nap()");
	assert_number(number(report(), "lost_events"), 20);
}

Test(long_running, a_ring_is_drained_many_times_around_an_undecided_call)
{
	run_ok("$TRACER -f 't_*' -t 0 --max-overhead off --buffer 8k -- $PROGRAMS/scenarios repeat "
	       "30000");

	json_t *summary = report();

	assert_number(calls_of(summary, "t_quick") + number(summary, "lost_events") / 2, 30000);
	cr_assert_gt(calls_of(summary, "t_quick"), 8192);
	assert_number(calls_of(summary, "t_outer"), 1);
	assert_number(
		number(named(json_object_get(summary, "functions"), "t_repeat"), "inexact_calls"),
		0);
}

Test(long_running, a_ring_that_is_not_drained_loses_whole_calls_and_says_so)
{
	struct process target = start_scenario("repeat 10000");
	struct process tracer =
		start_tracer(&target, "-f 't_*' -t 0 --max-overhead off --buffer 8k -d forever");

	suspend(&tracer);
	send_line(&target);
	await_output(&target, "done");
	kill(tracer.pid, SIGCONT);
	assert_contains(stop(&tracer, SIGINT).err, " lost to a full ring; raise --buffer");

	json_t *summary = report();

	assert_number(number(summary, "events") + number(summary, "lost_events"), 2LL * 10002);
	assert_number(json_array_size(json_object_get(summary, "still_running")), 0);
}

Test(long_running, a_call_left_by_longjmp_is_not_slow)
{
	run_ok("$TRACER " OPTIONS " -- $PROGRAMS/scenarios jumps 300");
	assert_text(call_tree("scenarios"), "t_nap()");
	assert_number(number(report(), "unknown_ends"), 0);
}

Test(long_running, a_thread_that_is_renamed_after_its_first_slow_call_has_its_last_name)
{
	struct process tracer = start("$TRACER -f t_nap -- $PROGRAMS/scenarios rename 20");

	await_output(&tracer, "tracer: recording");
	await_calls("t_nap", 1);
	assert_number(finish(&tracer).status, 0);
	assert_text(json_string_value(json_object_get(
			    json_array_get(json_object_get(report(), "threads"), 0), "name")),
		    "renamed");
}
