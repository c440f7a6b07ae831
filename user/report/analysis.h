/* One pass over a trace: totals for each function, and the longest calls. */
#pragma once

#include "trace/calls.h"

struct function_totals {
	uint32_t method;
	uint64_t calls;
	uint64_t inexact_calls; /* counted for as long as they are known to have run */
	uint64_t total_ns;	/* a recursive call counts once */
	uint64_t self_ns, max_ns;
	uint64_t cpu_ns; /* like the total */
};

struct analysis {
	const struct trace_catalog *catalog;
	struct call_builder builder;
	VEC(struct function_totals) functions; /* once finished: those called, by total time */
	/*
	 * Once finished, longest first. A caller lasts at least as long as its callee, so every
	 * call here has all its callers before it.
	 */
	VEC(struct call) longest;
	bool was_cut_back, has_measured;
};

void analysis_init(struct analysis *analysis, const struct trace_catalog *catalog);
void analysis_deinit(struct analysis *analysis);

struct trace_sink analysis_sink(struct analysis *analysis);
int analysis_finish(struct analysis *analysis);
/* Sorts `longest`, and cuts it to its limit. Finishing does so too. */
void analysis_keep_longest(struct analysis *analysis);
bool analysis_is_only_samples(const struct analysis *analysis);
