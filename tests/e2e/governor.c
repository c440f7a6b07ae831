#include "harness.h"

E2E_SUITE(governor);

Test(governor, a_burst_is_muted_and_the_call_around_it_is_still_measured)
{
	const char *closing =
		run_ok("$TRACER -f 't_*' -t 10ms -- $PROGRAMS/scenarios burst 30000000").err;
	json_t *summary = report();

	assert_number(json_array_size(json_object_get(summary, "muted")), 1);
	assert_contains(closing, "muted for their cost: t_quick\n");
	assert_number(calls_of(summary, "t_outer"), 1);
	assert_number(
		number(named(json_object_get(summary, "functions"), "t_repeat"), "inexact_calls"),
		0);
	assert_number(calls_of(summary, "t_nap"), 1);
}

/* Returns the longest round that either thread saw. */
static long long run_under_load(const char *options)
{
	char *rest;
	const char *out = run_ok("$TRACER -f 't_*' --keep t_steady --max-overhead 1 %s -- "
				 "$PROGRAMS/scenarios load 2500",
				 options)
				  .out;
	long long first = strtoll(out, &rest, 10), second = strtoll(strchr(rest, '\n'), NULL, 10);

	cr_assert_gt(json_array_size(json_object_get(report(), "muted")), 8);
	return first > second ? first : second;
}

Test(governor, muting_under_load_invents_no_slow_call)
{
	long long longest_round = run_under_load("-t 20us");
	json_t *functions = json_object_get(report(), "functions");

	cr_assert_gt(json_array_size(functions), 0);
	for (size_t i = 0; i < json_array_size(functions); i++)
		cr_assert_leq(number(json_array_get(functions, i), "max_ns"), longest_round);
}

Test(governor, a_function_whose_batch_is_replaced_under_load_has_each_call_once)
{
	static const char *const exits[] = { "instruction", "uretprobe" };

	for (size_t i = 0; i < 2; i++) {
		run_under_load(text("--all-methods --buffer 512k --exits %s", exits[i]));

		json_t *steady = named(json_object_get(report(), "functions"), "t_steady");

		assert_number(number(steady, "calls"), 5000);
		assert_number(number(steady, "inexact_calls"), 0);
	}
}

Test(governor, a_kept_function_over_the_budget_is_named_with_the_flag)
{
	const char *closing =
		run_ok("$TRACER --keep t_quick -- $PROGRAMS/scenarios repeat 50000").err;

	assert_contains(closing, "over the budget of 5%; name less with --keep, or leave out the "
				 "costliest with -x 't_quick'");
	assert_number(json_array_size(json_object_get(report(), "muted")), 0);
	cr_assert_gt(number(report(), "overhead_percent"), 5);
}

Test(governor, a_heavy_cost_without_a_budget_is_said_and_a_light_one_is_not)
{
	assert_contains(run_ok("$TRACER --all-methods -- $PROGRAMS/scenarios repeat 50000").err,
			"; limit that with --max-overhead 5");
	assert_number(
		count_text(run_ok("$TRACER --all-methods -- $PROGRAMS/scenarios requests 300").err,
			   "warning"),
		0);
}
