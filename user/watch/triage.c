/* Decides what becomes of each occurrence: a count, a line, a trace, a span. */
#include <limits.h>
#include <string.h>

#include "base/descriptors.h"
#include "base/lock.h"
#include "session/excerpt.h"
#include "session/usual_times.h"
#include "watch/watch.h"

#define LINE_PERIOD SECOND
#define TRACE_PERIOD SECOND
/* The last half is for incidents that have no trace yet. */
#define TRACE_BURST 40
#define SUMMARY_DELAY (10 * SECOND)
#define FEW_SAMPLES 3

struct triage {
	struct watch *watch;
	bool are_ongoing;
	uint64_t now, date_offset;
};

static void find_target(const struct watch *watch, const struct incident *incident, uint32_t pid,
			char target[TARGET_NAME_SIZE])
{
	if (!process_table_target(watch->recording->processes, (pid_t)pid, target))
		snprintf(target, TARGET_NAME_SIZE, "%s",
			 incident_text(incident, FACT_THREAD_NAME) ?: "?");
}

/* Where a thread was when it lost its CPU, or at one or two samples, is chance. */
static uint64_t kind_of(const struct watch *watch, const struct incident *incident,
			const struct occurrence *occurrence)
{
	const struct trace_method *function = incident_function(incident);
	bool is_telling = incident->cause == CAUSE_BLOCKED ||
			  (incident->cause == CAUSE_RUNNING && occurrence->samples >= FEW_SAMPLES);
	char target[TARGET_NAME_SIZE];

	find_target(watch, incident, occurrence->pid, target);
	return trace_method_hash(&(struct trace_method){
		.text = { target, is_telling && function ? function->text.name
							 : cause_name(incident->cause) } });
}

static uint64_t age_of(const struct triage *triage)
{
	return triage->now - triage->watch->catalog.start_ns;
}

static uint64_t usual_time(const struct triage *triage, const struct incident *incident,
			   const struct occurrence *occurrence)
{
	return baseline_usual(&triage->watch->baseline,
			      kind_of(triage->watch, incident, occurrence), age_of(triage));
}

static struct stall *find_stall(const struct watch *watch, uint32_t tid, uint64_t start)
{
	vec_for_each(stall, &watch->stalls)
		if (stall->tid == tid && stall->start == start)
			return stall;
	return NULL;
}

/* A stall is news again each time that it has doubled, and when it ends. */
static bool is_news(const void *context, const struct incident *incident,
		    const struct occurrence *occurrence)
{
	const struct triage *triage = context;
	const struct stall *stall = find_stall(triage->watch, occurrence->tid, occurrence->start);

	if (stall)
		return !triage->are_ongoing || occurrence->duration >= 2 * stall->reported_ns;
	return is_outlier(occurrence->duration, usual_time(triage, incident, occurrence));
}

static int learn(const struct triage *triage, const struct incident *incident)
{
	struct watch *watch = triage->watch;

	watch->occurrences_lost +=
		triage->are_ongoing ? 0 : incident->count - incident->occurrences.count;
	vec_for_each(occurrence, &incident->occurrences) {
		struct stall *stall = find_stall(watch, occurrence->tid, occurrence->start);

		if (stall)
			stall->seen_at = triage->now;
		if (triage->are_ongoing || !watch->options->learns)
			continue;
		watch->usual += !is_news(triage, incident, occurrence);
		TRY(baseline_add(&watch->baseline, kind_of(watch, incident, occurrence),
				 age_of(triage), occurrence->duration));
	}
	return 0;
}

static int make_trace(const struct triage *triage, const struct incident *incident,
		      struct output_job *job)
{
	struct watch *watch = triage->watch;
	const struct occurrence *worst = incident->occurrences.items;
	uint64_t kept = store_worst(&watch->store, incident_id(incident)).microseconds;
	char target[TARGET_NAME_SIZE];

	if (worst->duration / MICROSECOND <= kept || incident->cause == CAUSE_TRACER)
		return 0;
	if (!rate_limit_take(&watch->trace_rate, triage->now, TRACE_PERIOD,
			     kept ? TRACE_BURST / 2 : TRACE_BURST)) {
		watch->output.traces_dropped++;
		return 0;
	}
	find_target(watch, incident, worst->pid, target);
	job->file = kept_file_for(incident_id(incident), worst->start + triage->date_offset,
				  worst->duration, target);
	TRY(memory_file_open(&job->trace));
	return excerpt_write(watch->recording, incident, target, job->trace);
}

