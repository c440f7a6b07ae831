/*
 * The page's flame graph: calls added up by stack. It is made of calls and not of events, so that
 * it agrees with the report and knows which totals are lower bounds.
 */
#pragma once

#include "base/json_writer.h"
#include "trace/calls.h"

struct flame_stack {
	uint32_t parent; /* which comes first; see page_flame_write() */
	uint32_t method;
	uint64_t calls, inexact_calls, total_ns, self_ns;
};

struct flame_step {
	uint64_t serial; /* of an open call */
	uint32_t stack;
};

struct flame_path {
	VEC(struct flame_step) steps;
};

/* A zeroed one with a builder is ready. */
struct page_flame {
	const struct call_builder *builder;
	bool is_by_thread;
	VEC(struct flame_stack) stacks;
	VEC(uint32_t) slots; /* a hash table of stack numbers; an idmap would triple the time */
	VEC(struct flame_path) paths; /* by thread */
	uint64_t calls;
};

void page_flame_deinit(struct page_flame *flame);
/* Takes each call from the builder. */
int page_flame_add(struct page_flame *flame, const struct call *call);
/*
 * `stacks` has each one's number, parent, method, calls, inexact calls, total and self time. Those
 * without a parent are roots, whose method is a thread. Of very many stacks only the largest are
 * written, and `omitted` counts the calls in the rest.
 */
int page_flame_write(const struct page_flame *flame, struct json_writer *json, const char *key);
