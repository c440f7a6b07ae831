#include "report/tree_text.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/reason.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "format/method_lines.h"
#include "report/java_text.h"
#include "trace/vocabulary.h"

#define MAX_CALLERS 12
#define MAX_CHAINED 40
#define MAX_THREADS_NAMED 4
#define DEEPEST_INDENT 24
#define LINE_WIDTH 96
#define SHOWN_PROBE_PERCENT 5

struct printer {
	struct line_writer *out;
	const struct trace_catalog *catalog;
	const struct call_tree *tree;
	bool only_samples;
};

static void print_time_columns(struct line_writer *out, const struct trace_catalog *catalog,
			       const char *start, const char *duration, const char *cpu)
{
	line_add(out, "  %12s  %11s  ", start, duration);
	if (catalog->clock == CLOCK_IS_DUAL)
		line_add(out, "%11s  ", cpu);
}

/* Begins a row, and returns the column of its name. */
static int print_columns(struct line_writer *out, const struct trace_catalog *catalog,
			 const char *start, const char *duration, const char *cpu, size_t level)
{
	print_time_columns(out, catalog, start, duration, cpu);
	return row_begin_name(out, MIN(level, DEEPEST_INDENT));
}

void tree_print_heading(struct line_writer *out, const struct trace_catalog *catalog)
{
	bool is_cpu = catalog->clock == CLOCK_IS_CPU;

	print_time_columns(out, catalog, is_cpu ? "CPU before" : "start",
			   is_cpu ? "CPU time" : "duration", "CPU time");
	line_print(out, "function");
}

void wait_describe(const struct method_wait *wait, char *out, size_t size)
{
	if (wait->relation == RELATION_NONE)
		snprintf(out, size, "%s", wait_cause_name(wait));
	else
		snprintf(out, size, "%s, %s by %s (%" PRIu32 ")", wait_cause_name(wait),
			 wait->relation == RELATION_HELD_BY ? "held" : "woken",
			 *wait->other_name ? wait->other_name : "?", wait->other_tid);
}

static void name_method(const struct trace_method *method, char *out, size_t size)
{
	struct method_scratch scratch;
	struct method_text text = method_encode(method, &scratch);
	char cause[256];

	if (method->kind == METHOD_BLOCKED) {
		wait_describe(&method->wait, cause, sizeof(cause));
		snprintf(out, size, "blocked in %s", cause);
	} else if (method->kind == METHOD_RUNNABLE) {
		snprintf(out, size, "runnable, waiting for a CPU");
	} else if (method_text_is_java(&text)) {
		java_name(&text, out, size);
	} else {
		snprintf(out, size, "%s", text.name);
	}
}

void method_print(struct line_writer *out, const struct trace_method *method)
{
	struct method_scratch scratch;
	struct method_text text = method_encode(method, &scratch);
	char name[4096];

	name_method(method, name, sizeof(name));
	line_add(out, "%s", name);
	if (trace_method_role(method) == ROLE_WAIT)
		return;
	if (method_text_is_java(&text)) {
		java_print_parameters(line_stream(out), &text);
		row_begin_module(out);
		java_print_package(line_stream(out), &text);
		return;
	}
	if (strcmp(text.signature, "()") != 0)
		line_add(out, "%s", text.signature);
	row_begin_module(out);
	line_add(out, text.module[0] == '[' ? "  %s" : "  [%s]", text.module);
}

static const struct trace_method *method_in(const struct printer *printer,
					    const struct tree_row *row)
{
	return &printer->catalog->methods.items[row->call->method];
}

/* "main > ~serve > ~call". If it `wraps`, further lines begin at `column`, as the first does. */
static void print_chain(const struct printer *printer, const struct tree_row *first,
			const struct tree_row *end, int column, bool wraps)
{
	int width = column;

	if (end - first > MAX_CHAINED) {
		width += line_add(printer->out, "%td more > ", end - first - MAX_CHAINED);
		first = end - MAX_CHAINED;
	}
	for (const struct tree_row *row = first; row < end; row++) {
		char name[4096];

		name_method(method_in(printer, row), name, sizeof(name));
		if (wraps && row > first && width + (int)strlen(name) + 3 > LINE_WIDTH) {
			line_end(printer->out);
			width = line_add(printer->out, "%*s", column, "");
		} else if (row > first) {
			width += line_add(printer->out, " ");
		}
		width += line_add(printer->out, "%s%s%s%s",
				  trace_method_is_sampled(method_in(printer, row)) ? "~" : "", name,
				  trace_method_is_inlined(method_in(printer, row)) ? " (inlined)"
										   : "",
				  row + 1 < end ? " >" : "");
	}
}

