/* One pass over a trace: totals for each function, and the longest calls. */
#pragma once

#include "analysis/durations.h"
#include "trace/calls.h"
#include "trace/incidents.h"

#define WAITING_DURATIONS 16

struct function_totals {
	uint32_t method;
	uint64_t calls;
	uint64_t inexact_calls; /* counted for as long as they are known to have run */
	uint64_t total_ns;	/* a recursive call counts once */
	uint64_t self_ns, max_ns;
	/* A quantile at or above this is only a lower bound. */
	uint64_t shortest_inexact_ns;
	uint64_t cpu_ns; /* a recursive call counts once */
	struct durations durations;
	uint64_t median_ns, p99_ns; /* once finished */
	enum {
		DETAIL_UNKNOWN,
		DETAIL_WANTED,
		DETAIL_UNWANTED
	} detail;
};

/* The calls of one function by another. */
struct call_edge {
	uint32_t caller, callee; /* the first may be NO_METHOD */
	uint64_t calls, total_ns;
	uint64_t recursive_calls; /* whose time is in that of an outer call, and not here */
	bool is_inexact;
};

enum sort_key {
	SORT_TOTAL,
	SORT_SELF,
	SORT_CALLS,
	SORT_MEDIAN,
	SORT_P99,
	SORT_MAX,
	SORT_NAME,
	SORT_KEYS
};

const char *sort_key_name(enum sort_key key);

struct analysis {
	const struct trace_catalog *catalog;
	/* A pattern for the functions whose callers and callees are wanted, or NULL. */
	const char *detail;
	enum sort_key sort_key;
	bool sort_key_is_chosen; /* else sampled functions are listed by self time */
	struct call_builder builder;
	VEC(struct call_edge) edges; /* once finished: by total time */
	struct idmap edge_of;
	uint64_t durations_held, durations_seen;
	/* Durations queue here while their counters are prefetched. Without that, cache misses take
	 * half of a report's time. */
	struct waiting_duration {
		uint32_t method;
		uint64_t ns;
	} waiting[WAITING_DURATIONS];
	VEC(struct function_totals) functions; /* once finished: those called, sorted */
	/*
	 * Once finished, longest first. A caller lasts at least as long as its callee, so every
	 * call here has all its callers before it.
	 */
	VEC(struct call) longest;
	struct incidents incidents; /* once finished */
	bool was_cut_back, has_measured;
};

void analysis_init(struct analysis *analysis, const struct trace_catalog *catalog);
void analysis_deinit(struct analysis *analysis);

struct trace_sink analysis_sink(struct analysis *analysis);
int analysis_finish(struct analysis *analysis);
/* Sorts `longest`, and cuts it to its limit. Finishing does so too. */
void analysis_keep_longest(struct analysis *analysis);
/* Whether a function that was called matches `detail`. */
bool analysis_has_detail(const struct analysis *analysis);
bool analysis_is_only_samples(const struct analysis *analysis);
