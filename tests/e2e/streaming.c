/* --stream, and the other recordings that are written as they go. */
#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "harness.h"

E2E_SUITE(streaming);

#define TRACER "$TRACER --stream -f 't_*' "

Test(streaming, two_threads_at_full_speed_lose_nothing_through_a_pipe)
{
	run_ok(TRACER "-o - -- $PROGRAMS/figures calls 20000 | cat > tracer.trace");

	json_t *summary = report();

	assert_number(calls_of(summary, "t_call"), 40000);
	assert_number(number(summary, "lost_events"), 0);
	assert_number(summary_number("num-method-calls"), 80004);
	assert_text(summary_value("is_streaming"), "true");
	assert_text(summary_value("data-file-overflow"), "false");
	assert_between(summary_number("clock-call-overhead-nsec"), 1, 100000);
	assert_between(summary_number("end_time"), summary_number("elapsed-time-nsec"),
		       (long long)clock_now());
	assert_between(summary_number("tracer-end-realtime-nsec"),
		       (long long)(clock_read(CLOCK_REALTIME) - 300 * SECOND),
		       (long long)clock_read(CLOCK_REALTIME));
}

/* An entry may reach the file a drain before its exit, so a count of calls would end this early. */
static void await_tree(const char *tree)
{
	for (int tries = 0; strcmp(call_tree("scenarios"), tree) != 0; tries++) {
		cr_assert_lt(tries, 300, "%s never reached the file", tree);
		clock_sleep(100 * MILLISECOND);
	}
}

Test(streaming, the_file_is_readable_meanwhile_and_after_a_kill)
{
	static const char *const modes[] = { "--stream", "--long-running forever" };

	for (size_t i = 0; i < 2; i++) {
		struct process target = start_scenario("requests 250");

		run_ok("echo old > tracer.trace");

		struct process tracer = start_tracer(&target, text("%s -f t_nap", modes[i]));

		send_line(&target);
		await_tree("t_nap()");
		stop(&tracer, SIGKILL);
		assert_text(call_tree("scenarios"), "t_nap()");
		cr_assert(json_is_true(json_object_get(report(), "truncated")));
		assert_text(read_file("tracer.trace.old"), "old\n");
	}
}

Test(streaming, a_ring_that_is_not_drained_holds_nothing_back_and_its_gap_is_marked)
{
	struct process target = start_scenario("repeat 20000");
	struct process tracer = start_tracer(&target, "--stream -f 't_*' --buffer 8k");

	suspend(&tracer);
	send_line(&target);
	await_output(&target, "done");
	kill(tracer.pid, SIGCONT);
	assert_contains(stop(&tracer, SIGINT).err, " lost to a full ring; ");

	json_t *summary = report();

	cr_assert_gt(number(summary, "lost_events"), 0);
	assert_number(2 * calls_of(summary, "t_quick") + number(summary, "lost_events"), 40000);
	assert_number(number(totals_of(summary, "t_repeat", "measured"), "inexact_calls"), 0);
	assert_contains(call_tree("scenarios"), "t_quick() lost()) lost())");
}

Test(streaming, max_size_stops_with_a_whole_trace_that_claims_no_unseen_time)
{
	struct process target = start("$PROGRAMS/figures forever");

	await_output(&target, "ready");
	assert_contains(run_ok(TRACER "--max-size 20k -p %d", target.pid).err,
			"reached --max-size");

	struct stat status;
	json_t *summary = report();

	cr_assert_eq(stat("tracer.trace", &status), 0);
	assert_between(status.st_size, 15 << 10, 20 << 10);
	assert_text(summary_value("data-file-overflow"), "true");
	cr_assert(json_is_false(json_object_get(summary, "truncated")));
	cr_assert_gt(number(summary, "events_over_max_size"), 0);
	assert_number(json_array_size(json_object_get(summary, "still_running")), 0);
}

Test(streaming, a_full_disk_ends_the_recording_and_leaves_its_whole_blocks)
{
	struct process target = start("$PROGRAMS/figures forever");

	mount_privately("tmpfs", "size=128k");
	await_output(&target, "ready");

	struct outcome outcome = run(TRACER "-o mounted/out -p %d", target.pid);

	assert_number(outcome.status, 1);
	assert_contains(outcome.err,
			"cannot write mounted/out: No space left on device; free some space");
	assert_contains(run_ok("$TRACER report mounted/out").out, "t_call");
}
