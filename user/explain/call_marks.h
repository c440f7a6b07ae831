/* Labels that say where a call's time went. Numbers are rounded, so that they repeat. */
#pragma once

#include "explain/labels.h"
#include "runtime/runtimes.h"

struct call_facts {
	uint32_t labels[2];
	size_t count;
};

int call_facts_find(struct labels *labels, uint64_t duration, const struct time_spent *before,
		    const struct time_spent *after, struct call_facts *facts);
/* The label of a wait's blocked part. `holder` is the thread that has the mutex that it wants, or
 * NULL. */
int blocked_label_find(struct labels *labels, const struct stack_sample *sample,
		       const struct runtime *runtime, const struct track *holder, bool is_idle,
		       uint32_t *label);
