/* An incident is one way of being slow: the occurrences with one function, callers and cause. */
#pragma once

#include "base/idmap.h"
#include "trace/catalog.h"

#define MAX_OCCURRENCES 100

/* One piece of slow work, as it was found. The names are escaped. */
struct slow_work {
	struct occurrence occurrence;
	enum cause cause;
	const char *system_call;       /* in which it was blocked, or NULL */
	VEC(struct method_text) stack; /* outermost first; empty if none was seen */
	size_t function;	       /* the program's own frame that holds most of the time */
	const char *request, *client, *trace_parent; /* or NULL */
	uint32_t probed_function; /* the recording's number for the one that was measured, plus one
				   */
	bool serves_request;
	bool is_collection; /* of garbage, for most of its time */
};

struct incident {
	enum cause cause;
	uint64_t count, total_ns;
	bool is_partial; /* some occurrences were not kept, and may lie in the chosen range too */
	/* Of the worst occurrence. */
	char *system_call;
	VEC(struct trace_method) stack;
	size_t function;
	uint32_t probed_function; /* these two are as in struct slow_work, and not in a file */
	bool serves_request;
	VEC(struct trace_method) facts;
	VEC(struct occurrence) occurrences; /* the worst first */
	uint64_t key;
};

struct incidents {
	VEC(struct incident) list;
	struct idmap by_key;
	uint64_t left_out; /* occurrences of the mildest incidents, when there are too many */
};

void incidents_deinit(struct incidents *incidents);
/* If the work is its incident's worst so far, `*led` is that incident, which then needs its facts.
 */
int incidents_add(struct incidents *incidents, const struct slow_work *work, struct incident **led);
/* For the thread's occurrences that lie mostly in this time, unless they have a callee's. */
int incidents_add_arguments(struct incidents *incidents, uint32_t tid, uint64_t start, uint64_t end,
			    const char *arguments);
/* What incidents_add() groups by. It stays the same when the incident is written and read. */
uint64_t incident_identity(const struct incident *incident);
/* Adds the occurrences of another with that identity. Returns how many were new. */
int incident_merge(struct incident *incident, const struct incident *more);
/* Takes back the occurrence that began then on that thread. Returns whether there was one. */
bool incident_withdraw(struct incident *incident, const struct occurrence *occurrence);
/* Adds to all its times of day. */
void incident_shift(struct incident *incident, uint64_t ns);
void incident_deinit(struct incident *incident);
/* Whether most of its time went on collecting garbage. */
bool incident_is_collection(const struct incident *incident);
/* Keeps the worst ones, with the worst first. */
int incidents_trim(struct incidents *incidents);

/* A trace holds them as notes. Times in those count from `start`. */
int incidents_write_notes(const struct incidents *incidents, uint64_t start,
			  int (*add_note)(void *context, const struct trace_method *note),
			  void *context);
int incidents_read_notes(const struct trace_catalog *catalog, struct incidents *incidents);
/* Keeps the occurrences that `is_chosen` accepts, and counts those alone. */
void incidents_choose(struct incidents *incidents,
		      bool (*is_chosen)(const void *context, const struct incident *incident,
					const struct occurrence *occurrence),
		      const void *context);

/* The text is copied. */
int incident_add_fact(struct incident *incident, struct incident_fact fact);
void incident_drop_facts(struct incident *incident, enum fact_kind kind);
/* The first of that kind, or NULL. */
const struct incident_fact *incident_fact(const struct incident *incident, enum fact_kind kind);
/* `kind` is one of the FACT_*SOURCE. NULL if nothing is known of that frame. */
const struct incident_fact *incident_source(const struct incident *incident, enum fact_kind kind,
					    size_t depth);
/* The text of the first, or NULL. */
const char *incident_text(const struct incident *incident, enum fact_kind kind);
const char *occurrence_text(const struct incident *incident, const struct occurrence *occurrence,
			    enum fact_kind kind);

static inline uint64_t incident_max_ns(const struct incident *incident)
{
	return incident->occurrences.count ? incident->occurrences.items[0].duration : 0;
}

/* NULL if no stack was seen. */
static inline const struct trace_method *incident_function(const struct incident *incident)
{
	return incident->function < incident->stack.count
		       ? &incident->stack.items[incident->function]
		       : NULL;
}
