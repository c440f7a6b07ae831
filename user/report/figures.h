/* A function's figures as text, each marked if it is a lower bound or an estimate. */
#pragma once

#include "analysis/analysis.h"

enum figure {
	FIGURE_CALLS,
	FIGURE_TOTAL,
	FIGURE_SELF,
	FIGURE_MEDIAN,
	FIGURE_P99,
	FIGURE_LONGEST,
	FIGURE_CPU,
	FIGURES
};

struct figures {
	char text[FIGURES][40];
};

/* How many of them, from the first, a trace with this clock has. */
size_t figure_count(enum trace_clock clock);
const char *figure_title(enum figure figure, const struct trace_method *method);
struct figures figures_of(const struct trace_catalog *catalog,
			  const struct function_totals *totals);
