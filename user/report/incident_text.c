/* The report's first section. */
#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "report/report.h"
#include "trace/vocabulary.h"

#define SHOWN_INCIDENTS 5
/* Of a long stack: the outermost frames, and those that lead to the function. */
#define OUTER_FRAMES 2
#define INNER_CALLERS 5
#define INNER_CALLEES 3
/* With fewer samples than this, the function may be chance. */
#define FEW_SAMPLES 3

static void add_duration(struct line_writer *out, const struct occurrence *occurrence)
{
	line_add(out, "%s%s", occurrence->is_lower_bound ? "at least " : "",
		 TIME_TEXT(occurrence->duration));
	if (occurrence->uncertainty)
		line_add(out, " +/- %s", TIME_TEXT(occurrence->uncertainty));
}

static void add_cause(struct line_writer *out, const struct incident *incident)
{
	if (incident->cause == CAUSE_RUNNABLE)
		line_add(out, "waiting for a CPU, ");
	else if (incident->cause == CAUSE_BLOCKED && incident->system_call)
		line_add(out, "blocked in %s, ", incident->system_call);
	else if (incident->cause != CAUSE_UNKNOWN)
		line_add(out, "%s, ", cause_name(incident->cause));
}

static void print_headline(struct line_writer *out, const struct incident *incident, size_t number)
{
	const struct trace_method *function = incident_function(incident);
	const struct occurrence *worst = incident->occurrences.items;

	line_set_style(out, STYLE_THREAD);
	if (incident->count == 1 && !incident->is_partial)
		line_add(out, "%zu. once, ", number);
	else
		line_add(out, "%zu. %s%" PRIu64 " times, up to ", number,
			 incident->is_partial ? "at least " : "", incident->count);
	add_duration(out, worst);
	line_add(out, ": ");
	add_cause(out, incident);
	if (function)
		line_add(out, "in %s", function->text.name);
	else
		line_add(out, "with no stack sample");
	if (incident->cause == CAUSE_RUNNING && worst->samples && worst->samples < FEW_SAMPLES)
		line_add(out, " (from %" PRIu32 " sample%s)", worst->samples,
			 plural(worst->samples));
	line_end(out);
}

static bool is_startup(const struct trace_method *frame)
{
	return text_starts_with(frame->text.module, "libc.") ||
	       strcmp(frame->text.name, "_start") == 0;
}

static void print_stack(struct line_writer *out, const struct incident *incident)
{
	size_t first = 0, count = incident->stack.count;
	bool is_eliding = false;

	while (first < MIN(incident->function, count) && is_startup(&incident->stack.items[first]))
		first++;
	for (size_t i = first; i < count; i++) {
		bool is_shown = i < first + OUTER_FRAMES || i + 1 == count ||
				(i + INNER_CALLERS >= incident->function &&
				 i <= incident->function + INNER_CALLEES);

		if (is_shown || !is_eliding)
			line_add(out, "%s%s", i == first ? "   " : " > ",
				 is_shown ? incident->stack.items[i].text.name : "...");
		is_eliding = !is_shown;
	}
	if (count)
		line_end(out);
}

static void print_incident(struct line_writer *out, const struct incident *incident, size_t number)
{
	const struct occurrence *worst = incident->occurrences.items;

	print_headline(out, incident, number);
	print_stack(out, incident);
	line_add(out, "   %sat %.3f s in process %" PRIu32, incident->count > 1 ? "the worst " : "",
		 (double)worst->start / 1e9, worst->pid);
	if (worst->tid != worst->pid)
		line_add(out, ", thread %" PRIu32, worst->tid);
	line_end(out);
}

static void print_stalls(struct line_writer *out, const struct incidents *incidents)
{
	uint64_t count = 0, longest = 0;

	vec_for_each(incident, &incidents->list) {
		if (incident->cause == CAUSE_TRACER) {
			count += incident->count;
			longest = MAX(longest, incident_max_ns(incident));
		}
	}
	if (count)
		line_print(out,
			   "tracer itself held the target up %" PRIu64 " time%s, for up to %s.",
			   count, plural(count), TIME_TEXT(longest));
}

void report_incidents(struct line_writer *out, const struct trace_catalog *catalog,
		      const struct incidents *incidents)
{
	uint64_t more = trace_catalog_number(catalog, KEY_INCIDENTS_LEFT_OUT);
	size_t shown = 0;

	vec_for_each(incident, &incidents->list) {
		if (incident->cause == CAUSE_TRACER)
			continue;
		if (!shown)
			line_print_heading(out, "Slow work, worst first");
		if (shown < SHOWN_INCIDENTS)
			print_incident(out, incident, ++shown);
		else
			more += incident->count;
	}
	if (!shown)
		line_print(out,
			   "No request or call was seen to take %s or more, apart from waiting for "
			   "input.",
			   TIME_TEXT(trace_catalog_number(catalog, KEY_THRESHOLD)));
	else if (more)
		line_print(out,
			   "... and %" PRIu64
			   " shorter occurrence%s; 'tracer report --json' lists more",
			   more, plural(more));
	print_stalls(out, incidents);
}
