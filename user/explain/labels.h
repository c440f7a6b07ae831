/*
 * What the numbers in a recording's events stand for. An event's function is one of the plan's, or
 * a label: any other frame, such as a mark or a sampled function.
 */
#pragma once

#include "collect/track.h"
#include "plan/plan.h"
#include "trace/catalog.h"

#define FIRST_LABEL (1U << 30)

enum {
	LABEL_BEGAN_EARLIER = FIRST_LABEL,
	LABEL_END_UNKNOWN,
	LABEL_LOST,
	LABEL_UNPROBED,
	LABEL_UNKNOWN_CALLERS,
	LABEL_RUNNABLE
};

struct labels {
	struct plan *plan;		  /* NULL if nothing is probed */
	VEC(struct trace_method) methods; /* from FIRST_LABEL on */
	struct idmap by_hash;
	uint32_t wakers_named;
	uint64_t wakers_left_out;
};

int labels_init(struct labels *labels, struct plan *plan);
void labels_deinit(struct labels *labels);

/* An equal method always gives the same label. */
int labels_add(struct labels *labels, const struct trace_method *method, uint32_t *label);
/*
 * The same for a wait that names the thread which ended it. Each new thread makes a new label, so
 * to bound them, the more there are, the longer a wait must be to add one. Returns false, and
 * counts the wait, if it is too short.
 */
int labels_add_waker(struct labels *labels, const struct trace_method *method, uint64_t wait_ns,
		     uint32_t *label);
/* A place in a function's source, which no event uses. 0 if there is no file. */
int labels_add_position(struct labels *labels, const char *file, int line, uint32_t *label);
/* The system call of a wait's label, or NULL. `label` may be 0. */
const char *labels_system_call(const struct labels *labels, uint32_t label);
/* The same for why a goroutine was parked. */
const char *labels_park_reason(const struct labels *labels, uint32_t label);
/* What a function or label stands for. Its strings may point into `name`. */
struct trace_method labels_method(const struct labels *labels, uint32_t function,
				  struct function_name *name);
