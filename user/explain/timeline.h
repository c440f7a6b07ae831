/* Turns a recording's events into a trace's: names functions and threads as they appear, and adds
 * marks. */
#pragma once

#include "explain/labels.h"
#include "kernel/counters.h"
#include "trace/events.h"

struct timeline;

struct timeline_config {
	const struct labels *labels;
	struct trace_catalog *catalog; /* which says when the trace starts, and by which clocks */
	struct trace_sink sink;
	uint32_t pid; /* of the target */
	const struct counter_list *counters;
	uint64_t max_bytes; /* that events and names may bring the sink's size to; 0 for any */
};

struct timeline_totals {
	uint64_t events;
	uint64_t latest; /* on the wall clock, as events have it */
	bool is_full;	 /* and then every call in the trace has been ended */
	uint64_t events_left_out, notes_left_out;
};

int timeline_create(const struct timeline_config *config, struct timeline **timeline);
void timeline_destroy(struct timeline *timeline);
DEFINE_CLEANUP(timeline)

struct track_sink timeline_sink(struct timeline *timeline);
/* Adds a method that no event uses, if there is room for it. */
int timeline_note(struct timeline *timeline, const struct trace_method *note);
struct timeline_totals timeline_totals(const struct timeline *timeline);
