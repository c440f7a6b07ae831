/* The sections of the text report that show calls: trees, and totals by function. */
#include <inttypes.h>
#include <string.h>

#include "analysis/reason.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "report/figures.h"
#include "report/report.h"
#include "report/tree_text.h"
#include "trace/vocabulary.h"

/* On the first screen. */
#define TREE_LINES 12
#define SMALLEST_TREE 5
/* The lines of a table that are not its rows. */
#define TABLE_FRAME 4

struct page {
	struct line_writer *out;
	const struct analysis *analysis;
	const struct call_trees *trees;
	size_t last_line; /* for trees */
	bool has_section, has_heading;
};

static void begin_section(struct page *page, const char *title)
{
	if (page->has_section)
		line_print_blank(page->out);
	line_print_heading(page->out, title);
	page->has_section = true;
}

static bool has_room(const struct page *page, size_t lines)
{
	return page->last_line == ALL_LINES ||
	       line_writer_count(page->out) + lines <= page->last_line;
}

static void print_tree(struct page *page, const struct call_tree *tree)
{
	size_t last = page->last_line == ALL_LINES
			      ? ALL_LINES
			      : MIN(line_writer_count(page->out) + TREE_LINES, page->last_line);

	tree_print(page->out, page->analysis, tree);
	if (last == ALL_LINES || line_writer_count(page->out) <= last)
		return;
	line_writer_keep(page->out, last - 1);
	line_print(page->out, "  ...");
}

static void print_trees(struct page *page, const char *title, const struct call_tree *trees,
			size_t count)
{
	if (!count || !has_room(page, SMALLEST_TREE + 3))
		return;
	begin_section(page, title);
	if (!page->has_heading)
		tree_print_heading(page->out, page->analysis->catalog);
	page->has_heading = true;
	for (size_t i = 0; i < count && has_room(page, SMALLEST_TREE); i++)
		print_tree(page, &trees[i]);
}

static bool has_no_probes(const struct trace_catalog *catalog)
{
	return trace_catalog_number(catalog, KEY_ONLY_SAMPLED) &&
	       !trace_catalog_number(catalog, KEY_TRACED);
}

static const char *advice_for_no_calls(const struct trace_catalog *catalog)
{
	if (report_count_notes(catalog, METHOD_MUTED))
		return " A muted function may have had one: --sample shows where the time goes, "
		       "and "
		       "--keep GLOB measures it.";
	if (report_has_unprobed_code(catalog))
		return " Some code had no probes, as the warnings below say.";
	return " Record for longer, or lower --threshold.";
}

static void print_finished(struct page *page)
{
	const struct trace_catalog *catalog = page->analysis->catalog;
	uint64_t threshold = trace_catalog_number(catalog, KEY_THRESHOLD);
	const struct tree_list *finished = &page->trees->finished;
	char nothing[256] = "No traced call finished.";

	if (threshold)
		snprintf(nothing, sizeof(nothing),
			 "No traced call finished that took %s or more.%s", TIME_TEXT(threshold),
			 page->analysis->incidents.list.count ? "" : advice_for_no_calls(catalog));
	if (!finished->list.count && !has_no_probes(catalog))
		begin_section(page, nothing);
	print_trees(page, "Slowest calls", finished->list.items, finished->list.count);
}

static void print_waits(struct page *page)
{
	print_trees(page, "Long waits in calls that were not measured",
		    page->trees->waits.list.items, page->trees->waits.list.count);
}

static void print_busy_runs(struct page *page)
{
	print_trees(page, "Longest runs of work, from samples; one run can hold many calls",
		    page->trees->busy.list.items, page->trees->busy.list.count);
}

/* A loop that never takes input is no incident, and may be the hang that the user is after. */
static void print_endless_work(struct page *page)
{
	const struct trace_catalog *catalog = page->analysis->catalog;

	if (trace_catalog_number(catalog, KEY_REQUESTS) &&
	    report_has_slow_work(&page->analysis->incidents))
		return;
	if (!report_has_slow_work(&page->analysis->incidents))
		print_busy_runs(page);
	vec_for_each(tree, &page->trees->running.list) {
		const struct tree_row *last = tree_last_running(tree);

		if (last && !(tree->subject->flags & CALL_HOLDS_IDLE) && !page->has_heading &&
		    reason_find(catalog, tree).cause != CAUSE_BLOCKED &&
		    trace_method_role(&catalog->methods.items[last->call->method]) != ROLE_WAIT)
			print_trees(page, "Still running at the end", tree, 1);
	}
}

static uint64_t longest_of(const struct tree_list *trees)
{
	return trees->list.count ? trees->list.items[0].subject->duration : 0;
}

