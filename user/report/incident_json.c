/* The keys are a promise to scripts: add some, and never change one. docs/reports.md lists them. */
#include "report/report.h"

static void write_occurrence(struct json_writer *json, const struct incident *incident,
			     const struct occurrence *occurrence)
{
	static const struct {
		const char *key;
		enum fact_kind kind;
	} texts[] = { { "request", FACT_REQUEST },
		      { "peer", FACT_CLIENT },
		      { "traceparent", FACT_TRACE_PARENT },
		      { "args", FACT_ARGUMENTS } };

	json_open(json, NULL, '{');
	json_unsigned(json, "pid", occurrence->pid);
	json_unsigned(json, "tid", occurrence->tid);
	json_unsigned(json, "start_ns", occurrence->start);
	json_unsigned(json, "duration_ns", occurrence->duration);
	/* With an end that was not seen there is no bound, and 0 would claim that both were. */
	json_unsigned(json, "uncertainty_ns",
		      occurrence->is_lower_bound ? occurrence->duration : occurrence->uncertainty);
	json_bool(json, "lower_bound", occurrence->is_lower_bound);
	json_unsigned(json, "samples", occurrence->samples);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		json_text(json, texts[i].key, occurrence_text(incident, occurrence, texts[i].kind));
	json_close(json, '}');
}

static void write_frames(struct json_writer *json, const char *key, const struct incident *incident,
			 enum fact_kind kind)
{
	json_open(json, key, '[');
	vec_for_each(note, &incident->facts)
		if (note->fact.kind == kind)
			json_text(json, NULL, note->fact.text);
	json_close(json, ']');
}

/* Writes null, and returns false, if there is nothing to put in it. */
static bool open_if(struct json_writer *json, const char *key, bool exists)
{
	if (exists)
		json_open(json, key, '{');
	else
		json_text(json, key, NULL);
	return exists;
}

static void write_number_or_null(struct json_writer *json, const char *key, uint64_t number)
{
	if (number)
		json_unsigned(json, key, number);
	else
		json_text(json, key, NULL);
}

/* `source` may be NULL. */
static void write_source(struct json_writer *json, const struct incident_fact *source)
{
	json_text(json, "source", source && source->source.line ? source->text : NULL);
	write_number_or_null(json, "line", source ? source->source.line : 0);
	json_bool(json, "inlined", source && source->source.is_inlined);
}

