/* The report's first section. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "report/cause_text.h"
#include "report/notice.h"
#include "report/report.h"
#include "trace/vocabulary.h"

/* These four are for the first screen. */
#define BRIEF_WIDTH 150
#define MAX_SHOWN 5
/* An incident is left out if it is so many times milder than the worst, in all and at its worst. */
#define MILDER 50
#define ALIKE_FRAMES 4
#define FULL_WIDTH 1200
/* With fewer samples than this, the function may be chance. */
#define FEW_SAMPLES 3

struct printer {
	struct line_writer *out;
	const struct trace_catalog *catalog;
	const struct incidents *incidents;
	size_t last_line, width;
};

static void add_duration(struct line_writer *out, const struct occurrence *occurrence)
{
	line_add(out, "%s%s", occurrence->is_lower_bound ? "at least " : "",
		 TIME_TEXT(occurrence->duration));
	if (occurrence->uncertainty)
		line_add(out, " +/- %s", TIME_TEXT(occurrence->uncertainty));
}

static void print_headline(const struct printer *printer, const struct incident *incident,
			   size_t number)
{
	const struct occurrence *worst = incident->occurrences.items;
	struct line_writer *out = printer->out;

	line_set_style(out, STYLE_THREAD);
	if (incident->count == 1 && !incident->is_partial)
		line_add(out, "%zu. once, ", number);
	else
		line_add(out, "%zu. %s%" PRIu64 " times, up to ", number,
			 incident->is_partial ? "at least " : "", incident->count);
	add_duration(out, worst);
	line_add(out, ": ");
	cause_and_function_add(out, printer->catalog, incident);
	if (incident->cause == CAUSE_RUNNING && worst->samples && worst->samples < FEW_SAMPLES)
		line_add(out, " (from %" PRIu32 " sample%s)", worst->samples,
			 plural(worst->samples));
	line_end(out);
}

static void print_request(const struct printer *printer, const struct incident *incident,
			  enum fact_kind kind)
{
	const char *text = occurrence_text(incident, incident->occurrences.items, kind);

	if (!text)
		return;
	line_add(printer->out, "   ");
	request_add(printer->out, text, printer->width);
	line_end(printer->out);
}

static void print_names(const struct printer *printer, const char *lead,
			const struct stack_names *names)
{
	if (!names->count)
		return;
	line_add(printer->out, "   %s", lead);
	stack_add(printer->out, printer->catalog, names, printer->width - strlen(lead));
	line_end(printer->out);
}

static void print_chain(const struct printer *printer, const struct incident_fact *fact)
{
	struct stack_names names = { .count = 0 };
	char chain[FIELD_SIZE], lead[48];

	snprintf(chain, sizeof(chain), "%s", fact->text);
	for (char *name = chain, *end; name && names.count < MAX_STACK_NAMES; name = end) {
		if ((end = strstr(name, " > ")))
			end = (char *)memset(end, 0, 1) + strlen(" > ");
		names.items[names.count++] = name;
	}
	snprintf(lead, sizeof(lead), "  %2" PRIu64 "%%  %s", fact->percent,
		 fact->kind == FACT_ELSEWHERE ? "elsewhere: " : "");
	print_names(printer, lead, &names);
}

static void print_stacks(const struct printer *printer, const struct incident *incident)
{
	struct stack_names names;

	stack_names_of_incident(incident, &names);
	print_names(printer, "", &names);
	vec_for_each(note, &incident->facts)
		if (note->fact.kind == FACT_CALLEE || note->fact.kind == FACT_ELSEWHERE)
			print_chain(printer, &note->fact);
	stack_names_of_facts(incident, FACT_KERNEL_FRAME, &names);
	if (printer->last_line == ALL_LINES || kernel_stack_is_telling(incident))
		print_names(printer, "kernel: ", &names);
}

static void add_time_of_day(const struct printer *printer, uint64_t since_start)
{
	uint64_t start = trace_catalog_start_date(printer->catalog), ns = start + since_start;
	time_t seconds = (time_t)(ns / SECOND);
	struct tm parts;
	char text[32];

	if (trace_catalog_number(printer->catalog, KEY_WATCH)) {
		line_add(printer->out, "%s", date_text(ns, false).text);
		return;
	}
	if (start && localtime_r(&seconds, &parts) && strftime(text, sizeof(text), "%T", &parts))
		line_add(printer->out, "%s.%03" PRIu64 ", ", text, ns % SECOND / MILLISECOND);
	line_add(printer->out, "%.3f s in", (double)since_start / SECOND);
}

