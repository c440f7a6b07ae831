#include "trace/perfetto.h"

#include <inttypes.h>
#include <stdio.h>

/* Its SliceTracker::kMaxDepth. */
#define PERFETTO_MAX_DEPTH 512

bool perfetto_depth_warning(uint64_t max_depth, char warning[PERFETTO_WARNING_SIZE])
{
	snprintf(warning, PERFETTO_WARNING_SIZE,
		 "calls nest %" PRIu64 " levels deep, and Perfetto shows a thread wrongly beyond "
		 "%d; use 'tracer view', or leave out the recursion with -x",
		 max_depth, PERFETTO_MAX_DEPTH);
	return max_depth > PERFETTO_MAX_DEPTH;
}
