/* status, snapshot and stop; overlapping recordings; triggers and --live. */
#include <glob.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "harness.h"

E2E_SUITE(control);

/* Each t_outer makes two calls. Only the ends of a thread's events, and gaps, may cut one short. */
static void assert_whole(const json_t *summary)
{
	const char *tree = text("%s %s", call_tree("figures"), call_tree("second"));
	long long outer = calls_of(summary, "t_outer");
	long long cuts = 2 * (2 + (long long)count_text(tree, "lost("));

	cr_assert(json_is_false(json_object_get(summary, "truncated")));
	assert_between(count_text(tree, "t_outer(t_call() t_call())"), MAX(outer - cuts, 1), outer);
	assert_between(calls_of(summary, "t_call"), 2 * (outer - cuts), 2 * (outer + cuts));
}

/* Takes snapshots until one has more than the events seen so far, and returns their number. */
static long long take_later_snapshot(const struct process *target, const char *output,
				     long long seen)
{
	for (int tries = 0;; tries++) {
		run_ok("$TRACER snapshot -p %d -o %s", target->pid, output);

		json_t *summary = report();
		long long events = number(summary, "events") + number(summary, "lost_events") +
				   number(summary, "overwritten_events");

		if (events > seen && calls_of(summary, "t_outer") > 10) {
			assert_whole(summary);
			return events;
		}
		cr_assert_lt(tries, 100, "the recording stays at %lld events", events);
	}
}

Test(control, snapshots_of_busy_threads_are_whole_and_the_recording_goes_on)
{
	static const char *const modes[] = { "--all-methods --buffer 256 -o final",
					     "--stream -o /dev/null" };
	struct process target = start("$PROGRAMS/figures named");

	await_output(&target, "ready");
	for (size_t i = 0; i < 2; i++) {
		struct process tracer = start_tracer(&target, text("%s -f 't_*'", modes[i]));
		long long seen = 0;

		for (int round = getenv("IS_EMULATED") ? 3 : 0; round < 5; round++)
			seen = take_later_snapshot(
				&target, round % 2 ? "- > tracer.trace" : "tracer.trace", seen);
		assert_contains(run_ok("$TRACER stop -p %d", target.pid).err,
				"stopped; the trace is in /");
		assert_number(finish(&tracer).status, 0);
	}
}

Test(control, a_second_long_recording_moves_the_end_later_and_other_overlaps_are_refused)
{
	struct process target = start_scenario("requests 20");
	struct process tracer = start_tracer(&target, "--long-running 100s -f 't_*' -t 5ms");

	assert_contains(run_ok("$TRACER -p %d --long-running 1000s -t 5000us", target.pid).err,
			"now for another 99");
	assert_contains(
		run_ok("$TRACER -p %d -f 't_*' --clock wall", target.pid).err,
		text("the trace will be in %s", run_ok("printf %%s \"$PWD\"/tracer.trace").out));

	const char *status = run_ok("$TRACER status | grep ' %d '", target.pid).out;

	assert_contains(status, "long-running");
	assert_contains(status, " s           ");
	assert_contains(
		run("$TRACER -p %d -t 1ms", target.pid).err,
		"already being recorded with --long-running and --threshold 5 ms, for another 9");
	assert_contains(run("$TRACER -p %d -o other", target.pid).err, "and --output /");
	assert_number(run("$TRACER -p %d --stream", target.pid).status, 1);
	assert_contains(run("$TRACER snapshot -p %d -o tracer.trace", target.pid).err,
			"the recording itself is going to");

	send_line(&target);
	await_output(&target, "done");
	kill(tracer.pid, SIGUSR1);
	await_output(&tracer, "wrote tracer.1.trace");
	assert_contains(run_ok("$TRACER dump tracer.1.trace").out, "t_request");

	const char *line = run_ok("$TRACER snapshot --base64 -p %d", target.pid).out;

	assert_number(count_text(line, "\n"), 1);
	run_ok("echo '%s' | base64 -d | grep -aq 'scenarios.t_request.()'", line);
	run_ok("$TRACER stop -p %d", target.pid);
	assert_contains(call_tree("scenarios"), "t_request(t_nap())");
	assert_number(finish(&tracer).status, 0);
	assert_contains(run("$TRACER status -p %d", target.pid).err, "is not being recorded");
}

