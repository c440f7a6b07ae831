/*
 * The governor's thread. It gives the meter's readings to the governor, and the governor's
 * decisions to the probe set, whose lock also guards its state. A slow disk cannot delay it.
 */
#pragma once

#include "probes/meter.h"
#include "probes/probe_set.h"

struct governor_loop;

struct governor_loop_config {
	const struct attacher *attacher;
	const struct slots *slots;
	struct process_table *processes;
	struct probe_set *set;
	struct plan *plan;
	double budget; /* with 0 it only measures and warns */
};

int governor_loop_create(const struct governor_loop_config *config, struct governor_loop **loop);
void governor_loop_destroy(struct governor_loop *loop);
DEFINE_CLEANUP(governor_loop)

/* For one who holds the probe set's lock: mutes what has proved hot since the last look. */
int governor_loop_look(struct governor_loop *loop, bool *has_muted);
/* For the same, before a function gets probes: has it never muted, if the user asked for that. */
void governor_loop_honour_keep(struct governor_loop *loop, uint32_t function);

/* These two are safe from any thread. */
uint64_t governor_loop_last_look(const struct governor_loop *loop);
bool governor_loop_has_kept(const struct governor_loop *loop);

int governor_loop_start(struct governor_loop *loop);
/* Returns the error that ended the thread early, if any. */
int governor_loop_stop(struct governor_loop *loop);
/* Readable if there was one. */
int governor_loop_failure_fd(const struct governor_loop *loop);

/* Counts the last hits, once the probes have gone. */
int governor_loop_finish(struct governor_loop *loop);

const struct meter *governor_loop_meter(const struct governor_loop *loop);
/* NULL with no budget. */
const struct governor *governor_loop_governor(const struct governor_loop *loop);
