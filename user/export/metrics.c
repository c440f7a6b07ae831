#include "export/metrics.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "base/text.h"

/* Beyond the first, new functions are "other", and beyond the second so are new targets. */
#define MAX_NAMED_FUNCTIONS 100
#define MAX_NAMED_TARGETS 200
#define OTHER "other"
#define HISTOGRAM "tracer_incident_duration_seconds"

static const uint64_t bounds_ms[DURATION_BOUNDS] = { 10,  25,	50,   100,   250,
						     500, 1000, 2500, 10000, 60000 };

void metrics_deinit(struct metrics *metrics)
{
	vec_free(&metrics->series);
}

static struct series *find(const struct metrics *metrics, const struct series *wanted)
{
	vec_for_each(series, &metrics->series)
		if (series->cause == wanted->cause && strcmp(series->target, wanted->target) == 0 &&
		    strcmp(series->function, wanted->function) == 0)
			return series;
	return NULL;
}

static int find_or_add(struct metrics *metrics, const struct notice *notice, struct series **found)
{
	const struct trace_method *function = incident_function(notice->incident);
	struct series wanted = { .cause = notice->incident->cause };

	text_escape(notice->target, wanted.target, sizeof(wanted.target));
	text_escape(function && wanted.cause != CAUSE_STOPPED ? function->text.name : "unknown",
		    wanted.function, sizeof(wanted.function));
	if (!find(metrics, &wanted) && metrics->series.count >= MAX_NAMED_FUNCTIONS) {
		strcpy(wanted.function, OTHER);
		metrics->over_cap++;
	}
	if (!find(metrics, &wanted) && metrics->series.count >= MAX_NAMED_TARGETS)
		strcpy(wanted.target, OTHER);
	if ((*found = find(metrics, &wanted)))
		return 0;
	TRY(vec_push(&metrics->series, wanted));
	*found = vec_last(&metrics->series);
	return 0;
}

int metrics_add(struct metrics *metrics, const struct notice *notice, bool is_counted)
{
	uint64_t duration = notice->occurrence->duration;
	struct series *series;

	TRY(find_or_add(metrics, notice, &series));
	series->count += !is_counted;
	if (notice->is_ongoing)
		return 0;
	series->ended++;
	series->total_ns += duration;
	for (size_t i = 0; i < DURATION_BOUNDS; i++)
		series->at_most[i] += duration <= bounds_ms[i] * MILLISECOND;
	return 0;
}

/* The text has no control characters. */
static void write_label(FILE *out, const char *name, const char *value)
{
	fprintf(out, "%s=\"", name);
	for (; *value; value++)
		fprintf(out, "%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
	fputc('"', out);
}

/* Leaves the braces open. */
static void begin_sample(FILE *out, const char *name, const struct series *series)
{
	fputs(name, out);
	write_label(out, "{target", series->target);
	write_label(out, ",function", series->function);
	write_label(out, ",cause", cause_name(series->cause) ?: "unknown");
}

static void write_histogram(FILE *out, const struct series *series)
{
	for (size_t i = 0; i < DURATION_BOUNDS; i++) {
		begin_sample(out, HISTOGRAM "_bucket", series);
		fprintf(out, ",le=\"%g\"} %" PRIu64 "\n", (double)bounds_ms[i] / 1000,
			series->at_most[i]);
	}
	begin_sample(out, HISTOGRAM "_bucket", series);
	fprintf(out, ",le=\"+Inf\"} %" PRIu64 "\n", series->ended);
	begin_sample(out, HISTOGRAM "_sum", series);
	fprintf(out, "} %.9f\n", (double)series->total_ns / SECOND);
	begin_sample(out, HISTOGRAM "_count", series);
	fprintf(out, "} %" PRIu64 "\n", series->ended);
}

void metric_begin(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metric_write(FILE *out, const char *name, const char *type, const char *help, double value)
{
	metric_begin(out, name, type, help);
	fprintf(out, "%s %.15g\n", name, value);
}

void metrics_write(const struct metrics *metrics, FILE *out)
{
	metric_begin(out, "tracer_incidents_total", "counter",
		     "Occurrences of slow work, with stalls that have not ended.");
	vec_for_each(series, &metrics->series) {
		begin_sample(out, "tracer_incidents_total", series);
		fprintf(out, "} %" PRIu64 "\n", series->count);
	}
	metric_begin(out, HISTOGRAM, "histogram", "How long the occurrences that have ended took.");
	vec_for_each(series, &metrics->series)
		write_histogram(out, series);
}

static size_t count_descriptors(void)
{
	AUTO_CLOSEDIR DIR *list = opendir("/proc/self/fd");
	size_t count = 0;

	for (const struct dirent *entry; list && (entry = readdir(list));)
		count += *entry->d_name != '.';
	return count;
}

void process_metrics_write(FILE *out)
{
	unsigned long long resident_kib = 0;

	procfs_number("/proc/self/status", "VmRSS:", 10, &resident_kib);
	metric_write(out, "process_cpu_seconds_total", "counter",
		     "CPU time of tracer's own process.",
		     (double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / SECOND);
	metric_write(out, "process_resident_memory_bytes", "gauge",
		     "Memory of tracer's own process.", 1024 * (double)resident_kib);
	metric_write(out, "process_open_fds", "gauge", "Descriptors of tracer's own process.",
		     (double)count_descriptors());
}
