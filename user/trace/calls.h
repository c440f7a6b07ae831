/* Turns events into calls, holding only those that are open. */
#pragma once

#include "trace/catalog.h"
#include "trace/events.h"

#define NO_CALL UINT64_MAX
#define NO_METHOD UINT32_MAX

enum call_flag {
	CALL_BEGAN_EARLIER = 1 << 0,
	CALL_END_UNKNOWN = 1 << 1,
	CALL_STILL_RUNNING = 1 << 2,
	CALL_UNWOUND = 1 << 3,
	CALL_RECURSIVE = 1 << 4, /* the same function is open further out */
	CALL_INFERRED = 1 << 5,	 /* sampled, or a wait: probes did not measure it */
	CALL_HAS_SPLIT = 1 << 6,
	CALL_REPORTED = 1 << 7,	  /* so it is shown again only inside another */
	CALL_HOLDS_IDLE = 1 << 8, /* it is, or holds, a wait for new input */
};

/* With any of these, the call took at least its duration, and perhaps more. */
#define CALL_INEXACT (CALL_BEGAN_EARLIER | CALL_END_UNKNOWN | CALL_STILL_RUNNING)

struct call {
	uint64_t serial, parent; /* calls are numbered as they begin */
	uint64_t start, duration;
	uint64_t cpu; /* with both clocks; while it is open, the clock at its start */
	uint64_t callee_ns;
	uint64_t measured_callees, measured_ns; /* direct, or through inferred frames */
	uint64_t probe_ns;
	uint8_t blocked_percent, runnable_percent;
	uint32_t thread, method, caller_method, depth, flags;
};

struct open_method {
	uint32_t method, calls;
};

struct thread_calls {
	VEC(struct call) open;
	VEC(struct open_method) open_methods; /* a hash table */
	uint64_t events, latest, latest_cpu;
};

struct call_builder {
	const struct trace_catalog *catalog;
	/* Gets a call when it ends, so after its callees. */
	int (*on_call)(void *context, const struct call *call);
	void *context;
	VEC(struct thread_calls) threads;

	struct call blank_call;
	uint32_t current_thread;
	uint32_t max_depth; /* in levels, of which a mark takes one too */
	uint64_t next_serial, events, latest;
	uint64_t orphan_exits;	   /* of calls that began before the trace */
	uint64_t mismatched_exits; /* that name another method than the call which they end */
};

struct trace_sink call_builder_sink(struct call_builder *builder);
/* Ends the calls that are still open, at the end of the trace. */
int call_builder_finish(struct call_builder *builder);
/* Keeps the threads that have open calls. */
void call_builder_keep_threads(const struct call_builder *builder, struct thread_pruning *pruning);
/* Follows the catalog, once that has been pruned. */
void call_builder_prune(struct call_builder *builder, const struct thread_pruning *pruning);
void call_builder_deinit(struct call_builder *builder);

/* The self time of a measured call includes the sampled frames and waits inside it. */
static inline uint64_t call_self_ns(const struct call *call)
{
	return call->duration - (call->flags & CALL_INFERRED ? call->callee_ns : call->measured_ns);
}
