/* The price of an attach, the breaker, and the sum of the time without probes. */
#include <criterion/criterion.h>

#include "base/intervals.h"
#include "govern/breaker.h"
#include "govern/price.h"
#include "random.h"
#include "trace/overhead.h"

#define PERIOD (100.0 * MILLISECOND)

static bool fits(size_t functions, size_t processes, bool uses_tracefs)
{
	return attach_price(&(struct attach_size){ functions, USUAL_SITES_IN_FUNCTION * functions,
						   processes, processes, uses_tracefs }) <=
	       MAX_ATTACH_PRICE;
}

Test(price, redis_fits_and_node_and_postgresql_do_not)
{
	cr_assert(fits(11600, 1, false));
	cr_assert_not(fits(11600, 1, true));
	cr_assert_not(fits(77000, 1, false));
	cr_assert_not(fits(38000, 8, false));
	cr_assert(fits(10, 64, true));
}

Test(price, the_allowance_grows_back_with_the_budget_up_to_its_limit)
{
	struct attach_allowance allowance = attach_allowance_full(0.05, 0);

	cr_assert(attach_allowance_spend(&allowance, MAX_ATTACH_PRICE, 0));
	cr_assert_not(attach_allowance_spend(&allowance, SECOND, 19 * SECOND));
	cr_assert(attach_allowance_spend(&allowance, SECOND, 21 * SECOND));
	cr_assert_not(attach_allowance_spend(&allowance, MAX_ATTACH_PRICE + 1, 999 * SECOND));
}

static int periods_until_trip(struct breaker_config config, double share)
{
	struct breaker breaker;

	breaker_init(&breaker, config);
	/* A quiet past earns nothing. */
	for (int i = 0; i < 1000; i++)
		cr_assert_not(breaker_add(&breaker, 0, PERIOD));
	for (int i = 1; i < 1000; i++)
		if (breaker_add(&breaker, share * PERIOD, PERIOD))
			return i;
	return 0;
}

Test(breaker, trips_sooner_the_worse_the_loss_and_never_near_the_budget)
{
	struct breaker_config usual = { .budget = 0.05 };

	cr_assert_eq(periods_until_trip(usual, 1), 4);
	cr_assert_eq(periods_until_trip(usual, 0.4), 13);
	cr_assert_eq(periods_until_trip(usual, 0.19), 0);
	cr_assert_eq(periods_until_trip((struct breaker_config){ 0.05, true }, 1), 13);
	cr_assert_eq(periods_until_trip((struct breaker_config){ .budget = 0.5 }, 1), 0);
}

Test(intervals, cover_each_moment_once)
{
	for (uint64_t round = 1; round <= 200; round++) {
		uint64_t seed = round, expected = 0;
		struct interval within = { random_below(&seed, 100),
					   100 + random_below(&seed, 99) };
		struct intervals intervals;
		bool is_covered[256] = { 0 };

		intervals_init(&intervals);
		for (uint64_t i = 0; i < round % 20; i++) {
			uint64_t start = random_below(&seed, 200),
				 end = start + random_below(&seed, 40);

			cr_assert_eq(intervals_add(&intervals, (struct interval){ start, end }), 0);
			for (uint64_t at = start; at < end; at++)
				is_covered[at] = true;
		}
		for (uint64_t at = within.start; at < within.end; at++)
			expected += is_covered[at];
		cr_assert_eq(intervals_cover(&intervals, within), expected, "round %lu", round);
		intervals_deinit(&intervals);
	}
}

Test(overhead, a_function_is_blamed_only_if_probes_cost_most)
{
	struct overhead overhead = { .share = 0.16, .budget = 0.05, .costliest = "lookup" };
	char warning[1024];

	cr_assert(overhead_warning(&overhead, warning, sizeof(warning)));
	cr_assert(strstr(warning, "-x 'lookup'"), "%s", warning);
	overhead.is_mostly_sampling = true;
	cr_assert(overhead_warning(&overhead, warning, sizeof(warning)));
	cr_assert(strstr(warning, "--sample") && !strstr(warning, "lookup"), "%s", warning);
	overhead.share = 0.04;
	cr_assert_not(overhead_warning(&overhead, warning, sizeof(warning)));
}