static void print_facts(struct line_writer *out, const struct call *call)
{
	if (call->blocked_percent || call->runnable_percent)
		line_add(out, "  (running %u%%",
			 100U - call->blocked_percent - call->runnable_percent);
	if (call->blocked_percent)
		line_add(out, ", blocked %u%%", call->blocked_percent);
	if (call->runnable_percent)
		line_add(out, ", runnable %u%%", call->runnable_percent);
	if (call->blocked_percent || call->runnable_percent)
		line_add(out, ")");
	if (call->probe_ns > call->duration / 100 * SHOWN_PROBE_PERCENT)
		line_add(out, "  (about %s of it probes)", TIME_TEXT(call->probe_ns));
}

static void print_notes(const struct printer *printer, const struct tree_row *row)
{
	uint32_t flags = row->call->flags;

	row_begin_notes(printer->out);
	if (row->times > 1 && !trace_method_is_sampled(method_in(printer, row)))
		line_add(printer->out, "  (%" PRIu64 " times)", row->times);
	print_facts(printer->out, row->call);
	if (flags & CALL_BEGAN_EARLIER)
		line_add(printer->out, "  (began earlier)");
	if (flags & CALL_END_UNKNOWN && !(flags & CALL_STILL_RUNNING))
		line_add(printer->out, "  (end unknown)");
	if (flags & CALL_UNWOUND)
		line_add(printer->out, "  (did not return)");
	if (flags & CALL_STILL_RUNNING)
		line_add(printer->out,
			 flags & CALL_INFERRED ? "  (at the end)" : "  (running at the end)");
	line_end(printer->out);
}

/* With a start time, such a row would read as one long call, which nothing has proved. */
static bool may_be_many_calls(const struct printer *printer, const struct tree_row *row)
{
	return !printer->only_samples && trace_method_is_sampled(method_in(printer, row)) &&
	       row->call != printer->tree->subject &&
	       printer->tree->subject->flags & (CALL_STILL_RUNNING | CALL_INFERRED);
}

static int print_times(const struct printer *printer, const struct tree_row *row, size_t level)
{
	const struct call *call = row->call;
	const char *prefix = call->flags & CALL_INEXACT ? ">= " : "";
	char start[32], duration[40], cpu[40] = "";

	if (method_in(printer, row)->kind == METHOD_BLOCKED &&
	    method_in(printer, row)->wait.cause == WAIT_PARK)
		prefix = ">= ";
	if (trace_method_is_sampled(method_in(printer, row))) {
		prefix = "~";
		line_set_style(printer->out, STYLE_INFERRED);
	}
	snprintf(start, sizeof(start), "%" PRIu64 ".%06" PRIu64 " s", row->start / SECOND,
		 row->start % SECOND / MICROSECOND);
	if (may_be_many_calls(printer, row))
		strcpy(start, "in all");
	snprintf(duration, sizeof(duration), "%s%s", prefix, TIME_TEXT(row->duration));
	if (row->times == 1)
		snprintf(cpu, sizeof(cpu), "%s%s", prefix, TIME_TEXT(call->cpu));
	return print_columns(printer->out, printer->catalog, start, duration, cpu, level);
}

static bool is_inside(const struct printer *printer, const struct tree_row *row,
		      const struct tree_row *outer)
{
	return row <= vec_last(&printer->tree->rows) && row->call->depth > outer->call->depth;
}

/* Sampled frames that each do little but call the next share a line. */
static const struct tree_row *end_of_run(const struct printer *printer,
					 const struct tree_row *first)
{
	const struct tree_row *last = first;

	while (trace_method_is_sampled(method_in(printer, last)) &&
	       is_inside(printer, last + 1, last) &&
	       trace_method_is_sampled(method_in(printer, last + 1)) &&
	       last[1].duration >= first->duration - first->duration / 25) {
		const struct tree_row *after = last + 2;

		while (is_inside(printer, after, last + 1))
			after++;
		if (is_inside(printer, after, last))
			break;
		last++;
	}
	return last;
}

/* Prints the row with all that is inside it, and returns the next. */
static const struct tree_row *print_subtree(const struct printer *printer,
					    const struct tree_row *row, size_t level)
{
	const struct tree_row *last = end_of_run(printer, row), *next = last + 1;
	int column = print_times(printer, row, level);
	bool has_measured = false;

	if (last == row)
		method_print(printer->out, method_in(printer, row));
	else
		print_chain(printer, row, next, column, true);
	print_notes(printer, last);
	while (is_inside(printer, next, last))
		next = print_subtree(printer, next, level + 1);
	for (const struct tree_row *inner = last + 1; row->hidden_callees && inner < next; inner++)
		has_measured |= !(inner->call->flags & CALL_INFERRED);
	if (row->hidden_callees) {
		print_columns(printer->out, printer->catalog, "", TIME_TEXT(row->hidden_ns), "",
			      level + 1);
		line_print(printer->out, "... %" PRIu64 " %scall%s", row->hidden_callees,
			   has_measured ? "more " : "", plural(row->hidden_callees));
	}
	return next;
}

