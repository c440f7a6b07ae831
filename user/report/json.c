/* The keys are a promise to scripts: add some, and never change one. docs/reports.md lists them. */
#include "report/report.h"

#include <string.h>

#include "analysis/reason.h"
#include "analysis/trees.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "format/method_lines.h"
#include "trace/vocabulary.h"

static void write_names(struct json_writer *json, const struct trace_method *method)
{
	static const char *const roles[] = { [ROLE_MEASURED] = "measured",
					     [ROLE_GAP] = "gap",
					     [ROLE_SAMPLED] = "sampled",
					     [ROLE_WAIT] = "wait",
					     [ROLE_NOTE] = "measured" };
	struct method_scratch scratch;
	struct method_text text = method_encode(method, &scratch);

	json_text(json, "name", text.name);
	json_text(json, "module", text.module);
	json_text(json, "signature", text.signature);
	json_text(json, "kind", roles[trace_method_role(method)]);
}

/* Writes null for a dump without times. */
static void write_time(struct json_writer *json, const struct analysis *analysis, const char *key,
		       uint64_t ns)
{
	if (analysis->catalog->clock == CLOCK_IS_NONE)
		json_text(json, key, NULL);
	else
		json_unsigned(json, key, ns);
}

static void write_row(struct json_writer *json, const struct trace_catalog *catalog,
		      const struct tree_row *row)
{
	const struct call *call = row->call;

	json_open(json, NULL, '{');
	write_names(json, &catalog->methods.items[call->method]);
	json_unsigned(json, "depth", call->depth);
	json_unsigned(json, "start_ns", row->start);
	json_unsigned(json, "duration_ns", row->duration);
	json_unsigned(json, "times", row->times);
	json_bool(json, "began_earlier", call->flags & CALL_BEGAN_EARLIER);
	json_bool(json, "end_unknown", call->flags & CALL_END_UNKNOWN);
	json_bool(json, "still_running", call->flags & CALL_STILL_RUNNING);
	json_bool(json, "unwound", call->flags & CALL_UNWOUND);
	if (catalog->clock == CLOCK_IS_DUAL && row->times == 1)
		json_unsigned(json, "cpu_ns", call->cpu);
	if (call->flags & CALL_HAS_SPLIT) {
		json_unsigned(json, "running_percent",
			      100U - call->blocked_percent - call->runnable_percent);
		json_unsigned(json, "blocked_percent", call->blocked_percent);
		json_unsigned(json, "runnable_percent", call->runnable_percent);
		json_unsigned(json, "probe_ns", call->probe_ns);
	}
	json_close(json, '}');
}

static void write_reason(struct json_writer *json, const struct analysis *analysis,
			 const struct call_tree *tree)
{
	struct reason reason = reason_find(analysis->catalog, tree);
	struct method_scratch scratch;

	if (reason.cause == CAUSE_UNKNOWN || analysis_is_only_samples(analysis))
		return;
	json_open(json, "reason", '{');
	json_text(json, "state", cause_name(reason.cause));
	json_unsigned(json, "percent", reason.percent);
	json_text(json, "function", method_encode(reason.function, &scratch).name);
	json_text(json, "wait",
		  reason.wait ? method_encode(reason.wait, &scratch).signature : NULL);
	json_close(json, '}');
}

static void write_tree(struct json_writer *json, const struct analysis *analysis,
		       const struct call_tree *tree)
{
	const struct trace_catalog *catalog = analysis->catalog;
	const struct call *subject = tree->subject;

	json_open(json, NULL, '{');
	write_names(json, &catalog->methods.items[subject->method]);
	json_unsigned(json, "tid", catalog->threads.items[subject->thread].id);
	json_unsigned(json, "start_ns", subject->start);
	json_unsigned(json, "duration_ns", subject->duration);
	json_bool(json, "exact",
		  !(subject->flags & CALL_INEXACT) &&
			  !trace_method_is_sampled(&catalog->methods.items[subject->method]));
	write_reason(json, analysis, tree);
	json_open(json, "other_tids", '[');
	vec_for_each(other, &tree->alike_threads)
		json_unsigned(json, NULL, catalog->threads.items[*other].id);
	json_close(json, ']');
	json_open(json, "calls", '[');
	vec_for_each(row, &tree->rows)
		write_row(json, catalog, row);
	json_close(json, ']');
	json_close(json, '}');
}

static void write_trees(struct json_writer *json, const char *key, const struct analysis *analysis,
			const struct tree_list *trees)
{
	json_open(json, key, '[');
	vec_for_each(tree, &trees->list)
		if (analysis->catalog->clock != CLOCK_IS_NONE)
			write_tree(json, analysis, tree);
	json_close(json, ']');
}

