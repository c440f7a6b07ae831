/* Takes events from the threads' slots, and frees the slots of threads that end. */
#pragma once

#include "explain/sampling.h"
#include "kernel/slots.h"

struct drain;

/* In events, down to `overwritten`. */
struct drain_totals {
	uint64_t too_deep, ring_full, no_memory;
	uint64_t written; /* to the rings */
	uint64_t overwritten;
	uint64_t unknown_ends;
	uint64_t allocations, allocated_bytes;
	uint64_t counts[MAX_COUNTERS];
	uint64_t unread_tracks;	   /* left out of a copy, as they never held still */
	uint64_t process_ended_at; /* or 0 */
};

struct drain_config {
	struct programs *programs;
	struct slots *slots;
	struct labels *labels;
	struct sampling *sampling; /* or NULL */
	struct hooks *hooks;
	struct track_sink sink;
	pid_t target;
	uint64_t max_bytes;
};

int drain_create(const struct drain_config *config, struct drain **drain);
void drain_destroy(struct drain *drain);
DEFINE_CLEANUP(drain)

/* Without `sink_has_room`, events stay in the rings, which drop calls once they are full. */
int drain_poll(struct drain *drain, bool sink_has_room);
/* The target has ended, and the recording goes on with its descendants. */
void drain_outlive_target(struct drain *drain);

/* Looks at the target's stacks. Do it before a copy, while they are there. */
int drain_inspect_threads(struct drain *drain);
/* Gives `sink` all that has not been drained, and the calls that are open at `end`. It takes
 * nothing away. */
int drain_copy(struct drain *drain, uint64_t end, struct track_sink sink,
	       struct drain_totals *totals);
/* Lets the rings that were held for a trigger overwrite again. */
void drain_release_rings(struct drain *drain);

/* Gives `sink` the entries of a track's open calls, once, when one has been running for `age`. */
int drain_find_stuck(struct drain *drain, uint64_t age, struct track_sink sink);

/* So far, and roughly, as threads are running. */
struct drain_totals drain_totals(const struct drain *drain);
