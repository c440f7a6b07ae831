/* A stack on one line, with what says least left out. */
#pragma once

#include "report/line_writer.h"
#include "trace/incidents.h"

#define MAX_STACK_NAMES 256

struct stack_names {
	const char *items[MAX_STACK_NAMES];		      /* outermost first */
	const struct incident_fact *sources[MAX_STACK_NAMES]; /* or NULL */
	size_t count;
	size_t function; /* which is always shown */
	bool shows_line; /* of that function */
};

void stack_names_of_incident(const struct incident *incident, struct stack_names *names);
void stack_names_of_facts(const struct incident *incident, enum fact_kind kind,
			  struct stack_names *names);

/* A function without a name is called after the program, and not after its file. */
void function_name_add(struct line_writer *out, const struct trace_catalog *catalog,
		       const char *name);
/* " (inlined, cart.cc:12)", or as much of that as is known. `source` may be NULL. */
void source_add(struct line_writer *out, const struct incident_fact *source, bool with_line);
/* Fills about `width` columns, with the inner frames first. */
void stack_add(struct line_writer *out, const struct trace_catalog *catalog,
	       const struct stack_names *names, size_t width);