/* What is likeliest to be the trouble comes first. */
static void print_all_trees(struct page *page)
{
	const struct call_trees *trees = page->trees;
	const struct call_tree *running = trees->running.list.items;
	bool waits_lead = (trees->first_wait_is_in_muted || !trees->finished.list.count) &&
			  longest_of(&trees->waits) > longest_of(&trees->finished);
	size_t locked = 0;

	while (locked < trees->running.list.count &&
	       trace_method_wants_mutex(
		       &page->analysis->catalog->methods
				.items[tree_last_running(&running[locked])->call->method]) &&
	       tree_last_running(&running[locked])->call->duration > longest_of(&trees->finished))
		locked++;
	print_trees(page, "Still waiting for a mutex at the end", running, locked);
	print_busy_runs(page);
	if (waits_lead)
		print_waits(page);
	print_finished(page);
	if (!waits_lead)
		print_waits(page);
	/* Most of these are idle threads. */
	if (page->last_line != ALL_LINES && trees->finished.list.count)
		return;
	print_trees(page, "Still running at the end", running + locked,
		    trees->running.list.count - locked);
	if (trees->more_running && has_room(page, 1))
		line_print(page->out, "... and %zu more thread%s", trees->more_running,
			   plural(trees->more_running));
}

/* Columns are as narrow as they can be, to leave a terminal room for the names. */
static void print_table(const struct page *page, const struct function_totals *rows, size_t count)
{
	const struct trace_catalog *catalog = page->analysis->catalog;
	const struct trace_method *first = &catalog->methods.items[rows->method];
	size_t columns = figure_count(catalog->clock), widths[FIGURES] = { 0 };

	for (size_t row = 0; row < count; row++) {
		struct figures figures = figures_of(catalog, &rows[row]);

		for (size_t i = 0; i < columns; i++)
			widths[i] = MAX(widths[i], MAX(strlen(figures.text[i]),
						       strlen(figure_title(i, first))));
	}
	for (size_t i = 0; i < columns; i++)
		line_add(page->out, "  %*s", (int)widths[i], figure_title(i, first));
	line_print(page->out, "  function");
	for (size_t row = 0; row < count; row++) {
		struct figures figures = figures_of(catalog, &rows[row]);

		for (size_t i = 0; i < columns; i++)
			line_add(page->out, "  %*s", (int)widths[i], figures.text[i]);
		line_add(page->out, "  ");
		if (trace_method_is_sampled(first) && catalog->clock != CLOCK_IS_NONE)
			line_set_style(page->out, STYLE_INFERRED);
		row_begin_name(page->out, 0);
		method_print(page->out, &catalog->methods.items[rows[row].method]);
		line_end(page->out);
	}
}

static int compare_self(const void *left, const void *right)
{
	const struct function_totals *a = left, *b = right;

	return COMPARE(b->self_ns, a->self_ns) ?: COMPARE(a->method, b->method);
}

static int print_totals(struct page *page, size_t most)
{
	const struct trace_catalog *catalog = page->analysis->catalog;
	bool only_samples = analysis_is_only_samples(page->analysis) || has_no_probes(catalog);
	AUTO_VEC VEC(struct function_totals) listed = { 0 };

	vec_for_each(totals, &page->analysis->functions)
		if (trace_method_role(&catalog->methods.items[totals->method]) ==
		    (only_samples ? ROLE_SAMPLED : ROLE_MEASURED))
			TRY(vec_push(&listed, *totals));
	if (!listed.count)
		return 0;
	if (only_samples && !page->analysis->sort_key_is_chosen)
		vec_sort(&listed, compare_self);
	if (only_samples)
		begin_section(page, "Sampled functions");
	else if (catalog->clock == CLOCK_IS_CPU)
		begin_section(page, "Recorded calls by function, in CPU time");
	else
		begin_section(page, "Recorded calls by function");
	print_table(page, listed.items, MIN(listed.count, most));
	if (listed.count > most)
		line_print(page->out, "  ... %zu more, which --top or 'tracer report --json' lists",
			   listed.count - most);
	return 0;
}

int report_calls(struct line_writer *out, const struct analysis *analysis, size_t max_trees,
		 size_t last_line)
{
	CLEANUP(call_trees_deinit) struct call_trees trees = { 0 };
	struct page page = { .out = out,
			     .analysis = analysis,
			     .trees = &trees,
			     .last_line = last_line,
			     .has_section = line_writer_count(out) };

	TRY(call_trees_init(&trees, analysis, (struct tree_limits){ .trees = max_trees }));
	if (last_line != ALL_LINES && trace_catalog_text(analysis->catalog, KEY_INCIDENTS)) {
		print_endless_work(&page);
		return 0;
	}
	if (last_line != ALL_LINES)
		page.last_line -= MIN(analysis->functions.count, max_trees) + TABLE_FRAME;
	if (analysis->catalog->clock == CLOCK_IS_NONE)
		begin_section(&page, "This dump has no times, only calls.");
	else
		print_all_trees(&page);
	return print_totals(&page, max_trees);
}
