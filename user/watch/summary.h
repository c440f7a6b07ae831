/* Every incident that the watches of one directory have seen. Its times are Unix times. */
#pragma once

#include <stdio.h>

#include "trace/incidents.h"

#define SUMMARY_FILE "summary.trace"

struct summary_entry {
	struct incident incident; /* its key is its id */
	uint64_t seen_at, printed_at;
};

struct summary {
	VEC(struct summary_entry) entries;
	uint64_t start;
	uint64_t left_out; /* occurrences of the incidents that gave way */
	uint64_t traces_dropped;
	bool is_private; /* it may hold requests */
};

void summary_deinit(struct summary *summary);
uint32_t incident_id(const struct incident *incident);

/* `*entry` lasts until the next call. Returns how many occurrences were new. */
int summary_add(struct summary *summary, const struct incident *incident,
		struct summary_entry **entry);
/* Takes back a stall, whose length is now better known. */
void summary_withdraw(struct summary *summary, uint32_t id, const struct occurrence *stall);

/* It is stored as a trace with no events. `catalog` starts with the keys that describe the watch.
 */
int summary_write(const struct summary *summary, struct trace_catalog *catalog, FILE *out);
int summary_read(struct summary *summary, FILE *in, const char *name);
