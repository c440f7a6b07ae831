/* Events, and how they pass from whatever makes them to whatever uses them. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Whatever follows a thread's stack refuses a deeper one, so that its memory is bounded. */
#define DEEPEST_CALL 1000000
#define check_depth(depth)                                                                         \
	((depth) < DEEPEST_CALL ? 0                                                                \
				: fail(E2BIG,                                                      \
				       "calls nest deeper than the limit of %d, so the file is "   \
				       "probably damaged; copy it again",                          \
				       DEEPEST_CALL))

/* The values are those of ART's files. */
enum trace_action {
	TRACE_ENTER,
	TRACE_EXIT,
	TRACE_UNWIND,
};

struct trace_event {
	uint64_t time;	 /* nanoseconds from the start of the trace */
	uint32_t method; /* an index into the catalog; an exit has none, and closes the innermost
			    call */
	uint32_t action;
	uint64_t cpu; /* the thread's CPU time, in a trace with both clocks */
};

struct thread_pruning;

/* Gets each thread's events in order, a run at a time. `thread` is an index into the catalog. */
struct trace_sink {
	int (*take)(void *context, uint32_t thread, const struct trace_event *events, size_t count);
	void *context;
	/* Optional: the size of the file so far, with all the catalog's names written. */
	uint64_t (*size)(void *context);
	/* Optional: marks the threads that the sink still needs, and prunes the catalog. */
	void (*prune)(void *context, struct thread_pruning *pruning);
};
