#include "harness.h"

E2E_SUITE(flight_recorder);

#define TRACER "$TRACER --all-methods -f 't_*' "

Test(flight_recorder, each_stop_signal_writes_a_complete_trace)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };

	for (size_t i = 0; i < 3; i++) {
		struct process target = start_scenario("repeat 2");
		struct process tracer = start_tracer(&target, "--all-methods -f 't_*'");

		send_line(&target);
		await_output(&target, "done");
		assert_number(stop(&tracer, signals[i]).status, 0);
		assert_text(call_tree("scenarios"), "t_outer(t_repeat(t_quick() t_quick()))");
		cr_assert(json_is_false(json_object_get(report(), "truncated")));
	}
}

Test(flight_recorder, the_end_of_an_attached_target_ends_the_recording)
{
	struct process target = start_scenario("repeat 1");
	struct process tracer = start_tracer(&target, "--all-methods -f 't_*'");

	finish(&target);
	assert_number(finish(&tracer).status, 0);
	assert_text(call_tree("scenarios"), "t_outer(t_repeat(t_quick()))");
}

Test(flight_recorder, a_crash_after_a_wrap_keeps_the_names_and_nesting_of_older_calls)
{
	struct outcome outcome =
		run("ulimit -c 0; " TRACER "--buffer 16 -- $PROGRAMS/scenarios crash 1000");

	assert_number(outcome.status, 128 + SIGSEGV);
	assert_text(call_tree("scenarios"),
		    "t_crash(began-earlier() t_outer(began-earlier() t_repeat(began-earlier() "
		    "t_quick() t_quick() t_quick() t_quick() t_quick() t_quick() t_quick()))");
	assert_number(number(report(), "overwritten_events"), 2005 - 16);
	assert_number(number(report(), "lost_events"), 0);
}

Test(flight_recorder, threads_that_start_later_and_end_earlier_keep_their_events)
{
	struct process target = start_scenario("threads 200");
	struct process tracer = start_tracer(&target, "--all-methods -f 't_*' --buffer 2048");

	send_line(&target);
	await_output(&target, "done");
	stop(&tracer, SIGINT);
	assert_number(
		count_text(call_tree("worker"),
			   "t_quick() t_outer(t_repeat(t_quick() t_quick())) t_leave_thread()!"),
		200);
	assert_number(json_array_size(json_object_get(report(), "threads")), 200);
}

Test(flight_recorder, beyond_the_memory_cap_the_oldest_ended_threads_go_and_are_counted)
{
	run_ok(TRACER "--buffer 2048 --max-memory 2MiB -- $PROGRAMS/scenarios churn 80");

	json_t *summary = report();

	cr_assert_gt(number(summary, "events"), 0);
	cr_assert_gt(number(summary, "overwritten_events"), 0);
	assert_number(number(summary, "events") + number(summary, "overwritten_events") +
			      number(summary, "lost_events"),
		      80LL * 1004);
}

Test(flight_recorder, threads_beyond_the_memory_cap_are_counted_as_lost)
{
	assert_contains(
		run_ok(TRACER "--buffer 2048 --max-memory 1MiB -- $PROGRAMS/scenarios crowd 200")
			.err,
		" lost for want of memory for a thread; ");
	cr_assert_geq(calls_of(report(), "t_outer"), 100);
	assert_number(number(report(), "events") + number(report(), "lost_events"), 200LL * 12);
}

Test(flight_recorder, two_thousand_threads_that_start_at_once_lose_nothing)
{
	run_ok("$TRACER --all-methods -f t_quick --max-memory 64MiB -- $PROGRAMS/scenarios crowd "
	       "2000");
	assert_number(calls_of(report(), "t_quick"), 4000);
	assert_number(json_array_size(json_object_get(report(), "threads")), 2000);
}

Test(flight_recorder, a_long_jump_unwinds_the_call_that_it_leaves)
{
	run_ok(TRACER "-- $PROGRAMS/scenarios jumps 1");
	assert_text(call_tree("scenarios"), "t_catch(t_jump()!) t_jump()! t_nap()");
}

Test(flight_recorder, a_reused_thread_id_gets_a_track_of_its_own)
{
	run_ok("unshare --pid --fork --mount-proc $TRACER --all-methods -f t_outer -- "
	       "$PROGRAMS/scenarios reuse 2");

	json_t *threads = json_object_get(report(), "threads");

	assert_number(json_array_size(threads), 2);
	assert_number(number(json_array_get(threads, 0), "tid"), 20001);
	cr_assert_gt(number(json_array_get(threads, 1), "tid"), 1 << 22);
}
