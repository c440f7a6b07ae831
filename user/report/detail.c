/* One function: its callers, its callees and a histogram of its calls. */
#include <inttypes.h>

#include "base/units.h"
#include "report/figures.h"
#include "report/report.h"
#include "report/tree_text.h"

#define LONGEST_BAR 40

static void print_edge(FILE *out, const struct trace_catalog *catalog, const struct call_edge *edge,
		       uint32_t other)
{
	char total[40] = "";

	if (catalog->clock != CLOCK_IS_NONE && edge->recursive_calls < edge->calls)
		snprintf(total, sizeof(total), "%s%s",
			 trace_method_is_sampled(&catalog->methods.items[edge->callee]) ? "~"
			 : edge->is_inexact						? ">= "
											: "",
			 TIME_TEXT(edge->total_ns));
	fprintf(out, "  %9" PRIu64 "  %11s  ", edge->calls, total);
	if (other == NO_METHOD)
		fputs("(none in the trace)", out);
	else
		method_print(out, &catalog->methods.items[other]);
	if (edge->recursive_calls)
		fprintf(out, "  (%" PRIu64 " recursive, timed in the outer call)",
			edge->recursive_calls);
	fputc('\n', out);
}

static void print_edges(FILE *out, const struct analysis *analysis, uint32_t method,
			bool of_callers, size_t most)
{
	size_t count = 0;

	vec_for_each(edge, &analysis->edges) {
		if ((of_callers ? edge->callee : edge->caller) != method || count++ >= most)
			continue;
		if (count == 1)
			fprintf(out, "\n%s\n  %9s  %11s  function\n",
				of_callers ? "Callers" : "Callees", "calls",
				analysis->catalog->clock == CLOCK_IS_NONE ? "" : "total");
		print_edge(out, analysis->catalog, edge, of_callers ? edge->caller : edge->callee);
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
		fprintf(out, "  %9s  %9" PRIu64 "%s%.*s\n", TIME_TEXT(octave_start(i)), octaves[i],
			octaves[i] ? "  " : "",
			(int)((octaves[i] * LONGEST_BAR + tallest - 1) / MAX(tallest, 1)),
			"########################################");
}

static void print_function(FILE *out, const struct analysis *analysis,
			   const struct function_totals *totals, size_t most)
{
	const struct trace_method *method = &analysis->catalog->methods.items[totals->method];
	struct figures figures = figures_of(analysis->catalog, totals);

	method_print(out, method);
	for (size_t i = 0; i < figure_count(analysis->catalog->clock); i++)
		fprintf(out, "%s%s %s", i ? ", " : "\n  ", figure_title(i, method),
			figures.text[i]);
	if (analysis->catalog->clock == CLOCK_IS_CPU)
		fputs(", all in CPU time", out);
	if (totals->inexact_calls)
		fprintf(out, "\n  %" PRIu64 " of the calls count only as far as they were seen",
			totals->inexact_calls);
	fputc('\n', out);
	print_edges(out, analysis, totals->method, true, most);
	print_edges(out, analysis, totals->method, false, most);
	if (analysis->catalog->clock != CLOCK_IS_NONE)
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
	return 0;
}