static int connect_and_stall(const struct process *target)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	glob_t found;

	cr_assert_eq(glob(text("/run/tracer/*/%d-*.socket", target->pid), 0, NULL, &found), 0);
	snprintf(address.sun_path, sizeof(address.sun_path), "%s",
		 found.gl_pathv[found.gl_pathc - 1]);
	globfree(&found);
	cr_assert_eq(connect(fd, &address, sizeof(address)), 0);
	return fd;
}

Test(control, the_socket_serves_its_user_alone_and_nothing_stale_or_stalled_blocks_it)
{
	struct process target = start_scenario("repeat 1");
	const char *command =
		text("env SUDO_UID=65534 SUDO_GID=65534 $TRACER --all-methods -p %d", target.pid);
	struct process killed = start("%s", command);

	await_output(&killed, "tracer: recording");
	stop(&killed, SIGKILL);
	assert_contains(run("$TRACER stop -p %d", target.pid).err, "is not being recorded");

	struct process tracer = start("%s", command);

	await_output(&tracer, "tracer: recording");
	for (int i = 0; i < 100; i++)
		cr_assert_eq(write(connect_and_stall(&target), "junk", i % 10 ? 0 : 4),
			     i % 10 ? 0 : 4);
	connect_and_stall(&target);
	run_ok("cp $TRACER . && mkdir -m 755 closed");
	assert_contains(run_ok("$PROGRAMS/as_nobody '' ./tracer status -p %d", target.pid).out,
			"all-methods");
	assert_contains(
		run("$PROGRAMS/as_nobody '' ./tracer snapshot -p %d -o closed/x", target.pid).err,
		"Permission denied");
	run_ok("$PROGRAMS/as_nobody '' ./tracer stop -p %d", target.pid);
	assert_number(finish(&tracer).status, 0);

	tracer = start_tracer(&target, "--all-methods");
	assert_contains(run("$PROGRAMS/as_nobody '' ./tracer stop -p %d", target.pid).err,
			"is not being recorded by you");
	assert_number(stop(&tracer, SIGINT).status, 0);
}

Test(control, a_trigger_saves_the_slow_call_whole_although_the_ring_is_overwritten)
{
	struct process tracer = start("$TRACER --trigger 't_spike > 400ms' -f 't_*' --buffer 64 -o "
				      "out.trace -- $PROGRAMS/figures spikes 500");

	await_output(&tracer, "out.1.trace");

	struct outcome outcome = finish(&tracer);

	assert_number(outcome.status, 0);
	assert_contains(outcome.err, "t_spike took ");
	for (int i = 1; i <= 2; i++) {
		run_ok("cp out.%d.trace tracer.trace", i);

		json_t *spike = totals_of(report(), "t_spike", "measured");

		cr_assert_geq(number(spike, "max_ns"), i == 1 ? 500000000 : 1500000000);
		assert_number(number(spike, "inexact_calls"), 0);
		assert_contains(call_tree("figures"), "t_call()) t_sleep())");
	}
}

Test(control, triggers_are_limited_in_rate_and_the_rest_are_counted)
{
	assert_contains(run_ok("$TRACER --all-methods --trigger 't_sleep>100us' -- "
			       "$PROGRAMS/figures counts 1")
				.err,
			" came too soon after a snapshot");

	long long files = strtoll(run_ok("ls | grep -c 'tracer\\.[0-9]*\\.trace'").out, NULL, 10);

	assert_between(files, 1, 1 + summary_number("elapsed-time-nsec") / (long long)SECOND);
	assert_number(files + summary_number("tracer-triggers-passed-over"), 100);
}

Test(control, live_prints_slow_calls_as_they_end_and_stuck_ones_once)
{
	static const char *const modes[] = { "--long-running forever", "--stream" };

	for (size_t i = 0; i < 2; i++) {
		struct process target = start_scenario("idle 50");
		struct process tracer =
			start_tracer(&target, text("%s --live -t 20ms -f 't_*'", modes[i]));

		send_line(&target);
		await_output(&tracer, "  t_nap  [scenarios]");
		await_output(&tracer, "t_idle > t_park");

		const char *said = stop(&tracer, SIGINT).err;

		assert_number(count_text(said, "stuck: thread idler"), 1);
		cr_assert(!strchr(said, '\033'));
	}
}
