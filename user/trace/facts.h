/* What is known of an incident beyond its stack and its times. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Each has a text, and the member of the union that is named here. */
enum fact_kind {
	FACT_UNKNOWN, /* from a newer file */

	/* Of one occurrence: `occurrence`. */
	FACT_REQUEST,
	FACT_CLIENT,
	FACT_TRACE_PARENT, /* W3C's header, from the request */
	FACT_ARGUMENTS,

	/* Of the whole incident. */
	FACT_USUAL, /* `usual`: of the function in the text, or with none of a request */

	/* The rest are of the worst occurrence. */
	FACT_THREAD_NAME,  /* `goroutine` */
	FACT_SPLIT,	   /* `split` */
	FACT_OVERHEAD,	   /* `percent`: of its time that tracer took, as an estimate */
	FACT_CALLEE,	   /* `percent`: a chain of functions below the stack */
	FACT_ELSEWHERE,	   /* `percent`: a chain that begins in the stack and leaves it */
	FACT_KERNEL_FRAME, /* outermost first, as are all frames */
	FACT_FILE,
	FACT_PEER,
	FACT_LOCK,
	FACT_QUOTA,	    /* `quota`: the cgroup's name */
	FACT_STOPPER,	    /* a STOPPER_* */
	FACT_CULPRIT,	    /* `culprit`: its name */
	FACT_CULPRIT_STATE, /* a cause's name, or a STATE_* */
	FACT_CULPRIT_SYSTEM_CALL,
	FACT_CULPRIT_FRAME,
	FACT_CULPRIT_REQUEST,
	FACT_RELEASE_FRAME, /* where the culprit let go */
	FACT_QUEUE,  /* `queue`: the name of the thread that was next ahead, and itself waited */
	FACT_SOURCE, /* `source`: the file of one frame of the stack, or empty */
	FACT_CULPRIT_SOURCE, /* the same, of the frame that is most the program's own */
	FACT_RELEASE_SOURCE,
	FACT_RUNTIME,	  /* `runtime` */
	FACT_PARK_REASON, /* of a goroutine, in Go's words */
	FACT_CULPRIT_PARK_REASON,
	FACT_KINDS
};

#define FACT_NUMBERS 3

struct incident_fact {
	enum fact_kind kind;
	uint32_t incident;
	union {
		uint64_t numbers[FACT_NUMBERS];
		struct {
			uint64_t tid, start;
		} occurrence;
		struct {
			uint64_t ns, count;
		} usual;
		struct {
			uint64_t blocked_percent, runnable_percent, throttled_percent;
		} split;
		uint64_t percent;
		struct {
			uint64_t ns, period_ns;
		} quota;
		struct {
			uint64_t pid, tid, goroutine;
		} culprit;
		uint64_t goroutine; /* its id, or 0 */
		struct {
			uint64_t depth, line, is_inlined;
		} source;
		struct {
			uint64_t collecting_percent, blocks_event_loop, pauses_all_threads;
		} runtime;
		struct {
			uint64_t pid, tid, length;
		} queue;
	};
	const char *text;
};

static inline bool fact_is_of_an_occurrence(const struct incident_fact *fact)
{
	return fact->kind >= FACT_REQUEST && fact->kind <= FACT_ARGUMENTS;
}

static inline bool fact_is_of_the_worst(const struct incident_fact *fact)
{
	return fact->kind >= FACT_THREAD_NAME;
}

/* Whether it is the target's data, which only --requests, --context and --args keep. */
static inline bool fact_is_private(const struct incident_fact *fact)
{
	return fact_is_of_an_occurrence(fact) || fact->kind == FACT_CULPRIT_REQUEST;
}
