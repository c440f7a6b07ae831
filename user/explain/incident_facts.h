/* Gives an incident the facts of its worst occurrence: what it waited on, and whose fault that was.
 */
#pragma once

#include "explain/occurrences.h"

struct evidence {
	const struct weighted_times *inside;
	uint64_t duration, by_cause[CAUSES];
	enum cause cause;
	uint32_t stack; /* the tree still has the weights that chose it */
	const char *thread_name;
};

int incident_facts_add(struct occurrence_rules *rules, const struct evidence *evidence,
		       struct incident *incident);
