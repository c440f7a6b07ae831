/*
 * Keeps the probes within their budget: joins the meter, the governor and the probes. It has a
 * thread of its own, so that a slow disk cannot delay it.
 */
#pragma once

#include "probes/meter.h"
#include "probes/probe_set.h"

struct governor_loop;

/* With a budget of 0 it only measures and warns. */
int governor_loop_create(const struct attacher *attacher, const struct slots *slots,
			 struct probe_set *set, const struct plan *plan, double budget,
			 struct governor_loop **loop);
void governor_loop_destroy(struct governor_loop *loop);
DEFINE_CLEANUP(governor_loop)

/* The probe set may be changed only between these two, and the next three called only there. */
struct probe_set *governor_loop_lock(struct governor_loop *loop);
void governor_loop_unlock(struct governor_loop *loop);
int governor_loop_add_process(struct governor_loop *loop, pid_t pid);
/* Mutes what has proved hot since the last look. */
int governor_loop_look(struct governor_loop *loop, bool *has_muted);
/* Whether a function that is about to get probes may have them. */
bool governor_loop_admit(struct governor_loop *loop, uint32_t function);

/* These five are safe from any thread that does not hold the lock. See probe_set_cancel(). */
bool governor_loop_cancel(struct governor_loop *loop);
bool governor_loop_is_cancelled(const struct governor_loop *loop);
/* After governor_loop_cancel(), and for good. */
int governor_loop_remove_probes(struct governor_loop *loop);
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
