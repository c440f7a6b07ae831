#include "govern/cpu_usage.h"

#include <criterion/criterion.h>

#include "base/clock.h"
#include "base/vec.h"

#define STEP (5 * MILLISECOND)

/* The mean share once settled, for a target that uses `cpus` in `busy` of every `period` steps. */
static double earned_share(double cpus, int busy, int period)
{
	struct cpu_usage cpu_usage = { .cpus = 1 };
	double sum = 0;
	int settled = 100 * period, end = 2 * settled;

	for (int step = 0; step < end; step++) {
		cpu_usage_add_use(&cpu_usage, cpu_usage.read_at + STEP,
				  step % period < busy ? (uint64_t)(cpus * STEP) : 0);
		sum += step >= settled ? cpu_usage_share(&cpu_usage) : 0;
	}
	return sum / (end - settled);
}

Test(cpu_usage, a_steady_target_earns_by_its_use_but_at_least_a_quarter_and_at_most_all)
{
	static const double uses[][2] = { { 0, 0.25 }, { 0.1, 0.25 }, { 0.6, 0.6 }, { 3, 1 } };

	for (size_t i = 0; i < ARRAY_SIZE(uses); i++)
		cr_assert_float_eq(earned_share(uses[i][0], 20, 20), uses[i][1], 0.001);
}

Test(cpu_usage, the_pauses_between_bursts_earn_nothing_beyond_that_quarter)
{
	for (int busy = 1; busy <= 40; busy++) {
		double earned = earned_share(1, busy, 40), mean = busy / 40.0;

		cr_assert_float_eq(earned, MAX(mean, 0.25), 0.04, "%g for %g", earned, mean);
	}
}
