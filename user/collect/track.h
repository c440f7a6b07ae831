/* A sequence of events that nest, and how they pass between the parts of a recording. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"
#include "thread_slot.h"

struct track {
	uint32_t serial; /* from 1, given with its first event; another track may get it later */
	uint32_t pid, tid;
	char name[THREAD_NAME_SIZE + 1];
	bool is_thread;	 /* as against a coroutine or goroutine, which only began on that thread */
	bool has_ended;	 /* with this run of events */
	bool has_counts; /* only with its last run of events */
	uint64_t counts[MAX_COUNTERS];
};

struct track_numbers {
	uint32_t last;
	VEC(uint32_t) free;
};

/* Gives the track its serial number, unless it has one. */
void track_numbers_assign(struct track_numbers *numbers, struct track *track);
/* Lets another track have the number of one that has ended. */
int track_numbers_release(struct track_numbers *numbers, const struct track *track);
/* A thread is often named after it starts, so this prefers its name now to `last_name`. */
void track_read_name(struct track *track, const char *last_name, bool is_running);

/* Gets each track's events in order, a run at a time. A run of none can bring a new name. */
struct track_sink {
	int (*add)(void *context, const struct track *track, const struct ring_event *events,
		   size_t count);
	void *context;
};

static inline bool event_begins_call(const struct ring_event *event)
{
	return event->kind == EVENT_ENTRY || event->kind == EVENT_BEGAN_EARLIER;
}

static inline bool event_ends_call(const struct ring_event *event)
{
	return event->kind == EVENT_EXIT || event->kind == EVENT_END_UNKNOWN ||
	       event->kind == EVENT_UNWOUND;
}
