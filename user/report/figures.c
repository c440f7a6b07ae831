#include "report/figures.h"

#include <inttypes.h>

#include "base/units.h"

size_t figure_count(enum trace_clock clock)
{
	return clock == CLOCK_IS_NONE	? FIGURE_TOTAL
	       : clock == CLOCK_IS_DUAL ? FIGURES
					: FIGURE_CPU;
}

const char *figure_title(enum figure figure, const struct trace_method *method)
{
	static const char *const titles[FIGURES] = { "calls", "total",	 "self",     "median",
						     "p99",   "longest", "CPU total" };

	return figure == FIGURE_CALLS && trace_method_is_sampled(method) ? "stretches"
									 : titles[figure];
}

struct figures figures_of(const struct trace_catalog *catalog, const struct function_totals *totals)
{
	const uint64_t times[FIGURES] = { [FIGURE_TOTAL] = totals->total_ns,
					  totals->self_ns,
					  totals->median_ns,
					  totals->p99_ns,
					  totals->max_ns,
					  totals->cpu_ns };
	bool is_sampled = trace_method_is_sampled(&catalog->methods.items[totals->method]);
	struct figures figures;

	snprintf(figures.text[FIGURE_CALLS], sizeof(figures.text[0]), "%" PRIu64, totals->calls);
	for (enum figure i = FIGURE_TOTAL; i < FIGURES; i++) {
		bool is_quantile = i == FIGURE_MEDIAN || i == FIGURE_P99;
		bool is_rounded = is_quantile && totals->durations.is_binned;
		bool is_bound = totals->inexact_calls &&
				(!is_quantile || totals->shortest_inexact_ns <= times[i]);

		snprintf(figures.text[i], sizeof(figures.text[i]), "%s%s%s",
			 is_bound && !is_sampled ? ">= " : "", is_sampled || is_rounded ? "~" : "",
			 TIME_TEXT(times[i]));
	}
	return figures;
}
