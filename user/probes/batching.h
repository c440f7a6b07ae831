/* Gives a process its probes a batch at a time, muting those that prove hot meanwhile. */
#pragma once

#include "probes/governor_loop.h"
#include "trace/warnings.h"

struct attach_limits {
	bool is_before_start; /* so the new probes are not to go live yet */
	bool is_running;
	int cancel_fd;	   /* attaching gives up, with -ECANCELED, once this is readable */
	uint64_t deadline; /* and with -ETIME at this time, unless it has little to do */
};

struct attach_counts {
	size_t attached; /* chosen functions that got probes */
	size_t covered;	 /* chosen functions that have them now, or are muted */
};

struct attach_job {
	struct probe_set *set;
	struct governor_loop *loop;
	struct traced_process *process;
	const struct attach_limits *limits;
	struct warnings *warnings;
};

/* Places the wanted functions that the process lacks, and checks the result. It may take `*view`.
 */
int attach_gradually(const struct attach_job *job, struct image **view,
		     struct attach_counts *counts);
