/* Passes on part of a trace. Calls that a time range cuts are marked as begun earlier or as not
 * ended. */
#pragma once

#include "trace/catalog.h"
#include "trace/events.h"
#include "trace/incidents.h"

struct patterns {
	VEC(const char *) list;
};

struct filter_options {
	struct patterns threads; /* ids or names */
	struct patterns functions, excluded;
	uint64_t since, until; /* `until` is 0 for none */
	bool on_cpu_clock;     /* makes the CPU time of a trace with both clocks its only one */
};

struct filter_frame {
	uint32_t method;
	bool is_kept;
};

struct filter_thread {
	enum {
		THREAD_IS_NEW,
		THREAD_IS_LEFT_OUT,
		THREAD_IS_BEFORE,
		THREAD_IS_WITHIN,
		THREAD_IS_AFTER
	} state;
	VEC(struct filter_frame) open;
	uint64_t time, cpu;  /* of its last event */
	uint64_t cpu_origin; /* CPU time counts from the first event that is passed on */
};

struct filter {
	const struct filter_options *options;
	struct trace_catalog *catalog;
	struct trace_sink sink;
	VEC(struct filter_thread) threads;
	VEC(uint8_t) verdicts; /* by method */
	VEC(struct trace_event) passed;
	uint32_t began_earlier, end_unknown;
	uint64_t latest, events_passed;
};

void filter_options_deinit(struct filter_options *options);
bool filter_options_choose_part(const struct filter_options *options);
/* Fails with ENOENT if the catalog shows that a pattern can match nothing. */
int filter_options_check(const struct filter_options *options, const struct trace_catalog *catalog);

/* Keeps the occurrences that touch the time range, on a chosen thread and in a chosen function. */
void filter_incidents(const struct filter_options *options, const struct trace_catalog *catalog,
		      struct incidents *incidents);

/* Adds the marks that it needs to the catalog. */
int filter_init(struct filter *filter, const struct filter_options *options,
		struct trace_catalog *catalog, struct trace_sink sink);
void filter_deinit(struct filter *filter);
struct trace_sink filter_sink(struct filter *filter);
/* Deals with the calls that span the range and have no event after it. `elapsed` is the trace's. */
int filter_finish(struct filter *filter, uint64_t elapsed);
