#include "govern/check_rate.h"

#include <sys/param.h>

#include "base/clock.h"

#define SHORTEST_PERIOD (4 * MILLISECOND)
#define LONGEST_PERIOD SECOND
#define HIT_COST (2 * MICROSECOND)
/* The sampler and the standing probes need the rest. */
#define SHARE_OF_BUDGET 0.6
/* The checker's own time slows the target only if they share a CPU, so a suspicion may use more. */
#define SUSPICION_FACTOR 3

static uint64_t period_for(double cost_ns, size_t active, double budget)
{
	double period = cost_ns * (double)active / (SHARE_OF_BUDGET * budget);

	return (uint64_t)MIN(MAX(period, SHORTEST_PERIOD), LONGEST_PERIOD);
}

struct check_periods check_periods(struct check_cost cost, size_t active, double budget)
{
	double checker_ns = (double)cost.checker_ns, hits_ns = (double)(cost.hits * HIT_COST);

	return (struct check_periods){
		.routine = period_for(MAX(checker_ns, hits_ns), active, budget),
		.suspected =
			period_for(MAX(checker_ns / SUSPICION_FACTOR, hits_ns), active, budget),
	};
}
