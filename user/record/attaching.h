/* Gives a process its probes a batch at a time, muting those that prove hot meanwhile. */
#pragma once

#include "record/throttle.h"

struct attach_limits {
	bool is_before_start; /* so the new probes are not to go live yet */
	bool is_running;
	int cancel_fd; /* attaching gives up, with -ECANCELED, once this is readable */
};

/* Attaches the functions that the process lacks, and says how many chosen ones there were. */
int attach_gradually(struct throttle *throttle, const struct plan *plan, const struct image *image,
		     const struct attach_limits *limits, size_t *attached);