/* Skips the runtime's start-up frames, with which every stack begins. */
static const struct tree_row *skip_runtime(const struct printer *printer,
					   const struct tree_row *end)
{
	const struct tree_row *row = printer->tree->rows.items;

	while (row < end && trace_method_is_sampled(method_in(printer, row)) &&
	       method_is_runtime(method_in(printer, row)))
		row++;
	return row;
}

static void print_reason(const struct printer *printer)
{
	struct reason reason = reason_find(printer->catalog, printer->tree);
	struct method_scratch scratch;
	char cause[256] = "short waits";

	if (reason.cause == CAUSE_UNKNOWN || printer->only_samples)
		return;
	if (reason.wait)
		wait_describe(&reason.wait->wait, cause, sizeof(cause));
	line_add(printer->out, ": %u%% %s", reason.percent,
		 reason.cause == CAUSE_RUNNABLE ? "waiting for a CPU" : cause_name(reason.cause));
	if (reason.cause == CAUSE_BLOCKED)
		line_add(printer->out, " in %s", cause);
	line_add(printer->out, ", %s %s", reason.cause == CAUSE_RUNNING ? "most of all in" : "in",
		 method_encode(reason.function, &scratch).name);
}

static void print_thread(const struct printer *printer)
{
	const struct trace_catalog *catalog = printer->catalog;
	uint32_t index = printer->tree->subject->thread;

	line_add(printer->out, "thread %s (%" PRIu32 ")", catalog->threads.items[index].name,
		 catalog->threads.items[index].id);
	if (trace_catalog_number(catalog, KEY_PROCESSES) > 1)
		line_add(printer->out, " of process %" PRIu32, trace_catalog_pid(catalog, index));
}

static void print_alike_threads(const struct printer *printer)
{
	const struct call_tree *tree = printer->tree;
	const struct trace_thread *threads = printer->catalog->threads.items;
	const struct tree_row *last = tree_last_running(tree);
	struct tree_row chain[MAX_CHAINED], *first = chain + MAX_CHAINED;

	line_add(printer->out, "%zu threads, %s (%" PRIu32 ")", tree->alike_threads.count + 1,
		 threads[tree->subject->thread].name, threads[tree->subject->thread].id);
	for (size_t i = 0; i < MIN(tree->alike_threads.count, MAX_THREADS_NAMED - 1); i++)
		line_add(printer->out, ", %s (%" PRIu32 ")",
			 threads[tree->alike_threads.items[i]].name,
			 threads[tree->alike_threads.items[i]].id);
	line_add(printer->out, tree->alike_threads.count >= MAX_THREADS_NAMED ? ", ...: " : ": ");
	for (const struct tree_row *row = last, *outermost = skip_runtime(printer, last);
	     first > chain; row = &tree->rows.items[row->parent]) {
		*--first = *row;
		if (row <= outermost)
			break;
	}
	print_chain(printer, first, chain + MAX_CHAINED, 0, false);
	line_end(printer->out);
}

static void print_keep_hint(const struct printer *printer)
{
	for (const struct tree_row *row = vec_last(&printer->tree->rows);
	     row > printer->tree->rows.items;) {
		const struct trace_method *note =
			method_muted_note(printer->catalog, method_in(printer, --row));

		if (note) {
			line_print(
				printer->out,
				"  to measure it: --keep '%s', which while it is hot adds roughly "
				"%.0f%% to its thread",
				note->text.name, MAX(note->muted_ppm / 1e4, 1));
			return;
		}
	}
}

/* Callers whose own times say nothing: they are inferred, or as long as the recording. */
static bool is_mere_caller(const struct tree_row *row)
{
	uint32_t endless = CALL_BEGAN_EARLIER | CALL_STILL_RUNNING;

	return row->call->flags & CALL_INFERRED || (row->call->flags & endless) == endless;
}

void tree_print(struct line_writer *out, const struct analysis *analysis,
		const struct call_tree *tree)
{
	struct printer printer = { out, analysis->catalog, tree,
				   analysis_is_only_samples(analysis) };
	const struct tree_row *subject = tree_subject_row(tree),
			      *first = skip_runtime(&printer, subject), *row = first;

	line_set_style(out, STYLE_THREAD);
	if (tree->alike_threads.count) {
		print_alike_threads(&printer);
		return;
	}
	print_thread(&printer);
	print_reason(&printer);
	line_end(out);
	while (row < subject && (is_mere_caller(row) || subject - row > MAX_CALLERS))
		row++;
	if (row > first) {
		print_chain(&printer, first, row, line_add(out, "  under "), true);
		line_end(out);
	}
	print_subtree(&printer, row, 0);
	if (method_in(&printer, subject)->kind == METHOD_BLOCKED)
		print_keep_hint(&printer);
}
