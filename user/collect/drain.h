/*
 * Empties the threads' rings and the buffer of samples into sinks, and frees the slots of threads
 * that end. Only the main thread uses it.
 */
#pragma once

#include "base/intervals.h"
#include "collect/batch.h"
#include "collect/runtime_table.h"
#include "kernel/hooks.h"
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
	uint64_t unread_tracks;	   /* left out of a copy, as they kept changing */
	uint64_t process_ended_at; /* or 0 */
};

struct drain_config {
	struct programs *programs;
	struct slots *slots;
	struct hooks *hooks;
	struct track_numbers *track_numbers;
	struct runtime_table *runtimes;
	struct warnings *warnings;
	struct sample_sink samples; /* zero if no stacks are sampled */
	struct batch_sink batches;
	pid_t target;
	uint64_t max_bytes;
};

int drain_create(const struct drain_config *config, struct drain **drain);
void drain_destroy(struct drain *drain);
DEFINE_CLEANUP(drain)

/* Without `sink_has_room`, events stay in the rings, which drop calls once they are full. */
int drain_poll(struct drain *drain, bool sink_has_room);
/* Parked goroutines need looking at more often than the rings. FOREVER if there are none. */
uint64_t drain_goroutines_due(const struct drain *drain);
int drain_poll_goroutines(struct drain *drain);
/* As the recording ends: hands over what goroutines are still working on. */
int drain_end_goroutines(struct drain *drain);
/* The target has ended, and the recording goes on with its descendants. */
void drain_outlive_target(struct drain *drain);

/* Looks at the target's stacks. Do it before a copy, while they are there. */
int drain_inspect_threads(struct drain *drain);
/* Gives `sink` all that has not been drained, and the calls that are open at `end`. It takes
 * nothing away. */
int drain_copy(struct drain *drain, uint64_t end, struct batch_sink sink,
	       struct drain_totals *totals);
/* Lets the rings that were held for a trigger overwrite again. */
void drain_release_rings(struct drain *drain);

/*
 * Gives `sink` what each running thread is in now, and takes nothing away. If stacks are sampled,
 * that is a copy of its remaining events, and otherwise the entries of its open calls. A thread of
 * which the sink asks for more is inspected, and given to `inspected`.
 */
int drain_peek(struct drain *drain, struct batch_sink sink, struct batch_sink inspected);

/* Has the sample sink look at the work that began in this time and has not ended. */
int drain_find_stalls(struct drain *drain, struct interval began);
/* For a sink that has forgotten all: has the threads show again where they wait. */
void drain_repeat_waits(struct drain *drain);

/* So far, and roughly, as threads are running. */
struct drain_totals drain_totals(const struct drain *drain);
/* When the newest sample that has been read was taken, or 0. */
uint64_t drain_last_sample(const struct drain *drain);
