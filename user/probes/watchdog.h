/*
 * Removes all probes if the target is being slowed in spite of the governor. It has a thread of its
 * own and takes no lock until it acts, so whatever holds the governor up does not hold it up.
 */
#pragma once

#include "probes/governor_loop.h"
#include "trace/warnings.h"

struct watchdog;

struct watchdog_config {
	struct programs *programs;
	const struct slots *slots;
	struct probe_set *set;
	struct governor_loop *loop;
	struct warnings *warnings;
	double budget;
	bool is_launched, changes_are_slow;
};

/* Starts it. */
int watchdog_create(const struct watchdog_config *config, struct watchdog **watchdog);
void watchdog_destroy(struct watchdog *watchdog);
DEFINE_CLEANUP(watchdog)

/* Removes all probes for good. `reason` reads like "the attach was slow". Hold no lock. */
int watchdog_trip(struct watchdog *watchdog, const char *reason);
/* Returns the error that ended its thread early, if any. */
int watchdog_stop(struct watchdog *watchdog);
/* While the user has tracer stopped, it must not wake itself. */
void watchdog_allow_stop(struct watchdog *watchdog, bool is_allowed);
