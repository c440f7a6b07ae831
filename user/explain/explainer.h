/*
 * Turns what was collected into each track's events: unwinds and names the samples, and merges them
 * with the measured calls. Where no stacks are sampled, events pass through unchanged.
 */
#pragma once

#include "collect/batch.h"
#include "collect/contexts.h"
#include "collect/runtime_table.h"
#include "explain/merger.h"
#include "process/suspects.h"
#include "process/table.h"
#include "trace/incidents.h"

struct explainer;

struct explainer_config {
	const struct programs *programs;
	struct contexts *contexts; /* or NULL */
	struct labels *labels;
	const struct selection *selection; /* of the frames that plain sampling shows */
	struct process_table *processes;
	struct runtime_table *runtimes;
	struct warnings *warnings;
	struct incidents *incidents;
	struct suspect_sink suspects; /* zero without spot checks */
};

struct explainer_totals {
	uint64_t stacks, cut_short;
	uint64_t thinned; /* dropped to bound the memory */
};

/* Where a batch sink sends its result. */
struct explainer_output {
	struct explainer *explainer;
	struct track_sink sink;
	uint64_t stuck_before; /* for the two sinks of stuck threads */
	bool is_final;	       /* the recording is over, so no events will come again */
};

int explainer_create(const struct explainer_config *config, struct explainer **explainer);
void explainer_destroy(struct explainer *explainer);
DEFINE_CLEANUP(explainer)

/* `target_was_running` says that its threads are in calls that began before `start`. */
void explainer_start(struct explainer *explainer, uint64_t start, bool target_was_running);

/*
 * For a recording with no probes and no end. Frees all labels and stacks, whose number the second
 * gives. Work that is queued would be lost, and work that is going on loses its samples so far.
 */
int explainer_forget(struct explainer *explainer);
size_t explainer_size(const struct explainer *explainer);
bool explainer_has_queued_work(const struct explainer *explainer);

struct sample_sink explainer_sample_sink(struct explainer *explainer);
struct batch_sink explainer_batch_sink(struct explainer_output *output);
/*
 * For drain_peek(). The first asks for the threads that have a call open from before
 * `stuck_before`, and the second sends on the entries of their open calls, once for each such call.
 */
struct batch_sink explainer_stuck_filter(struct explainer_output *output);
struct batch_sink explainer_stuck_sink(struct explainer_output *output);

struct explainer_totals explainer_totals(const struct explainer *explainer);
