/* How often a hot function may be spot-checked. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct check_cost {
	uint64_t checker_ns; /* tracer's CPU time to place and remove the probes */
	uint64_t hits;	     /* before they were gone */
};

/* The time from one check of a function to the next. */
struct check_periods {
	uint64_t routine; /* these checks bound the start of a call that a later one proves slow */
	uint64_t suspected; /* while the ticks suggest one long call */
};

/* `active` functions share `budget`. */
struct check_periods check_periods(struct check_cost cost, size_t active, double budget);
