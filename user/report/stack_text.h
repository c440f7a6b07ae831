/* A stack on one line, with what says least left out. */
#pragma once

#include "report/line_writer.h"
#include "trace/incidents.h"

#define MAX_STACK_NAMES 256

struct stack_names {
	const char *items[MAX_STACK_NAMES]; /* outermost first */
	size_t count;
	size_t function; /* which is always shown */
};

void stack_names_of_incident(const struct incident *incident, struct stack_names *names);
void stack_names_of_facts(const struct incident *incident, enum fact_kind kind,
			  struct stack_names *names);

/* A function without a name is called after the program, and not after its file. */
void function_name_add(struct line_writer *out, const struct trace_catalog *catalog,
		       const char *name);
/* Fills about `width` columns, with the inner frames first. */
void stack_add(struct line_writer *out, const struct trace_catalog *catalog,
	       const struct stack_names *names, size_t width);
