/*
 * Decides which functions to mute so that probes stay within a share of the target's time. It is a
 * plain function of the hits and times that it is given.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct function_list {
	VEC(uint32_t) list;
};

struct decisions {
	struct function_list mute, retry;
};

/* Since the last decision. */
struct load {
	double cost_ns;	   /* what the hits cost a busy thread */
	double busy_share; /* of the time; the budget is a share of that */
};

struct governor;

/* With `changes_are_slow` it mutes more at a time, and retries seldom. */
int governor_create(double budget, bool changes_are_slow, size_t function_count, uint64_t now,
		    struct governor **governor);
void governor_destroy(struct governor *governor);
DEFINE_CLEANUP(governor)

/* How much a thread may spend on probes before the governor should look again. */
uint64_t governor_look_cost(double budget);

/* Fills the allowance, so that only new spending leads to a change. */
void governor_forgive(struct governor *governor);
void governor_keep(struct governor *governor, uint32_t function);

/* Hits since the last decision. `was_slow` says that the function has had a slow call. */
int governor_count(struct governor *governor, uint32_t function, double hits, double cost_ns,
		   bool was_slow);

/* `decisions` is emptied first, and has the costliest functions first. */
int governor_decide(struct governor *governor, uint64_t now, struct load load,
		    struct decisions *decisions);

bool governor_is_muted(const struct governor *governor, uint32_t function);
bool governor_ever_muted(const struct governor *governor, uint32_t function);
/* What its probes were adding to the program's own time when it was muted. */
double governor_muted_share(const struct governor *governor, uint32_t function);
