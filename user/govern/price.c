#include "govern/price.h"

#include <sys/param.h>

/* In nanoseconds, on the slower of the machines measured. See docs/how-it-works.md. */
#define PLANNING_A_FUNCTION 20000.0
#define PLACING_A_PROBE 12000.0
/* For each probe the kernel locks every process that maps the file. */
#define VISITING_A_MAPPER 1500.0
/* tracefs compares each new probe with all that exist. */
#define COMPARING_TWO_PROBES 50.0

uint64_t attach_price(const struct attach_size *size)
{
	double probes = (double)size->sites * (double)size->processes;
	double each = PLACING_A_PROBE + VISITING_A_MAPPER * (double)size->mappers;

	if (size->uses_tracefs)
		each += COMPARING_TWO_PROBES * ((double)size->existing_probes + probes / 2);
	return (uint64_t)MIN(PLANNING_A_FUNCTION * (double)size->functions_to_plan + probes * each,
			     (double)INT64_MAX);
}

struct attach_allowance attach_allowance_full(double budget, uint64_t now)
{
	return (struct attach_allowance){ budget, MAX_ATTACH_PRICE, now };
}

bool attach_allowance_spend(struct attach_allowance *allowance, uint64_t price, uint64_t now)
{
	uint64_t earned = (uint64_t)(allowance->budget * (double)(now - allowance->updated_at));

	allowance->left_ns = MIN(allowance->left_ns + earned, MAX_ATTACH_PRICE);
	allowance->updated_at = now;
	if (price > allowance->left_ns)
		return false;
	allowance->left_ns -= price;
	return true;
}
