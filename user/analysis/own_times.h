/* Each function's own time in a trace, by name, with how far chance could have moved it. */
#pragma once

#include "trace/calls.h"

struct own_time {
	const char *name;
	uint64_t calls;		 /* that were measured */
	double measured_ns;	 /* in those, outside any callee that the trace shows */
	double measured_squares; /* the sum of each call's part of that, squared */
	double sampled_ns;
};

struct own_times {
	const struct trace_catalog *catalog;
	struct call_builder builder;
	VEC(struct own_time) list; /* by method; once finished, by name */
};

void own_times_init(struct own_times *times, const struct trace_catalog *catalog);
void own_times_deinit(struct own_times *times);
struct trace_sink own_times_sink(struct own_times *times);
int own_times_finish(struct own_times *times);
