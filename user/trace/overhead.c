#include "trace/overhead.h"

#include <stdio.h>

/* With no budget, an overhead above this gets a warning. */
#define HEAVY_SHARE 0.10

bool overhead_warning(const struct overhead *overhead, char *out, size_t size)
{
	double percent = 100 * overhead->share, budget = 100 * overhead->budget;
	const char *costliest = overhead->costliest ?: "GLOB";

	if (overhead->share <= (overhead->budget > 0 ? overhead->budget : HEAVY_SHARE))
		return false;
	if (overhead->is_mostly_sampling)
		snprintf(out, size,
			 "tracing took about %.1f%% of a busy thread's time, mostly in samples and "
			 "in "
			 "hooks that cannot be muted; a sparse profile, as with --sample=10ms, "
			 "costs less",
			 percent);
	else if (overhead->budget <= 0)
		snprintf(out, size,
			 "probes took about %.1f%% of a busy thread's time; limit that with "
			 "--max-overhead 5, "
			 "or trace less with -f or -x '%s'",
			 percent, costliest);
	else if (overhead->any_kept)
		snprintf(out, size,
			 "probes took about %.1f%% of a busy thread's time, over the budget of "
			 "%g%%; "
			 "name less with --keep, or leave out the costliest with -x '%s'",
			 percent, budget, costliest);
	else
		snprintf(out, size,
			 "probes took about %.1f%% of a busy thread's time, over the budget of "
			 "%g%%, "
			 "while hot functions were being found; leave them out from the start with "
			 "-f or -x '%s'",
			 percent, budget, costliest);
	return true;
}
