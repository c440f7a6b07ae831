/* Traces in memory, for tests. */
#pragma once

#include <criterion/criterion.h>

#include "trace/catalog.h"
#include "trace/events.h"

struct held_event {
	uint32_t thread;
	struct trace_event event;
};

struct held_trace {
	struct trace_catalog catalog;
	VEC(struct held_event) events;
};

static inline int hold_events(void *context, uint32_t thread, const struct trace_event *events,
			      size_t count)
{
	struct held_trace *trace = context;

	for (size_t i = 0; i < count; i++)
		TRY(vec_push(&trace->events, (struct held_event){ thread, events[i] }));
	return 0;
}

static inline void held_trace_deinit(struct held_trace *trace)
{
	trace_catalog_deinit(&trace->catalog);
	vec_free(&trace->events);
}

static inline void add_method(struct trace_catalog *catalog, const char *class_name,
			      const char *name)
{
	struct trace_method function = { .text = { class_name, name, "()", "a.c", 7 } };

	cr_assert_eq(trace_catalog_add_method(catalog, &function), 0);
}
