/* A slow call of a function that is too hot for standing probes. */
#include "base/clock.h"
#include "incidents.h"

E2E_SUITE(spot_checks);

#define PATIENCE (60 * SECOND)

struct spike {
	long long before, began, ended, after;
};

static struct process start_spikes(const char *arguments)
{
	struct process target = start("$PROGRAMS/spikes %s", arguments);

	await_output(&target, "ready");
	return target;
}

static const json_t *next_snapshot(const struct process *target)
{
	clock_sleep(300 * MILLISECOND);
	run_ok("$TRACER snapshot -p %d -o tracer.trace", target->pid);
	return report();
}

static void await_spot_checks(const struct process *target, long long least)
{
	for (uint64_t began = clock_now(); number(next_snapshot(target), "spot_checks") < least;)
		cr_assert_lt(clock_now() - began, PATIENCE, "%lld spot checks never came", least);
}

static const char *end_and_check_code(struct process *target)
{
	struct outcome outcome = stop(target, SIGUSR2);

	assert_number(outcome.status, 0);
	assert_contains(outcome.out, "code intact");
	return outcome.out;
}

/* A spike that the occurrence ends with, and not one in which the thread was just preempted. */
static bool find_spike(const char *output, const struct found *found, struct spike *spike)
{
	for (char *rest = (char *)output; (rest = strstr(rest, "spike "));) {
		spike->before = strtoll(rest + strlen("spike "), &rest, 10);
		spike->began = strtoll(rest, &rest, 10);
		spike->ended = strtoll(rest, &rest, 10);
		spike->after = strtoll(rest, &rest, 10);
		if (found->end >= spike->ended && found->end <= spike->after)
			return true;
	}
	return false;
}

/* Checks each one. A standing probe has no uncertainty, so only those with some are counted. */
static size_t count_checked_spikes(const struct process *target, const json_t *summary)
{
	struct findings all = list_occurrences(summary);
	const char *output = read_file(target->out_path);
	struct spike spike;
	size_t count = 0;

	for (const struct found *each = all.items; each < all.items + all.count; each++) {
		if (is_lower_bound(each) || !find_spike(output, each, &spike))
			continue;
		cr_assert(each->duration + each->uncertainty >= spike.ended - spike.began &&
				  each->duration - each->uncertainty <= spike.after - spike.before,
			  "the call took %lld to %lld ns: %s", spike.ended - spike.began,
			  spike.after - spike.before, describe(each));
		cr_assert(each->start + each->uncertainty >= spike.before &&
				  each->start - each->uncertainty <= spike.began,
			  "the call began from %lld to %lld: %s", spike.before, spike.began,
			  describe(each));
		assert_number(number(each->occurrence, "pid"), target->pid);
		cr_assert(!has_cause(each, "blocked"), "%s", describe(each));
		count += each->uncertainty &&
			 strstr(stack_of(each->incident), "main > t_serve > t_insert");
	}
	return count;
}

Test(spot_checks, spikes_are_found_and_lie_within_their_uncertainty)
{
	struct process target = start_spikes("");
	struct process tracer = start_tracer(&target, "-d forever -o final");
	size_t wanted = getenv("IS_EMULATED") ? 1 : 5;

	for (uint64_t began = clock_now();
	     count_checked_spikes(&target, next_snapshot(&target)) < wanted;)
		cr_assert_lt(clock_now() - began, PATIENCE, "too few spikes in:\n%s",
			     list_occurrences(report()).listing);
	assert_number(stop(&tracer, SIGINT).status, 0);
	end_and_check_code(&target);
	run_ok("cp final tracer.trace");
	cr_assert_geq(count_checked_spikes(&target, report()), wanted);
}

Test(spot_checks, many_short_calls_are_never_taken_for_a_long_one)
{
	struct process target = start_spikes("steady");
	struct process tracer = start_tracer(&target, "-d forever -o final");

	await_spot_checks(&target, 30);
	assert_number(stop(&tracer, SIGINT).status, 0);
	run_ok("cp final tracer.trace");

	const char *said = strstr(end_and_check_code(&target), "longest ");
	long long longest = strtoll(said + strlen("longest "), NULL, 10);
	struct findings all = list_occurrences(report());

	for (const struct found *each = all.items; each < all.items + all.count; each++)
		cr_assert(!has_cause(each, "running") ||
				  (is_lower_bound(each)
					   ? each->duration
					   : each->duration - each->uncertainty) <= longest,
			  "no call took more than %lld ns: %s", longest, describe(each));
}

Test(spot_checks, a_killed_tracer_leaves_no_probe_behind)
{
	struct process target = start_spikes("steady");
	struct process tracer = start_tracer(&target, "-d forever -o final");

	await_spot_checks(&target, 10);
	kill(target.pid, SIGUSR1);
	await_output(&target, "probed");
	stop(&tracer, SIGKILL);
	end_and_check_code(&target);
}

/* The kernel would give the old file's instructions to the next probe at those offsets. */
Test(spot_checks, an_executable_is_not_overwritten_while_its_probes_are_registered)
{
	need_links();
	mount_privately("tracefs", NULL);
	run_ok("cp $PROGRAMS/spikes program");

	struct process shell =
		start("sh -c './program steady & read line; kill $!; wait; echo gone; read line'");

	await_output(&shell, "ready");

	struct process tracer = start_tracer(&shell, "-d forever -o final");

	await_spot_checks(&shell, 10);
	assert_contains(read_file(MOUNT_POINT "/uprobe_events"), "tracer_");
	send_line(&shell);
	await_output(&shell, "gone");

	struct outcome left = run_ok("sh -c 'exec 3>program; cat " MOUNT_POINT "/uprobe_events'");

	cr_assert_not(strstr(left.out, "tracer_"), "%s", left.out);
	assert_number(stop(&tracer, SIGINT).status, 0);
}

Test(spot_checks, probe_none_makes_none)
{
	struct process target = start_spikes("");

	run_ok("$TRACER -p %d --probe none -d 400ms", target.pid);
	assert_text(summary_value("tracer-spot-checks"), "");
	end_and_check_code(&target);
}