static uint64_t to_two_digits(uint64_t value)
{
	uint64_t unit = 1;

	while (value / unit >= 100)
		unit *= 10;
	return value / unit * unit;
}

static void print_occasion(const struct printer *printer, const struct incident *incident)
{
	const struct occurrence *worst = incident->occurrences.items;
	const struct incident_fact *usual = incident_fact(incident, FACT_USUAL);
	const struct incident_fact *thread = incident_fact(incident, FACT_THREAD_NAME);
	bool is_goroutine = thread && thread->goroutine;
	const char *client = occurrence_text(incident, worst, FACT_CLIENT);
	struct line_writer *out = printer->out;

	line_add(out, "   %sat ", incident->count > 1 ? "the worst " : "");
	add_time_of_day(printer, worst->start);
	line_add(out, ", on %s", thread ? thread->text : "process");
	if (is_goroutine)
		line_add(out, " %" PRIu64, thread->goroutine);
	line_add(out, " (%" PRIu32, worst->pid);
	if (worst->tid != worst->pid && !is_goroutine)
		line_add(out, ", thread %" PRIu32, worst->tid);
	line_add(out, ")%s%s", client ? ", for " : "", client ?: "");
	lesser_causes_add(out, incident);
	if (usual) {
		line_add(out, "; ");
		function_name_add(out, printer->catalog, *usual->text ? usual->text : "a request");
		line_add(out, " usually takes about %s", TIME_TEXT(to_two_digits(usual->usual.ns)));
	}
	line_end(out);
}

static const char *culprit_function(const struct incident *incident)
{
	struct stack_names names;

	stack_names_of_facts(incident, FACT_CULPRIT_FRAME, &names);
	return names.count ? names.items[names.function] : NULL;
}

static bool is_same_text(const char *a, const char *b)
{
	return a && b && strcmp(a, b) == 0;
}

/* The GIL stops each thread wherever it happens to be. */
static bool wait_for_same_hog(const struct incident *a, const struct incident *b)
{
	return is_same_text(incident_text(a, FACT_LOCK), LOCK_GIL) &&
	       is_same_text(incident_text(b, FACT_LOCK), LOCK_GIL) &&
	       is_same_text(culprit_function(a), culprit_function(b));
}

static bool is_pause(const struct incident *incident)
{
	const struct incident_fact *runtime = incident_fact(incident, FACT_RUNTIME);

	return runtime && runtime->runtime.pauses_all_threads;
}

/* The pause says why the threads stood still, and their stop adds nothing to it. */
static bool is_effect_of_pause(const struct incidents *incidents, const struct incident *stop)
{
	if (!is_same_text(incident_text(stop, FACT_STOPPER), STOPPER_RUNTIME))
		return false;
	vec_for_each(incident, &incidents->list)
		if (is_pause(incident) && incident_max_ns(incident) >= incident_max_ns(stop) / 2)
			return true;
	return false;
}

/* A collection reads the same whether it ran, waited for its helpers or waited for a CPU. */
static bool has_same_cause(const struct incident *a, const struct incident *b)
{
	return incident_is_collection(a) == incident_is_collection(b) &&
	       (a->cause == b->cause || incident_is_collection(a));
}

/* The same work under other outer callers, as in the workers of one parallel query. */
static bool is_alike(const struct incident *a, const struct incident *b)
{
	const char *request = occurrence_text(a, a->occurrences.items, FACT_REQUEST),
		   *other = occurrence_text(b, b->occurrences.items, FACT_REQUEST);

	if (wait_for_same_hog(a, b) || (is_same_text(request, other) && a->cause != CAUSE_BLOCKED &&
					b->cause != CAUSE_BLOCKED))
		return true;
	if (!has_same_cause(a, b) || !incident_function(a) || !incident_function(b) ||
	    (MIN(a->function, b->function) < ALIKE_FRAMES &&
	     (a->function != b->function || !incident_is_collection(a))))
		return false;
	for (size_t i = 0; i < MIN(ALIKE_FRAMES, a->function + 1); i++)
		if (strcmp(a->stack.items[a->function - i].text.name,
			   b->stack.items[b->function - i].text.name) != 0)
			return false;
	return true;
}

static void print_alike(const struct printer *printer, const struct incident *incident)
{
	uint64_t count = 0, longest = 0;

	for (const struct incident *later = incident + 1;
	     later <= vec_last(&printer->incidents->list); later++) {
		if (later->cause != CAUSE_TRACER && is_alike(later, incident)) {
			count += later->count;
			longest = MAX(longest, incident_max_ns(later));
		}
	}
	if (count)
		line_print(printer->out,
			   "   the same under other callers: %" PRIu64 " more, of up to %s", count,
			   TIME_TEXT(longest));
}

