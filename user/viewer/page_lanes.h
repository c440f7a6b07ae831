/*
 * The page's timeline. A lane holds a thread's calls at one depth, as boxes. When the calls are too
 * many, each run of short ones becomes one box that counts them.
 */
#pragma once

#include <stdio.h>

#include "trace/calls.h"

struct lane {
	VEC(uint8_t) bytes;
	uint64_t boxes, end;
};

struct short_run {
	uint64_t start, end, calls;
	uint32_t depth;
};

struct thread_lanes {
	VEC(struct lane) lanes;	    /* by depth */
	VEC(struct short_run) runs; /* that may still grow, outermost first */
	uint32_t kept_callers;	    /* so many open calls hold one that is shown */
};

/* A zeroed one with a catalog is ready. */
struct page_lanes {
	const struct trace_catalog *catalog;
	VEC(uint64_t) calls_by_bin;
	uint64_t shortest;	/* that is shown */
	uint64_t longest_pause; /* within a run */
	uint64_t boxes, thinned_calls;
	VEC(struct thread_lanes) threads;
};

void page_lanes_deinit(struct page_lanes *lanes);

/* Takes each call of a first reading. */
int page_lanes_count(struct page_lanes *lanes, const struct call *call);
/* Then finds how long a call must be for at most `most` to be shown. `span` is the trace's. */
void page_lanes_choose(struct page_lanes *lanes, uint64_t most, uint64_t span);
/* Takes each call of a second reading. */
int page_lanes_add(void *lanes, const struct call *call);
int page_lanes_finish(struct page_lanes *lanes);

/* In Base64. */
void page_lanes_write(const struct page_lanes *lanes, FILE *out);
