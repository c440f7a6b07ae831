/* Prints slow calls' trees while a recording goes on. */
#pragma once

#include <stdio.h>

#include "analysis/analysis.h"

struct live {
	struct call_builder builder;
	uint64_t threshold_ns;
	bool only_samples;
	VEC(struct call) ended; /* the latest, in order: slow calls, and what explains them */
	size_t reported;	/* how many of those have been printed */
	uint64_t not_shown;
};

void live_init(struct live *live, const struct trace_catalog *catalog, uint64_t threshold_ns,
	       bool only_samples);
void live_deinit(struct live *live);
struct trace_sink live_sink(struct live *live);
/* Prints the slow calls that have ended since the last time. A call that ended inside another of
 * them is in that one's tree. */
int live_print(struct live *live, FILE *out);
