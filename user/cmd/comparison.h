/* Two traces, and what changed from the first to the second. */
#pragma once

#include "analysis/difference.h"
#include "cmd/trace_input.h"

/* A zeroed one is ready. */
struct comparison {
	struct own_times before, after;
	struct difference difference;
};

/* Opens and reads both, with the two paths in `operands`. The inputs must outlast the result. */
int comparison_read(struct comparison *comparison, struct trace_input *before,
		    struct trace_input *after, const struct operands *operands);
void comparison_deinit(struct comparison *comparison);
