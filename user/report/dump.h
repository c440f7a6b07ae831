/* A trace as one line per event. */
#pragma once

#include <stdio.h>

#include "trace/catalog.h"
#include "trace/events.h"

struct dump_stack {
	VEC(uint32_t) methods;
};

struct dump {
	FILE *out;
	const struct trace_catalog *catalog;
	bool with_times, with_tids;
	VEC(struct dump_stack) threads;
};

struct trace_sink dump_sink(struct dump *dump);
void dump_deinit(struct dump *dump);
