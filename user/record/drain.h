/* Moves events from the threads' slots to the timeline, and frees the slots of threads that end. */
#pragma once

#include "kernel/slots.h"
#include "record/timeline.h"

struct drain;

/* In events, but for `unknown_ends`, which counts calls. */
struct drain_totals {
	uint64_t too_deep, ring_full;
	uint64_t overwritten;
	uint64_t unknown_ends;
	uint64_t process_ended_at; /* or 0 */
};

int drain_create(struct programs *programs, struct slots *slots, struct timeline *timeline,
		 pid_t target, uint64_t most_bytes, struct drain **drain);
void drain_destroy(struct drain *drain);
DEFINE_CLEANUP(drain)

int drain_poll(struct drain *drain);
/* The target has ended, and the recording goes on with its descendants. */
void drain_outlive_target(struct drain *drain);

/* Just before stopping: checks the open frames against the target's stacks, while it can be done.
 */
int drain_inspect_threads(struct drain *drain);
/* After detaching: everything that is left. */
int drain_finish(struct drain *drain, uint64_t end);

struct drain_totals drain_totals(const struct drain *drain);
