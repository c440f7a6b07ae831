/* What attaching would take, worked out before any of it is done. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/clock.h"

/* The most that the first attach may be priced at, and later ones in a burst. */
#define MAX_ATTACH_PRICE (1500 * MILLISECOND)
#define USUAL_SITES_IN_FUNCTION 3

struct attach_size {
	size_t functions_to_plan;
	size_t sites;	  /* in each process */
	size_t processes; /* that get probes */
	size_t mappers;	  /* all that run the program, traced or not */
	bool uses_tracefs;
	size_t existing_probes;
};

uint64_t attach_price(const struct attach_size *size);

/* Time for attaching to code that turns up later. It grows back at the rate of the budget. */
struct attach_allowance {
	double budget;
	uint64_t left_ns, updated_at;
};

struct attach_allowance attach_allowance_full(double budget, uint64_t now);
/* Takes the price out if it is there, and returns whether it was. */
bool attach_allowance_spend(struct attach_allowance *allowance, uint64_t price, uint64_t now);
