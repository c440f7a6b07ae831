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

struct attach_limits {
	bool is_before_start; /* so the new probes are not to go live yet */
	bool is_running;
	/* Attaching gives up, with -ECANCELED, at this time or once this is readable. */
	uint64_t deadline;
	int cancel_fd;
};

/* Attaches the functions that the process lacks, already muting those that prove hot meanwhile. */
int throttle_attach(struct throttle *throttle, const struct image *image,
		    const struct attach_limits *limits, size_t *attached);
void throttle_drop(struct throttle *throttle, pid_t pid);

/* Between these two, the fleet may be reached only through the throttle. */
int throttle_start(struct throttle *throttle);
/* Returns the error that ended the thread early, if any. */
int throttle_stop(struct throttle *throttle);
/* Readable if there was one. */
int throttle_failure_fd(const struct throttle *throttle);

const struct meter *throttle_meter(const struct throttle *throttle);
bool throttle_ever_muted(const struct throttle *throttle, uint32_t function);