/* Returns whether it fits, with a line to spare. The first is always shown, as far as it fits. */
static bool print_incident(const struct printer *printer, const struct incident *incident,
			   size_t number)
{
	size_t before = line_writer_count(printer->out);

	line_print_blank(printer->out);
	print_headline(printer, incident, number);
	print_request(printer, incident, FACT_REQUEST);
	print_request(printer, incident, FACT_ARGUMENTS);
	print_stacks(printer, incident);
	culprit_print(printer->out, printer->catalog, incident, printer->width);
	print_occasion(printer, incident);
	if (printer->last_line != ALL_LINES)
		print_alike(printer, incident);
	if (number == 1 || line_writer_count(printer->out) + 2 <= printer->last_line)
		return true;
	line_writer_keep(printer->out, before);
	return false;
}

void report_incident(struct line_writer *out, const struct trace_catalog *catalog,
		     const struct incident *incident, size_t number)
{
	print_incident(&(struct printer){ out, catalog, NULL, ALL_LINES, BRIEF_WIDTH }, incident,
		       number);
}

static void print_nothing_slow(const struct printer *printer)
{
	const struct trace_catalog *catalog = printer->catalog;
	size_t muted = report_count_notes(catalog, METHOD_MUTED);

	line_print(printer->out,
		   "No request or call was seen to take %s or more, apart from waiting for input.",
		   TIME_TEXT(trace_catalog_number(catalog, KEY_THRESHOLD)));
	line_print(printer->out, "What could have been missed:");
	if (trace_catalog_number(catalog, KEY_WATCH))
		line_print(printer->out,
			   "  without -t, slow work that had become usual; any while no watch ran");
	else
		line_print(printer->out,
			   "  slow work outside these %s; --long-running 1m records for longer",
			   TIME_TEXT(trace_catalog_elapsed(catalog)));
	line_print(printer->out, "  time that a request spent queued, or that an event loop spent "
				 "waiting for another server");
	line_print(printer->out, "  an answer that was awaited on a pipe or in poll, which looks "
				 "like waiting for input");
	if (muted)
		line_print(printer->out,
			   "  a slow call of %zu muted function%s outside any request; --keep GLOB "
			   "measures it",
			   muted, plural(muted));
	if (report_has_unprobed_code(catalog))
		line_print(printer->out,
			   "  a slow call outside any request, in code that had no probes");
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

static bool repeats_one_of(const struct incident *incident, const struct incident *const *shown,
			   size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (is_alike(incident, shown[i]))
			return true;
	return false;
}

static bool is_worth_the_room(const struct incident *incident, const struct incident *const *shown,
			      size_t count)
{
	return !count || (count < MAX_SHOWN &&
			  (incident_max_ns(incident) >= incident_max_ns(*shown) / MILDER ||
			   incident->total_ns >= (*shown)->total_ns / 2));
}

void report_incidents(struct line_writer *out, const struct trace_catalog *catalog,
		      const struct incidents *incidents, size_t last_line)
{
	struct printer printer = { out, catalog, incidents, last_line,
				   last_line == ALL_LINES ? FULL_WIDTH : BRIEF_WIDTH };
	uint64_t more = trace_catalog_number(catalog, KEY_INCIDENTS_LEFT_OUT), longest_left = 0;
	const struct incident *printed[MAX_SHOWN];
	size_t shown = 0;

	vec_for_each(incident, &incidents->list) {
		if (incident->cause == CAUSE_TRACER ||
		    (last_line != ALL_LINES && repeats_one_of(incident, printed, shown)))
			continue;
		if (!shown)
			line_print_heading(out, "Slow work, worst first");
		if ((last_line == ALL_LINES || (is_worth_the_room(incident, printed, shown) &&
						!is_effect_of_pause(incidents, incident))) &&
		    print_incident(&printer, incident, shown + 1)) {
			printed[shown++ % MAX_SHOWN] = incident;
			continue;
		}
		more += incident->count;
		longest_left = MAX(longest_left, incident_max_ns(incident));
	}
	if (!shown) {
		print_nothing_slow(&printer);
	} else if (more) {
		line_add(out, "... and %" PRIu64 " more occurrence%s", more, plural(more));
		if (longest_left)
			line_add(out, ", of up to %s", TIME_TEXT(longest_left));
		line_end(out);
	}
	print_stalls(out, incidents);
}
