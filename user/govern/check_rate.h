/* How often a hot function may be spot-checked. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct check_cost {
	uint64_t checker_ns; /* tracer's CPU time to place and remove the probes */
	uint64_t hits;	     /* before they were gone */
};

/* The time from one check of a function to the next, when `active` functions share `budget`. */
uint64_t check_period(struct check_cost cost, size_t active, double budget);