static void write_sources(struct json_writer *json, const struct incident *incident)
{
	write_source(json, incident_source(incident, FACT_SOURCE, incident->function));
	json_open(json, "frames", '[');
	for (size_t i = 0; i < incident->stack.count; i++) {
		json_open(json, NULL, '{');
		json_text(json, "name", incident->stack.items[i].text.name);
		json_text(json, "module", incident->stack.items[i].text.module);
		write_source(json, incident_source(incident, FACT_SOURCE, i));
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void write_runtime(struct json_writer *json, const struct incident *incident)
{
	const struct incident_fact *thread = incident_fact(incident, FACT_THREAD_NAME),
				   *runtime = incident_fact(incident, FACT_RUNTIME);

	write_number_or_null(json, "goroutine", thread ? thread->goroutine : 0);
	json_unsigned(json, "collecting_percent",
		      runtime ? runtime->runtime.collecting_percent : 0);
	json_bool(json, "blocks_event_loop", runtime && runtime->runtime.blocks_event_loop);
	json_bool(json, "pauses_all_threads", runtime && runtime->runtime.pauses_all_threads);
}

static void write_wait(struct json_writer *json, const struct incident *incident)
{
	if (!open_if(json, "wait", incident->cause == CAUSE_BLOCKED))
		return;
	json_text(json, "system_call", incident->system_call);
	json_text(json, "park_reason", incident_text(incident, FACT_PARK_REASON));
	json_text(json, "file", incident_text(incident, FACT_FILE));
	json_text(json, "peer", incident_text(incident, FACT_PEER));
	json_text(json, "lock", incident_text(incident, FACT_LOCK));
	write_frames(json, "kernel_stack", incident, FACT_KERNEL_FRAME);
	json_close(json, '}');
}

static void write_thread(struct json_writer *json, const struct incident_fact *fact)
{
	json_unsigned(json, "pid", fact->culprit.pid);
	json_unsigned(json, "tid", fact->culprit.tid);
	json_text(json, "name", fact->text);
}

static void write_culprit(struct json_writer *json, const struct incident *incident)
{
	const struct incident_fact *culprit = incident_fact(incident, FACT_CULPRIT),
				   *queue = incident_fact(incident, FACT_QUEUE);

	if (!open_if(json, "culprit", culprit) || !culprit)
		return;
	write_thread(json, culprit);
	write_number_or_null(json, "goroutine", culprit->culprit.goroutine);
	write_frames(json, "stack", incident, FACT_CULPRIT_FRAME);
	write_source(json, incident_fact(incident, FACT_CULPRIT_SOURCE));
	json_text(json, "park_reason", incident_text(incident, FACT_CULPRIT_PARK_REASON));
	json_text(json, "state", incident_text(incident, FACT_CULPRIT_STATE));
	json_text(json, "system_call", incident_text(incident, FACT_CULPRIT_SYSTEM_CALL));
	json_text(json, "request", incident_text(incident, FACT_CULPRIT_REQUEST));
	write_frames(json, "release_stack", incident, FACT_RELEASE_FRAME);
	if (open_if(json, "queue", queue) && queue) {
		write_thread(json, queue);
		json_unsigned(json, "length", queue->queue.length);
		json_close(json, '}');
	}
	json_close(json, '}');
}

static void write_comparisons(struct json_writer *json, const struct incident *incident)
{
	const struct incident_fact *usual = incident_fact(incident, FACT_USUAL),
				   *quota = incident_fact(incident, FACT_QUOTA);

	if (open_if(json, "usual", usual) && usual) {
		json_text(json, "function", *usual->text ? usual->text : NULL);
		json_unsigned(json, "duration_ns", usual->usual.ns);
		json_unsigned(json, "count", usual->usual.count);
		json_close(json, '}');
	}
	if (open_if(json, "limit", quota) && quota) {
		json_text(json, "cgroup", quota->text);
		json_unsigned(json, "quota_ns", quota->quota.ns);
		json_unsigned(json, "period_ns", quota->quota.period_ns);
		json_close(json, '}');
	}
}

static void write_chains(struct json_writer *json, const char *key, const struct incident *incident,
			 enum fact_kind kind)
{
	json_open(json, key, '[');
	vec_for_each(note, &incident->facts) {
		if (note->fact.kind != kind)
			continue;
		json_open(json, NULL, '{');
		json_text(json, "calls", note->fact.text);
		json_unsigned(json, "percent", note->fact.percent);
		json_close(json, '}');
	}
	json_close(json, ']');
}

void report_incidents_json(struct json_writer *json, const struct incidents *incidents)
{
	json_open(json, "incidents", '[');
	vec_for_each(incident, &incidents->list) {
		const struct trace_method *function = incident_function(incident);

		json_open(json, NULL, '{');
		json_text(json, "function", function ? function->text.name : NULL);
		json_open(json, "stack", '[');
		vec_for_each(frame, &incident->stack)
			json_text(json, NULL, frame->text.name);
		json_close(json, ']');
		json_text(json, "cause", cause_name(incident->cause));
		json_unsigned(json, "count", incident->count);
		json_unsigned(json, "total_ns", incident->total_ns);
		json_unsigned(json, "max_ns", incident_max_ns(incident));
		json_open(json, "occurrences", '[');
		vec_for_each(occurrence, &incident->occurrences)
			write_occurrence(json, incident, occurrence);
		json_close(json, ']');
		write_culprit(json, incident);
		write_wait(json, incident);
		write_frames(json, "kernel_stack", incident, FACT_KERNEL_FRAME);
		json_text(json, "stopped_by", incident_text(incident, FACT_STOPPER));
		write_sources(json, incident);
		write_runtime(json, incident);
		write_chains(json, "callees", incident, FACT_CALLEE);
		write_chains(json, "elsewhere", incident, FACT_ELSEWHERE);
		write_comparisons(json, incident);
		json_close(json, '}');
	}
	json_close(json, ']');
}