static int make_lines(const struct watch *watch, const struct notice *notice,
		      struct output_job *job)
{
	const struct watch_options *options = watch->options;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", options->store.path, job->file.name);
	TRY(notice_line(notice, NULL, options->as_json, &job->line));
	return job->trace ? notice_line(notice, path, options->as_json, &job->line_if_saved) : 0;
}

/* Returns whether the occurrence has been counted before, as a stall. */
static int track_stall(const struct triage *triage, const struct notice *notice)
{
	struct watch *watch = triage->watch;
	const struct occurrence *occurrence = notice->occurrence;
	struct stall now = {
		notice->id,	   occurrence->tid,	 occurrence->start - triage->date_offset,
		occurrence->start, occurrence->duration, triage->now
	};
	struct stall *stall = find_stall(watch, now.tid, now.start);

	if (stall)
		*stall = triage->are_ongoing ? now : watch->stalls.items[--watch->stalls.count];
	else if (triage->are_ongoing)
		TRY(vec_push(&watch->stalls, now));
	return stall != NULL;
}

static void withdraw_stalls(struct watch *watch, const struct incident *incident)
{
	vec_for_each(occurrence, &incident->occurrences) {
		const struct stall *stall = find_stall(watch, occurrence->tid, occurrence->start);

		if (stall)
			summary_withdraw(
				&watch->summary, stall->id,
				&(struct occurrence){ .tid = stall->tid, .start = stall->date });
	}
}

/* `job` is for the incident's worst occurrence, and else NULL. */
static int publish(const struct triage *triage, struct summary_entry *entry,
		   const struct incident *incident, const struct occurrence *occurrence,
		   struct output_job *job)
{
	struct watch *watch = triage->watch;
	char target[TARGET_NAME_SIZE];
	struct notice notice = { incident,
				 occurrence,
				 target,
				 incident_id(incident),
				 entry->incident.count,
				 usual_time(triage, incident, occurrence),
				 triage->are_ongoing };

	find_target(watch, incident, occurrence->pid, target);

	int is_counted = track_stall(triage, &notice);

	TRY(is_counted);
	TRY(metrics_add(&watch->metrics, &notice, is_counted));
	if (incident->cause == CAUSE_TRACER)
		return 0;
	if (watch->exporter)
		TRY(otlp_export(watch->exporter, &notice));
	if (!job || (!job->trace && !is_counted && triage->now < entry->printed_at + LINE_PERIOD))
		return 0;
	entry->printed_at = triage->now;
	return make_lines(watch, &notice, job);
}

static int count_and_publish(const struct triage *triage, struct incident *incident,
			     struct output_job *job)
{
	struct watch *watch = triage->watch;
	struct summary_entry *entry;

	LOCK_SCOPE(&watch->lock);
	withdraw_stalls(watch, incident);
	incident_shift(incident, triage->date_offset);

	int added = summary_add(&watch->summary, incident, &entry);

	for (int i = 0; i < added; i++)
		TRY(publish(triage, entry, incident, &incident->occurrences.items[i],
			    i ? NULL : job));
	return added;
}

static int take_incident(const struct triage *triage, struct incident *incident)
{
	CLEANUP(output_job_deinit) struct output_job job = { 0 };
	struct watch *watch = triage->watch;

	TRY(make_trace(triage, incident, &job));
	TRY(count_and_publish(triage, incident, &job));
	watch->summary_due = MIN(watch->summary_due, triage->now + (job.trace ? 0 : SUMMARY_DELAY));
	if (job.line)
		output_send(&watch->output, &job);
	return 0;
}

int watch_take_incidents(struct watch *watch, bool are_ongoing)
{
	if (!watch->recording->incidents.list.count)
		return 0;

	CLEANUP(incidents_deinit) struct incidents found = watch->recording->incidents;
	const struct recording_options *targets = &watch->options->recording;
	struct triage triage = { watch, are_ongoing, clock_now(), clock_date_of(0) };

	watch->recording->incidents = (struct incidents){ 0 };
	watch->occurrences_lost += found.left_out;
	vec_for_each(incident, &found.list)
		TRY(learn(&triage, incident));
	incidents_choose(&found, is_news, &triage);
	/* The kernel times all requests together. */
	if (targets->selectors.list.count + targets->more_targets.list.count == 1)
		TRY(usual_times_add(watch->recording, &found));
	vec_for_each(incident, &found.list)
		TRY(take_incident(&triage, incident));
	return 0;
}
