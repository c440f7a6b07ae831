/* One function: its callers, its callees and a histogram of its calls. */
#include <inttypes.h>

#include "base/error.h"
#include "base/units.h"
#include "report/report.h"
#include "report/tree_text.h"

#define LONGEST_BAR 40

static void print_edges(FILE *out, const struct analysis *analysis, uint32_t method,
			bool of_callers, size_t most)
{
	size_t count = 0;

	vec_for_each(edge, &analysis->edges) {
		uint32_t other = of_callers ? edge->caller : edge->callee;

		if ((of_callers ? edge->callee : edge->caller) != method || count++ >= most)
			continue;
		if (count == 1)
			fprintf(out, "\n%s\n  %9s  %9s  function\n",
				of_callers ? "Callers" : "Callees", "calls", "total");
		fprintf(out, "  %9" PRIu64 "  %9s  ", edge->calls,
			analysis->catalog->clock == CLOCK_IS_NONE ? "" : TIME_TEXT(edge->total_ns));
		if (other == NO_METHOD)
			fputs("(none in the trace)", out);
		else
			method_print(out, &analysis->catalog->methods.items[other]);
		fputc('\n', out);
	}
	if (count > most)
		fprintf(out, "  ... %zu more, which --top lists\n", count - most);
}

static void print_histogram(FILE *out, const struct function_totals *totals)
{
	uint64_t octaves[OCTAVES] = { 0 }, tallest = 0;
	size_t first = OCTAVES, end = 0;

	durations_by_octave(&totals->durations, octaves);
	for (size_t i = 0; i < OCTAVES; i++) {
		first = octaves[i] ? MIN(first, i) : first;
		end = octaves[i] ? i + 1 : end;
		tallest = MAX(tallest, octaves[i]);
	}
	fprintf(out, "\nDurations\n  %9s  %9s\n", "from", "calls");
	for (size_t i = first; i < end; i++)
		fprintf(out, "  %9s  %9" PRIu64 "  %.*s\n", TIME_TEXT(octave_start(i)), octaves[i],
			(int)((octaves[i] * LONGEST_BAR + tallest - 1) / MAX(tallest, 1)),
			"########################################");
}

static void print_function(FILE *out, const struct analysis *analysis,
			   const struct function_totals *totals, size_t most)
{
	bool has_times = analysis->catalog->clock != CLOCK_IS_NONE;

	method_print(out, &analysis->catalog->methods.items[totals->method]);
	fprintf(out, "\n  calls %" PRIu64, totals->calls);
	if (has_times)
		fprintf(out, ", total %s, self %s, median %s, p99 %s, longest %s",
			TIME_TEXT(totals->total_ns), TIME_TEXT(totals->self_ns),
			TIME_TEXT(totals->median_ns), TIME_TEXT(totals->p99_ns),
			TIME_TEXT(totals->max_ns));
	if (totals->inexact_calls)
		fprintf(out, "\n  %" PRIu64 " of the calls count only as far as they were seen",
			totals->inexact_calls);
	fputc('\n', out);
	print_edges(out, analysis, totals->method, true, most);
	print_edges(out, analysis, totals->method, false, most);
	if (has_times)
		print_histogram(out, totals);
}

int report_detail(FILE *out, const struct analysis *analysis, size_t most)
{
	size_t count = 0;

	vec_for_each(totals, &analysis->functions) {
		if (totals->detail != DETAIL_WANTED || count++ >= most)
			continue;
		fputs(count > 1 ? "\n\n" : "", out);
		print_function(out, analysis, totals, most);
	}
	if (count > most)
		fprintf(out, "\n... and %zu more functions that match\n", count - most);
	return count ? 0
		     : fail(ENOENT,
			    "no call of '%s' is in the trace; 'tracer report --json' lists the "
			    "functions",
			    analysis->detail);
}
