/* Follows a wait to the thread that ended it, and on through that thread's own waits. */
#pragma once

#include "explain/activity.h"

struct culprit_search {
	const struct activities *activities;
	struct sampled_stacks *stacks, *lines;
	const struct other_thread *waiter;
	uint64_t now;	    /* for a wait that is not over */
	uint64_t tolerance; /* between a release and the wake-up that it stands for */
};

/* Fills in the culprit of a blocked time. Call it as the wait ends, while the history is fresh. */
int culprit_find(const struct culprit_search *search, struct sampled_time *wait);
