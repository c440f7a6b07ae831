/* The default command, given only a pid, says why. */
#include <signal.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "harness.h"

E2E_SUITE(reasons);

#define SCREEN_LINES 40
#define TARGET_NICENESS (-10)

/* Other work on the machine must not become the reason why it is slow. */
static struct process start_favoured(const char *kind)
{
	int usual = getpriority(PRIO_PROCESS, 0);

	setpriority(PRIO_PROCESS, 0, TARGET_NICENESS);

	struct process target = start("$PROGRAMS/slow %s", kind);

	setpriority(PRIO_PROCESS, 0, usual);
	return target;
}

/* Returns the whole report, once the first screen has said that. An emulated machine needs longer
 * to be slow twice. */
static const char *report_on(const char *kind, const char *said)
{
	struct process target = start_favoured(kind);

	await_output(&target, "ready");

	const char *screen =
		run_ok("$TRACER -p %d %s", target.pid, getenv("IS_EMULATED") ? "-d 3s" : "").err;

	stop(&target, SIGKILL);
	cr_assert_leq(count_text(screen, "\n"), SCREEN_LINES, "%s", screen);
	assert_contains(screen, said);
	return run_ok("$TRACER report --full").out;
}

static json_t *slowest_row(const char *name)
{
	json_t *trees = json_object_get(report(), "slowest");
	json_t *row = named(json_object_get(named(trees, name), "calls"), name);

	cr_assert(row, "%s is not among the slowest", name);
	return row;
}

Test(reasons, a_loop_is_shown_under_its_muted_callers_with_its_muted_callee)
{
	const char *screen = report_on("compute", "crunch");

	assert_contains(screen, "% running, most of all in crunch\n  under main > ~dispatch\n");
	assert_contains(screen, "crunch  [slow (sampled)]");
	assert_contains(whole_tree("slow"), "~dispatch(compute(");
	assert_number(number(slowest_row("compute"), "blocked_percent") / 10, 0);
}

Test(reasons, a_sleep)
{
	assert_contains(report_on("sleep", "in nap"), "% blocked in clock_nanosleep, in nap\n");
	cr_assert_geq(number(slowest_row("nap"), "blocked_percent"), 70);
}

Test(reasons, a_mutex_with_the_thread_that_held_it)
{
	const char *screen = report_on("mutex", "that holder (");
	long long holder = number(named(json_object_get(report(), "threads"), "holder"), "tid");

	assert_contains(
		screen,
		text("%% blocked in futex, woken by holder (%lld), in update_account\n", holder));
	assert_contains(run_ok("$TRACER dump").out,
			text("[tracer] blocked (futex, woken by %lld) holder", holder));
}

Test(reasons, a_read_from_a_pipe_with_the_process_that_wrote)
{
	const char *screen = report_on("pipe", "slow on ");

	assert_contains(screen, "% blocked in read, woken by writer (");
	assert_contains(screen, "), in read_reply\n");
}

Test(reasons, a_thread_that_is_starved_of_cpu)
{
	assert_contains(report_on("starve", "waiting for a CPU"), "% waiting for a CPU, in ");
	assert_contains(run_ok("$TRACER dump").out, "[tracer] runnable");
}

Test(reasons, a_deadlock_from_before_the_attach_with_idle_threads_folded)
{
	const char *screen = report_on("deadlock", "deadlocked");

	assert_contains(screen, "% blocked in futex, held by backwards (");
	assert_contains(screen, "% blocked in futex, held by slow (");
	assert_number(
		count_text(screen, "lock_both  [slow]  (began earlier)  (running at the end)"), 2);
	assert_contains(screen, "\n12 threads, idler (");
	assert_number(count_text(screen, IS_ARM64 ? "blocked in ppoll" : "blocked in pause"), 1);
}

Test(reasons, a_slow_call_of_a_muted_function_is_sampled_and_keep_is_suggested)
{
	const char *screen = report_on("hot", "dispatch");

	assert_contains(screen,
			"% blocked in clock_nanosleep, in dispatch\n  under main > ~dispatch > ");
	assert_contains(screen, "--keep 'dispatch', which while it is hot adds roughly ");
}

Test(reasons, a_loop_from_before_the_attach)
{
	assert_contains(report_on("forever", "spin_for_ever"), "spin_for_ever");
}

Test(reasons, a_call_from_before_the_attach_ends_when_it_returns)
{
	struct process target = start("$PROGRAMS/slow line");

	await_output(&target, "ready");

	struct process tracer = start_tracer(&target, "-d forever -x dispatch");

	clock_sleep(SECOND);
	send_line(&target);
	await_calls("await_line", 1);
	stop(&tracer, SIGINT);

	json_t *row = slowest_row("await_line");

	assert_number(number(row, "start_ns"), 0);
	assert_between(number(row, "duration_ns"), 1000000000, number(report(), "elapsed_ns") - 1);
	cr_assert(json_is_true(json_object_get(row, "began_earlier")) &&
		  json_is_false(json_object_get(row, "end_unknown")) &&
		  json_is_false(json_object_get(row, "still_running")));
}

Test(reasons, the_cost_of_probes_inside_a_call_is_shown_and_no_explain_adds_nothing)
{
	assert_contains(run_ok("$TRACER --full --max-overhead off -f t_repeat -f t_quick -t 5ms -- "
			       "$PROGRAMS/scenarios repeat 20000")
				.err,
			" of it probes)");
	cr_assert_gt(number(slowest_row("t_repeat"), "probe_ns"),
		     number(slowest_row("t_repeat"), "duration_ns") / 20);
	run_ok("$TRACER --no-explain -f t_nap -- $PROGRAMS/scenarios requests 20");
	assert_text(whole_tree("scenarios"), "t_nap()");
}
