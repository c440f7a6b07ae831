/* One function: its callers, its callees and a histogram of its calls. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/units.h"
#include "report/figures.h"
#include "report/report.h"
#include "report/tree_text.h"

#define LONGEST_BAR 40

static void print_edge(struct line_writer *out, const struct trace_catalog *catalog,
		       const struct call_edge *edge, uint32_t other)
{
	bool is_sampled = trace_method_is_sampled(&catalog->methods.items[edge->callee]);
	const char *bound = edge->is_inexact ? ">= " : "";
	char total[40] = "";

	if (catalog->clock != CLOCK_IS_NONE && edge->recursive_calls < edge->calls) {
		snprintf(total, sizeof(total), "%s%s", is_sampled ? "~" : bound,
			 TIME_TEXT(edge->total_ns));
		line_set_style(out, is_sampled ? STYLE_INFERRED : STYLE_PLAIN);
	}
	line_add(out, "  %9" PRIu64 "  %11s  ", edge->calls, total);
	row_begin_name(out, 0);
	if (other == NO_METHOD)
		line_add(out, "(none in the trace)");
	else
		method_print(out, &catalog->methods.items[other]);
	row_begin_notes(out);
	if (edge->recursive_calls)
		line_add(out, "  (%" PRIu64 " recursive, timed in the outer call)",
			 edge->recursive_calls);
	line_end(out);
}

static void print_edges(struct line_writer *out, const struct analysis *analysis, uint32_t method,
			bool of_callers, size_t most)
{
	size_t count = 0;

	vec_for_each(edge, &analysis->edges) {
		if ((of_callers ? edge->callee : edge->caller) != method || count++ >= most)
			continue;
		if (count == 1) {
			line_print_blank(out);
			line_print_heading(out, of_callers ? "Callers" : "Callees");
			line_print(out, "  %9s  %11s  function", "calls",
				   analysis->catalog->clock == CLOCK_IS_NONE ? "" : "total");
		}
		print_edge(out, analysis->catalog, edge, of_callers ? edge->caller : edge->callee);
	}
	if (count > most)
		line_print(out, "  ... %zu more, which --top lists", count - most);
}

static void print_histogram(struct line_writer *out, const struct function_totals *totals)
{
	uint64_t octaves[OCTAVES] = { 0 }, tallest = 0;
	size_t first = OCTAVES, end = 0;

	durations_by_octave(&totals->durations, octaves);
	for (size_t i = 0; i < OCTAVES; i++) {
		first = octaves[i] ? MIN(first, i) : first;
		end = octaves[i] ? i + 1 : end;
		tallest = MAX(tallest, octaves[i]);
	}
	line_print_blank(out);
	line_print_heading(out, "Durations");
	line_print(out, "  %9s  %9s", "from", "calls");
	for (size_t i = first; i < end; i++) {
		int bar = (int)((octaves[i] * LONGEST_BAR + tallest - 1) / MAX(tallest, 1));

		line_add(out, "  %9s  %9" PRIu64, TIME_TEXT(octave_start(i)), octaves[i]);
		if (octaves[i]) {
			line_add(out, "  ");
			row_begin_name(out, 0);
			line_add(out, "%.*s", bar, "########################################");
		}
		line_end(out);
	}
}

static void print_function(struct line_writer *out, const struct analysis *analysis,
			   const struct function_totals *totals, size_t most)
{
	const struct trace_method *method = &analysis->catalog->methods.items[totals->method];
	struct figures figures = figures_of(analysis->catalog, totals);

	line_set_style(out, STYLE_HEADING);
	method_print(out, method);
	line_end(out);
	for (size_t i = 0; i < figure_count(analysis->catalog->clock); i++)
		line_add(out, "%s%s %s", i ? ", " : "  ", figure_title(i, method), figures.text[i]);
	if (analysis->catalog->clock == CLOCK_IS_CPU)
		line_add(out, ", all in CPU time");
	line_end(out);
	if (totals->inexact_calls)
		line_print(out, "  %" PRIu64 " of the calls count only as far as they were seen",
			   totals->inexact_calls);
	print_edges(out, analysis, totals->method, true, most);
	print_edges(out, analysis, totals->method, false, most);
	if (analysis->catalog->clock != CLOCK_IS_NONE)
		print_histogram(out, totals);
}

int report_detail(FILE *stream, const struct analysis *analysis, size_t most)
{
	CLEANUP(line_writer_deinit) struct line_writer writer = { 0 };
	size_t count = 0;

	TRY(line_writer_init(&writer, stream));
	vec_for_each(totals, &analysis->functions) {
		if (totals->detail != DETAIL_WANTED || count++ >= most)
			continue;
		if (count > 1) {
			line_print_blank(&writer);
			line_print_blank(&writer);
		}
		print_function(&writer, analysis, totals, most);
	}
	if (count > most) {
		line_print_blank(&writer);
		line_set_style(&writer, STYLE_HEADING);
		line_print(&writer, "... and %zu more functions that match", count - most);
	}
	return line_writer_finish(&writer);
}
