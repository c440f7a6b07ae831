/*
 * Keeps the probes within their budget: joins the meter, the governor and the probes. It has a
 * thread of its own, so that a slow disk cannot delay it.
 */
#pragma once

#include "kernel/fleet.h"
#include "record/meter.h"

struct throttle;

/* With a budget of 0 it only measures and warns. */
int throttle_create(const struct attacher *attacher, const struct slots *slots, struct fleet *fleet,
		    const struct plan *plan, double budget, struct throttle **throttle);
void throttle_destroy(struct throttle *throttle);
DEFINE_CLEANUP(throttle)

/* The fleet may be changed only between these two, and the next three called only there. */
struct fleet *throttle_lock(struct throttle *throttle);
void throttle_unlock(struct throttle *throttle);
int throttle_add_process(struct throttle *throttle, pid_t pid);
/* Mutes what has proved hot since the last look. */
int throttle_look(struct throttle *throttle, bool *has_muted);
/* Whether a function that is about to get probes may have them. */
bool throttle_admit(struct throttle *throttle, uint32_t function);

/* These five are safe from any thread that does not hold the lock. See fleet_cancel(). */
bool throttle_cancel(struct throttle *throttle);
bool throttle_is_cancelled(const struct throttle *throttle);
/* After throttle_cancel(), and for good. */
int throttle_remove_probes(struct throttle *throttle);
uint64_t throttle_last_look(const struct throttle *throttle);
bool throttle_has_kept(const struct throttle *throttle);

int throttle_start(struct throttle *throttle);
/* Returns the error that ended the thread early, if any. */
int throttle_stop(struct throttle *throttle);
/* Readable if there was one. */
int throttle_failure_fd(const struct throttle *throttle);

/* Counts the last hits, once the probes have gone. */
int throttle_finish(struct throttle *throttle);

const struct meter *throttle_meter(const struct throttle *throttle);
/* NULL with no budget. */
const struct governor *throttle_governor(const struct throttle *throttle);
