/* A token bucket. A zeroed one is full. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct rate_limit {
	uint64_t paid_at;
};

/* Allows `burst` at once, and then one in each `period`. */
static inline bool rate_limit_take(struct rate_limit *limit, uint64_t now, uint64_t period,
				   uint64_t burst)
{
	uint64_t paid_at = (limit->paid_at > now ? limit->paid_at : now) + period;

	if (paid_at > now + burst * period)
		return false;
	limit->paid_at = paid_at;
	return true;
}