/* From "instructions=12 page-faults=3". */
static void write_counts(struct json_writer *json, const char *text)
{
	if (!text)
		return;
	json_open(json, "counts", '{');
	for (char name[32], *end; *text; text = end + strspn(end, " ")) {
		size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz-");

		if (text[length] != '=')
			break;
		snprintf(name, sizeof(name), "%.*s", (int)length, text);
		json_unsigned(json, name, strtoull(text + length + 1, &end, 10));
	}
	json_close(json, '}');
}

static void write_threads(struct json_writer *json, const struct analysis *analysis)
{
	json_open(json, "threads", '[');
	for (size_t i = 0; i < analysis->catalog->threads.count; i++) {
		json_open(json, NULL, '{');
		json_unsigned(json, "tid", analysis->catalog->threads.items[i].id);
		json_unsigned(json, "pid", trace_catalog_pid(analysis->catalog, i));
		json_text(json, "name", analysis->catalog->threads.items[i].name);
		json_unsigned(json, "events", analysis->builder.threads.items[i].events);
		write_counts(json, analysis->catalog->threads.items[i].counts);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void write_edges(struct json_writer *json, const struct analysis *analysis, uint32_t method,
			bool of_callers)
{
	json_open(json, of_callers ? "callers" : "callees", '[');
	vec_for_each(edge, &analysis->edges) {
		if ((of_callers ? edge->callee : edge->caller) != method ||
		    edge->caller == NO_METHOD)
			continue;
		json_open(json, NULL, '{');
		write_names(json, &analysis->catalog->methods
					   .items[of_callers ? edge->caller : edge->callee]);
		json_unsigned(json, "calls", edge->calls);
		json_unsigned(json, "recursive_calls", edge->recursive_calls);
		write_time(json, analysis, "total_ns", edge->total_ns);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void write_detail(struct json_writer *json, const struct analysis *analysis,
			 const struct function_totals *totals)
{
	uint64_t octaves[OCTAVES] = { 0 };

	write_edges(json, analysis, totals->method, true);
	write_edges(json, analysis, totals->method, false);
	durations_by_octave(&totals->durations, octaves);
	json_open(json, "histogram", '[');
	for (size_t i = 0; i < OCTAVES && analysis->catalog->clock != CLOCK_IS_NONE; i++) {
		if (!octaves[i])
			continue;
		json_open(json, NULL, '{');
		json_unsigned(json, "from_ns", octave_start(i));
		json_unsigned(json, "calls", octaves[i]);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void write_functions(struct json_writer *json, const struct analysis *analysis)
{
	json_open(json, "functions", '[');
	vec_for_each(totals, &analysis->functions) {
		const struct trace_method *method =
			&analysis->catalog->methods.items[totals->method];
		struct method_scratch scratch;
		struct method_text text = method_encode(method, &scratch);

		json_open(json, NULL, '{');
		write_names(json, method);
		json_text(json, "source", strcmp(text.source, "?") == 0 ? NULL : text.source);
		json_unsigned(json, "line", (uint64_t)MAX(text.line, 0));
		json_unsigned(json, "calls", totals->calls);
		json_unsigned(json, "inexact_calls", totals->inexact_calls);
		write_time(json, analysis, "total_ns", totals->total_ns);
		write_time(json, analysis, "self_ns", totals->self_ns);
		write_time(json, analysis, "max_ns", totals->max_ns);
		write_time(json, analysis, "median_ns", totals->median_ns);
		write_time(json, analysis, "p99_ns", totals->p99_ns);
		json_bool(json, "quantiles_exact", !totals->durations.is_binned);
		if (totals->detail == DETAIL_WANTED)
			write_detail(json, analysis, totals);
		if (analysis->catalog->clock == CLOCK_IS_DUAL)
			json_unsigned(json, "cpu_ns", totals->cpu_ns);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void write_skipped(struct json_writer *json, const struct trace_method *note)
{
	json_open(json, NULL, '{');
	json_text(json, "name", note->text.name);
	json_text(json, "module", note->text.module);
	json_text(json, "reason", note->skip_reason);
	json_close(json, '}');
}

static void write_untraced(struct json_writer *json, const struct trace_catalog *catalog)
{
	json_open(json, "muted", '[');
	vec_for_each(method, &catalog->methods)
		if (method->kind == METHOD_MUTED)
			json_text(json, NULL, method->text.name);
	json_close(json, ']');
	json_open(json, "skipped", '[');
	vec_for_each(method, &catalog->methods)
		if (method->kind == METHOD_SKIPPED)
			write_skipped(json, method);
	json_close(json, ']');
}

static void write_warnings(struct json_writer *json, const struct trace_catalog *catalog)
{
	json_open(json, "warnings", '[');
	vec_for_each(method, &catalog->methods) {
		if (method->kind != METHOD_WARNING)
			continue;
		json_open(json, NULL, '{');
		json_text(json, "kind", method->warning.kind);
		json_text(json, "text", method->warning.text);
		json_close(json, '}');
	}
	json_close(json, ']');
}

/* A figure that the file does not hold is null, except where scripts count on a number. */
static void write_summary(struct json_writer *json, const struct trace_catalog *catalog)
{
	static const struct {
		const char *json_key, *summary_key;
		bool is_share;
	} numbers[] = {
		{ "pid", KEY_PID, false },
		{ "threshold_ns", KEY_THRESHOLD, false },
		{ "functions_traced", KEY_TRACED, false },
		{ "overwritten_events", KEY_OVERWRITTEN, false },
		{ "unprobed_ns", KEY_UNPROBED, false },
		{ "processes", KEY_PROCESSES, false },
		{ "children_not_followed", KEY_CHILDREN, false },
		{ "processes_only_sampled", KEY_ONLY_SAMPLED, false },
		{ "attach_ns", KEY_ATTACH_TIME, false },
		{ "detach_ns", KEY_DETACH_TIME, false },
		{ "unknown_ends", KEY_UNKNOWN_ENDS, false },
		{ "events_over_max_size", KEY_EVENTS_LEFT_OUT, false },
		{ "sample_interval_ns", KEY_INTERVAL, false },
		{ "stacks", KEY_STACKS, false },
		{ "stacks_not_unwound", KEY_STACKS_CUT_SHORT, false },
		{ "stacks_lost", KEY_STACKS_LOST, false },
		{ "stacks_throttled", KEY_STACKS_THROTTLED, false },
		{ "stretches_lost", KEY_WORK_LOST, false },
		{ "occurrences_left_out", KEY_INCIDENTS_LEFT_OUT, false },
		{ "requests", KEY_REQUESTS, false },
		{ "spot_checks", KEY_SPOT_CHECKS, false },
		{ "alloc_count", KEY_ALLOCATIONS, false },
		{ "alloc_size", KEY_ALLOCATED, false },
		{ "gc_count", KEY_COLLECTIONS, false },
		{ "overhead_percent", KEY_OVERHEAD, true },
		{ "max_overhead_percent", KEY_BUDGET, true },
	};

	if (trace_catalog_elapsed(catalog) && catalog->clock != CLOCK_IS_NONE)
		json_unsigned(json, "elapsed_ns", trace_catalog_elapsed(catalog));
	else
		json_text(json, "elapsed_ns", NULL);
	json_text(json, "host", trace_catalog_text(catalog, KEY_HOST));
	json_text(json, "program", trace_catalog_text(catalog, KEY_PROGRAM));
	json_text(json, "command", trace_catalog_text(catalog, KEY_COMMAND));
	if (trace_catalog_start_date(catalog))
		json_unsigned(json, "start_unix_ns", trace_catalog_start_date(catalog));
	else
		json_text(json, "start_unix_ns", NULL);
	json_text(json, "backend", trace_catalog_text(catalog, KEY_BACKEND));
	json_text(json, "mode", trace_catalog_text(catalog, KEY_MODE));
	json_bool(json, "overflow", trace_catalog_has_overflowed(catalog));
	write_counts(json, trace_catalog_text(catalog, KEY_COUNTS));
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		uint64_t value = trace_catalog_number(catalog, numbers[i].summary_key);

		if (!trace_catalog_text(catalog, numbers[i].summary_key))
			json_text(json, numbers[i].json_key, NULL);
		else if (numbers[i].is_share)
			json_decimal(json, numbers[i].json_key, (double)value / 1e4);
		else
			json_unsigned(json, numbers[i].json_key, value);
	}
}

int report_json(FILE *out, const struct analysis *analysis, size_t max_trees)
{
	const struct trace_catalog *catalog = analysis->catalog;
	CLEANUP(call_trees_deinit) struct call_trees trees;
	struct json_writer json = { .out = out };

	TRY(call_trees_init(&trees, analysis, (struct tree_limits){ .trees = max_trees }));
	json_open(&json, NULL, '{');
	json_text(&json, "format", catalog->format);
	json_text(&json, "clock", trace_clock_name(catalog->clock));
	json_unsigned(&json, "events", analysis->builder.events);
	json_unsigned(&json, "lost_events", trace_catalog_number(catalog, KEY_LOST));
	json_unsigned(&json, "orphan_exits", analysis->builder.orphan_exits);
	json_unsigned(&json, "mismatched_exits", analysis->builder.mismatched_exits);
	json_unsigned(&json, "max_depth", analysis->builder.max_depth);
	json_bool(&json, "truncated", catalog->truncated);
	write_summary(&json, catalog);
	report_incidents_json(&json, &analysis->incidents);
	write_threads(&json, analysis);
	write_functions(&json, analysis);
	write_trees(&json, "slowest", analysis, &trees.finished);
	write_trees(&json, "long_waits", analysis, &trees.waits);
	write_trees(&json, "still_running", analysis, &trees.running);
	write_trees(&json, "busy_runs", analysis, &trees.busy);
	write_untraced(&json, catalog);
	write_warnings(&json, catalog);
	json_close(&json, '}');
	return 0;
}
