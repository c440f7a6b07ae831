#include "govern/breaker.h"

#include <sys/param.h>

#include "base/clock.h"

#define LIMIT (250.0 * MILLISECOND)
#define PATIENCE_WITH_LAUNCHES 4
#define PATIENCE_WITH_SLOW_CHANGES 4

/* The governor is meant to hold the budget, so this leaves it room to find what is hot. */
static double tolerated_share(double budget)
{
	return 2 * budget + 0.1;
}

void breaker_init(struct breaker *breaker, struct breaker_config config)
{
	*breaker =
		(struct breaker){ .tolerated = tolerated_share(config.budget), .limit_ns = LIMIT };
	if (config.is_launched)
		breaker->limit_ns *= PATIENCE_WITH_LAUNCHES;
	if (config.changes_are_slow)
		breaker->limit_ns *= PATIENCE_WITH_SLOW_CHANGES;
}

bool breaker_add(struct breaker *breaker, double lost_ns, double elapsed_ns)
{
	breaker->lost_ns += MIN(lost_ns, elapsed_ns);
	breaker->elapsed_ns += elapsed_ns;

	double excess = breaker->lost_ns - breaker->tolerated * breaker->elapsed_ns;

	if (excess <= 0)
		breaker->lost_ns = breaker->elapsed_ns = 0;
	return excess > breaker->limit_ns;
}
