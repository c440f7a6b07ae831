/* Gives an incident the facts of its worst occurrence: what it waited on, and whose fault that was.
 */
#pragma once

#include "explain/occurrences.h"

struct evidence {
	const struct weighted_times *inside;
	uint64_t duration, by_cause[CAUSES];
	enum cause cause, telling; /* the second is that of the samples which give the stack */
	uint32_t stack;		   /* the tree still has the weights that chose it */
	size_t left_out_frames;	   /* at the start of a deep one */
	const char *thread_name;
	uint64_t goroutine;
};

static inline bool is_mostly(const struct evidence *evidence, const struct sampled_stacks *tree,
			     enum frame_trait trait)
{
	return 2 * weighted_with_trait(evidence->inside, tree, trait) >
	       weighted_total(evidence->inside, ANY_CAUSE);
}

int incident_facts_add(struct occurrence_rules *rules, const struct evidence *evidence,
		       struct incident *incident);
