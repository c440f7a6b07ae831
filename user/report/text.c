#include "report/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "report/trees.h"
#include "trace/vocabulary.h"

#define MOST_CALLERS 12
#define DEEPEST_INDENT 24
#define MOST_FUNCTIONS 10
#define TIME_COLUMNS "  %12s  %11s  "

static int indent(size_t level)
{
	return 2 * (int)MIN(level, DEEPEST_INDENT);
}

static void print_function(FILE *out, const struct method_line *text)
{
	fputs(text->name, out);
	if (strcmp(text->signature, "()") != 0)
		fputs(text->signature, out);
	fprintf(out, "  [%s]", text->class_name);
}

static void print_row(FILE *out, const struct trace_catalog *catalog, const struct call *call,
		      size_t level)
{
	char start[32], duration[40];

	snprintf(start, sizeof(start), "%" PRIu64 ".%06" PRIu64 " s", call->start / SECOND,
		 call->start % SECOND / MICROSECOND);
	snprintf(duration, sizeof(duration), "%s%s", call->flags & CALL_INEXACT ? ">= " : "",
		 TIME_TEXT(call->duration));
	fprintf(out, TIME_COLUMNS "%*s", start, duration, indent(level), "");
	print_function(out, &catalog->methods.items[call->method].text);
	fprintf(out, "%s%s%s%s\n", call->flags & CALL_BEGAN_EARLIER ? "  (began earlier)" : "",
		call->flags & CALL_END_UNKNOWN ? "  (end unknown)" : "",
		call->flags & CALL_UNWOUND ? "  (did not return)" : "",
		call->flags & CALL_STILL_RUNNING ? "  (running at the end)" : "");
}

/* Prints the row at `index` with all that is inside it, and returns the next row's index. */
static size_t print_subtree(FILE *out, const struct trace_catalog *catalog,
			    const struct call_tree *tree, size_t index, size_t level)
{
	const struct tree_row *row = &tree->rows.items[index++];
	size_t first_callee = index;

	print_row(out, catalog, row->call, level);
	while (index < tree->rows.count && tree->rows.items[index].call->depth > row->call->depth)
		index = print_subtree(out, catalog, tree, index, level + 1);
	if (row->hidden_callees)
		fprintf(out, TIME_COLUMNS "%*s... %" PRIu64 " %scall%s\n", "",
			TIME_TEXT(row->hidden_ns), indent(level + 1), "", row->hidden_callees,
			index > first_callee ? "more " : "", plural(row->hidden_callees));
	return index;
}

static void print_tree(FILE *out, const struct trace_catalog *catalog, const struct call_tree *tree)
{
	const struct trace_thread *thread = &catalog->threads.items[tree->subject->thread];
	size_t first =
		tree->subject->depth > MOST_CALLERS ? tree->subject->depth - MOST_CALLERS : 0;

	fprintf(out, "thread %s (%" PRIu32 ")", thread->name, thread->id);
	if (trace_catalog_number(catalog, KEY_PROCESSES) > 1)
		fprintf(out, " of process %" PRIu32,
			trace_catalog_pid(catalog, tree->subject->thread));
	fputc('\n', out);
	if (first)
		fprintf(out, TIME_COLUMNS "... %zu outer call%s\n", "", "", first, plural(first));
	print_subtree(out, catalog, tree, first, first > 0);
}

static void print_finished(FILE *out, const struct trace_catalog *catalog,
			   const struct call_trees *trees)
{
	uint64_t threshold = trace_catalog_number(catalog, KEY_THRESHOLD);

	if (trees->finished.count) {
		fprintf(out, "Slowest calls\n" TIME_COLUMNS "function\n", "start", "duration");
		vec_for_each(tree, &trees->finished)
			print_tree(out, catalog, tree);
	} else if (threshold) {
		fprintf(out,
			"No traced call finished that took %s or more. Record for longer, or lower "
			"--threshold.\n",
			TIME_TEXT(threshold));
	} else {
		fprintf(out, "No traced call finished.\n");
	}
}

static void print_running(FILE *out, const struct trace_catalog *catalog,
			  const struct call_trees *trees)
{
	if (trees->running.count)
		fprintf(out, "\nStill running at the end\n");
	vec_for_each(tree, &trees->running)
		print_tree(out, catalog, tree);
	if (trees->more_running)
		fprintf(out, "... and %zu more thread%s\n", trees->more_running,
			plural(trees->more_running));
}

static void print_totals(FILE *out, const struct analysis *analysis)
{
	size_t shown = MIN(analysis->functions.count, MOST_FUNCTIONS);

	if (shown)
		fprintf(out, "\nRecorded calls by function\n  %9s  %11s  %9s  %11s  function\n",
			"calls", "total", "self", "longest");
	for (const struct function_totals *totals = analysis->functions.items; shown--; totals++) {
		const char *at_least = totals->inexact_calls ? ">= " : "";
		char total[40], longest[40];

		snprintf(total, sizeof(total), "%s%s", at_least, TIME_TEXT(totals->total_ns));
		snprintf(longest, sizeof(longest), "%s%s", at_least, TIME_TEXT(totals->max_ns));
		fprintf(out, "  %9" PRIu64 "  %11s  %9s  %11s  ", totals->calls, total,
			TIME_TEXT(totals->self_ns), longest);
		print_function(out, &analysis->catalog->methods.items[totals->method].text);
		fputc('\n', out);
	}
	if (analysis->functions.count > MOST_FUNCTIONS)
		fprintf(out, "  ... %zu more, which 'tracer report --json' lists\n",
			analysis->functions.count - MOST_FUNCTIONS);
}

int report_text(FILE *out, const struct analysis *analysis, size_t most_trees)
{
	CLEANUP(call_trees_deinit) struct call_trees trees;

	TRY(call_trees_init(&trees, analysis, most_trees));
	print_finished(out, analysis->catalog, &trees);
	print_running(out, analysis->catalog, &trees);
	print_totals(out, analysis);
	fputc('\n', out);
	if (analysis->catalog->truncated)
		fprintf(out,
			"The file is cut off. This is what its %" PRIu64 " whole events say.\n",
			analysis->builder.events);
	else
		report_account(out, analysis->catalog, analysis->builder.events);
	return 0;
}
