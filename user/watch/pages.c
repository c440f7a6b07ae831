/* What the HTTP server serves: the metrics, the recent incidents, and each one in the viewer. */
#include <inttypes.h>
#include <string.h>

#include "base/lock.h"
#include "base/text.h"
#include "base/units.h"
#include "format/trace_file.h"
#include "trace/vocabulary.h"
#include "viewer/page.h"
#include "watch/watch.h"

#define INCIDENT_PATH "/incidents/"
#define CALLS_IN_PAGE 200000

static void write_losses(const struct watch *watch, FILE *out)
{
	const struct {
		const char *what;
		uint64_t count;
	} losses[] = {
		{ "samples", watch->figures.samples_lost },
		{ "occurrences", watch->figures.occurrences_lost },
		{ "children", watch->figures.children_missed },
		{ "traces", watch->output.traces_dropped },
		{ "summaries", watch->output.summaries_dropped },
		{ "lines", watch->output.lines_dropped },
		{ "spans", watch->exporter ? otlp_totals(watch->exporter).dropped : 0 },
		{ "labels", watch->metrics.over_cap },
	};

	metric_begin(out, "tracer_dropped_total", "counter", "What the watch lost or left out.");
	for (size_t i = 0; i < ARRAY_SIZE(losses); i++)
		fprintf(out, "tracer_dropped_total{what=\"%s\"} %" PRIu64 "\n", losses[i].what,
			losses[i].count);
}

static int write_metrics(struct watch *watch, FILE *out)
{
	const struct watch_figures *figures = &watch->figures;

	process_metrics_write(out);
	LOCK_SCOPE(&watch->lock);
	metrics_write(&watch->metrics, out);
	metric_write(out, "tracer_stalls", "gauge", "Slow work that has not ended.",
		     (double)figures->stalls);
	metric_write(out, "tracer_processes", "gauge", "Processes that are being watched.",
		     (double)figures->processes);
	metric_write(out, "tracer_usual_work_total", "counter",
		     "Slow work that was usual for its kind, and so no incident.",
		     (double)figures->usual);
	metric_write(out, "tracer_overhead_ratio", "gauge",
		     "The estimated share of a busy thread's time that watching has taken.",
		     figures->overhead);
	metric_write(out, "tracer_traces_evicted_total", "counter",
		     "Traces that gave way to newer ones.", (double)watch->store.evicted);
	metric_write(out, "tracer_spans_sent_total", "counter",
		     "Spans that the OTLP endpoint took.",
		     watch->exporter ? (double)otlp_totals(watch->exporter).sent : 0);
	write_losses(watch, out);
	return 0;
}

static void write_html_text(FILE *out, const char *text)
{
	for (; *text; text++)
		fprintf(out, strchr("<>&\"'", *text) ? "&#%d;" : "%c", *text);
}

static int write_row(struct watch *watch, const struct summary_entry *entry, FILE *out)
{
	const struct incident *incident = &entry->incident;
	const char *request = occurrence_text(incident, incident->occurrences.items, FACT_REQUEST);
	bool has_trace = store_worst(&watch->store, (uint32_t)incident->key).microseconds;
	AUTO_FREE char *description = NULL;

	TRY(incident_describe(incident, &description));
	fprintf(out, "<tr><td>%s<td>%" PRIu64 "<td>%s%s<td>", date_text(entry->seen_at, false).text,
		incident->count, incident->occurrences.items->is_lower_bound ? "at least " : "",
		TIME_TEXT(incident_max_ns(incident)));
	write_html_text(out, incident_text(incident, FACT_THREAD_NAME) ?: "");
	fputs("<td><a", out);
	if (has_trace)
		fprintf(out, " href=\"." INCIDENT_PATH "%08" PRIx64 "\"", incident->key);
	fputc('>', out);
	write_html_text(out, description);
	fputs("</a><br>", out);
	write_html_text(out, request && watch->options->exports_requests ? request : "");
	fputc('\n', out);
	return 0;
}

static int compare_recency(const void *left, const void *right)
{
	return COMPARE(((const struct summary_entry *)right)->seen_at,
		       ((const struct summary_entry *)left)->seen_at);
}

static int write_index(struct watch *watch, FILE *out)
{
	AUTO_VEC VEC(struct summary_entry) recent = { 0 };

	LOCK_SCOPE(&watch->lock);
	vec_for_each(entry, &watch->summary.entries)
		if (entry->incident.cause != CAUSE_TRACER && entry->incident.occurrences.count)
			TRY(vec_push(&recent, *entry));
	vec_sort(&recent, compare_recency);
	fprintf(out,
		"<!doctype html><html lang=en><meta charset=utf-8><title>Recent incidents</title>\n"
		"<meta name=viewport content=\"width=device-width\"><meta http-equiv=refresh "
		"content=30>\n"
		"<style>:root{color-scheme:light dark;font:15px system-ui}th{text-align:left}"
		"td,th{padding:.3em 1em .3em 0;vertical-align:top}</style>\n"
		"<h1>Recent incidents</h1><p>Watching %" PRIu64 " process%s. %s\n",
		watch->figures.processes, watch->figures.processes == 1 ? "" : "es",
		recent.count ? "<table><tr><th>Last seen<th>Times<th>Worst<th>Thread<th>Cause"
			     : "Nothing has been slow.");
	vec_for_each(entry, &recent)
		TRY(write_row(watch, entry, out));
	fputs(recent.count ? "</table>\n" : "", out);
	return 0;
}

static int read_events(void *file, struct trace_sink sink)
{
	return trace_file_read(file, sink);
}

static int drop_requests(struct trace_catalog *catalog)
{
	for (uint32_t i = 0; i < catalog->methods.count; i++)
		if (catalog->methods.items[i].kind == METHOD_INCIDENT_FACT &&
		    fact_is_private(&catalog->methods.items[i].fact))
			TRY(trace_catalog_set_method(
				catalog, i,
				&(struct trace_method){ .kind = METHOD_INCIDENT_FACT }));
	return 0;
}

static int write_incident(struct watch *watch, const char *id, FILE *out)
{
	struct kept_file kept = store_worst(&watch->store, (uint32_t)strtoul(id, NULL, 16));
	AUTO_FCLOSE FILE *in =
		kept.microseconds ? store_open(watch->store.directory, kept.name) : NULL;
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };
	AUTO(trace_file) file = NULL;
	char title[4 * KEPT_NAME_SIZE];

	if (!in)
		return fail(ENOENT,
			    "that incident has no trace, or it has given way to newer ones");
	TRY(trace_file_open(in, kept.name, &(struct reading_options){ 0 }, &catalog, &file));
	if (!watch->options->exports_requests)
		TRY(drop_requests(&catalog));
	text_escape(kept.name, title, sizeof(title));
	return page_write(&(struct conversion){ .catalog = &catalog,
						.read = read_events,
						.context = file,
						.out = out,
						.name = "the page" },
			  &(struct page_options){
				  .title = title, .selection = "", .max_calls = CALLS_IN_PAGE });
}

int watch_serve(void *watch, const char *path, FILE *out)
{
	if (strcmp(path, METRICS_PATH) == 0)
		return write_metrics(watch, out);
	if (strcmp(path, "/") == 0)
		return write_index(watch, out);
	if (text_starts_with(path, INCIDENT_PATH))
		return write_incident(watch, path + strlen(INCIDENT_PATH), out);
	return fail(ENOENT, "there is no such page; the incidents are at /");
}
