#include "govern/governor.h"

#include <criterion/criterion.h>

#include "base/clock.h"

#define FUNCTIONS 3000
#define HIT_NS 1000.0
#define BUDGET 0.05

/* A busy thread, which makes `rate` hits on each function in a second of its own work. */
static struct {
	struct governor *governor;
	struct decisions decisions;
	double rate[FUNCTIONS];
	bool is_muted[FUNCTIONS], was_slow[FUNCTIONS];
	int retries[FUNCTIONS];
	double idle_share;
	uint64_t now;
} target;

static void set_up(void)
{
	cr_assert_eq(governor_create(BUDGET, false, FUNCTIONS, 0, &target.governor), 0);
}

static void tear_down(void)
{
	governor_destroy(target.governor);
	vec_free(&target.decisions.mute.list);
	vec_free(&target.decisions.retry.list);
}

TestSuite(governor, .init = set_up, .fini = tear_down);

/* Runs until the governor's wakeup would ring, and returns what the probes cost. */
static double step(void)
{
	double cost_per_ns = 0;

	for (uint32_t i = 0; i < FUNCTIONS; i++)
		cost_per_ns += target.is_muted[i] ? 0 : target.rate[i] * HIT_NS / SECOND;

	double own_ns = MIN((double)governor_look_cost(BUDGET) / MAX(cost_per_ns, 1e-9),
			    100.0 * MILLISECOND);

	for (uint32_t i = 0; i < FUNCTIONS; i++) {
		double hits = target.rate[i] * own_ns / SECOND;

		if (hits > 0 && !target.is_muted[i])
			governor_count(target.governor, i, hits, hits * HIT_NS, target.was_slow[i]);
	}
	target.now += (uint64_t)(own_ns * (1 + cost_per_ns) / (1 - target.idle_share));
	governor_decide(target.governor, target.now,
			(struct load){ own_ns * cost_per_ns, 1 - target.idle_share },
			&target.decisions);
	vec_for_each(function, &target.decisions.mute.list)
		target.is_muted[*function] = true;
	vec_for_each(function, &target.decisions.retry.list) {
		target.is_muted[*function] = false;
		target.retries[*function]++;
	}
	return own_ns * cost_per_ns;
}

/* Returns the share of the time that probes took. */
static double run_for(uint64_t time)
{
	uint64_t start = target.now;
	double cost = 0;

	while (target.now < start + time)
		cost += step();
	return cost / (double)(target.now - start);
}

static bool ever_muted(uint32_t function)
{
	return governor_ever_muted(target.governor, function);
}

Test(governor, nothing_is_muted_within_the_budget)
{
	target.rate[0] = 40000;
	cr_assert_gt(run_for(10 * SECOND), 0.03);
	cr_assert_not(ever_muted(0));
}

Test(governor, the_hot_functions_go_and_the_cold_ones_stay)
{
	for (uint32_t i = 0; i < 500; i++)
		target.rate[i] = i < 120 ? 100000 : 20;
	cr_assert_lt(run_for(2 * SECOND), BUDGET);
	cr_assert_lt(run_for(20 * SECOND), BUDGET);
	for (uint32_t i = 0; i < 500; i++)
		cr_assert_eq(ever_muted(i), i < 120, "function %u", i);
}

Test(governor, thousands_of_lukewarm_functions_are_brought_within_the_budget)
{
	for (uint32_t i = 0; i < FUNCTIONS; i++)
		target.rate[i] = 60;
	run_for(SECOND);
	cr_assert_lt(run_for(5 * SECOND), BUDGET);
}

Test(governor, a_burst_after_a_quiet_time_costs_a_few_milliseconds)
{
	run_for(5 * SECOND);
	for (uint32_t i = 0; i < 10; i++)
		target.rate[i] = 3e6;
	cr_assert_lt(run_for(300 * MILLISECOND) * 300, 8);
}

Test(governor, a_function_that_has_been_slow_outlasts_a_cheaper_one)
{
	target.rate[0] = 20000;
	target.was_slow[0] = true;
	for (uint32_t i = 1; i < 10; i++)
		target.rate[i] = 10000;
	cr_assert_lt(run_for(5 * SECOND), BUDGET);
	cr_assert_not(ever_muted(0));
	cr_assert(ever_muted(1));
}

Test(governor, having_been_slow_does_not_license_breaking_the_budget)
{
	target.rate[0] = 1e6;
	target.was_slow[0] = true;
	cr_assert_lt(run_for(5 * SECOND), BUDGET);
}

Test(governor, a_kept_function_stays_and_does_not_take_the_cold_ones_with_it)
{
	target.rate[0] = target.rate[1] = 1e6;
	target.rate[2] = 100;
	governor_keep(target.governor, 0);
	cr_assert_gt(run_for(2 * SECOND), 0.4);
	cr_assert(!ever_muted(0) && ever_muted(1) && !ever_muted(2));
}

Test(governor, a_muted_function_is_retried_ever_less_often_and_stays_once_cool)
{
	target.rate[0] = 1e6;
	run_for(30 * SECOND);
	cr_assert(target.is_muted[0]);
	cr_assert_eq(target.retries[0], 3);
	target.rate[0] = 100;
	run_for(30 * SECOND);
	cr_assert_not(target.is_muted[0]);
	cr_assert_eq(target.retries[0], 4);
}

Test(governor, the_budget_is_a_share_of_the_time_that_the_target_is_busy)
{
	target.idle_share = 0.7;
	for (uint32_t i = 0; i < 100; i++)
		target.rate[i] = 1000;
	run_for(SECOND);
	cr_assert_leq(run_for(10 * SECOND) / (1 - target.idle_share), BUDGET);
	cr_assert_gt(run_for(10 * SECOND) / (1 - target.idle_share), BUDGET / 4);
}
