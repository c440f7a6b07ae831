/* Turns ring events into a trace's: names functions and threads as they appear, and adds marks. */
#pragma once

#include "plan/plan.h"
#include "thread_slot.h"
#include "trace/catalog.h"
#include "trace/events.h"

struct timeline;

struct track {
	uint32_t pid, tid;
	char name[THREAD_NAME_SIZE + 1];
	bool is_thread; /* as against a coroutine or goroutine, which only began on that thread */
	bool is_declared;
	uint32_t index; /* in the catalog, once declared */
};

int timeline_create(const struct plan *plan, struct trace_catalog *catalog, struct trace_sink sink,
		    struct timeline **timeline);
void timeline_destroy(struct timeline *timeline);
DEFINE_CLEANUP(timeline)

int timeline_add(struct timeline *timeline, struct track *track, const struct ring_event *events,
		 size_t count);

uint64_t timeline_event_count(const struct timeline *timeline);
/* From the start of the trace. */
uint64_t timeline_latest(const struct timeline *timeline);
