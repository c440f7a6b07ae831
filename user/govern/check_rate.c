#include "govern/check_rate.h"

#include <sys/param.h>

#include "base/clock.h"

/* Bounds a call's start to 2 ms either way, and finds any call of 5 ms or more. */
#define SHORTEST_PERIOD (4 * MILLISECOND)
#define LONGEST_PERIOD SECOND
#define HIT_COST (2 * MICROSECOND)
/* The sampler and the standing probes need the rest. */
#define SHARE_OF_BUDGET 0.6

uint64_t check_period(struct check_cost cost, size_t active, double budget)
{
	/* The target pays for the hits, and for the checker's time if they share a CPU. */
	double ns = (double)MAX(cost.checker_ns, cost.hits * HIT_COST) * (double)active;

	return (uint64_t)MIN(MAX(ns / (SHARE_OF_BUDGET * budget), SHORTEST_PERIOD), LONGEST_PERIOD);
}
