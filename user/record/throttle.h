/*
 * Keeps the probes within their budget: joins the meter, the governor and the probes. It has a
 * thread of its own, so that a slow disk cannot delay it.
 */
#pragma once

#include "kernel/probes.h"
#include "record/meter.h"

struct throttle;

/* With a budget of 0 it only measures and warns. */
int throttle_create(const struct attacher *attacher, const struct slots *slots,
		    struct probes *probes, const struct plan *plan, double budget,
		    struct throttle **throttle);
void throttle_destroy(struct throttle *throttle);
DEFINE_CLEANUP(throttle)

/* Attaches every function of the plan, already muting those that prove hot meanwhile. Gives up if
 * `cancel_fd` becomes readable. */
int throttle_attach_all(struct throttle *throttle, bool is_running, int cancel_fd);

/* Between these two, the probes and the plan's functions belong to the throttle's thread. */
int throttle_start(struct throttle *throttle);
/* Returns the error that ended the thread early, if any. */
int throttle_stop(struct throttle *throttle);
/* Readable if there was one. */
int throttle_failure_fd(const struct throttle *throttle);

const struct meter *throttle_meter(const struct throttle *throttle);
bool throttle_ever_muted(const struct throttle *throttle, uint32_t function);
