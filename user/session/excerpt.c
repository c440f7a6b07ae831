#include "session/excerpt.h"

#include "base/clock.h"
#include "format/v2.h"
#include "session/notes.h"

#define LEAD (500 * MILLISECOND)

struct cut_track {
	VEC(uint32_t) open; /* the calls from before the start, until they have been sent */
	struct track track;
	bool has_begun;
};

/* Passes on what two processes did from `start` on. */
struct cutter {
	struct track_sink sink;
	uint64_t start;
	struct other_thread worker, culprit;
	VEC(struct cut_track) tracks; /* by serial */
};

static void cutter_deinit(struct cutter *cutter)
{
	vec_for_each(state, &cutter->tracks)
		vec_free(&state->open);
	vec_free(&cutter->tracks);
}

static int begin_track(struct cutter *cutter, struct cut_track *state)
{
	state->has_begun = true;
	state->track.has_ended = false;
	vec_for_each(function, &state->open)
		TRY(cutter->sink.add(
			cutter->sink.context, &state->track,
			&(struct ring_event){ cutter->start, *function, EVENT_BEGAN_EARLIER, 0 },
			1));
	state->open.count = 0;
	return 0;
}

static int cut_run(void *context, const struct track *track, const struct ring_event *events,
		   size_t count)
{
	struct cutter *cutter = context;

	if (track->pid != cutter->worker.pid && track->pid != cutter->culprit.pid)
		return 0;
	TRY(vec_cover(&cutter->tracks, track->serial));

	struct cut_track *state = &cutter->tracks.items[track->serial];

	state->track = *track;
	for (; count && !state->has_begun && events->time < cutter->start; events++, count--) {
		if (event_begins_call(events))
			TRY(vec_push(&state->open, events->function));
		state->open.count -= event_ends_call(events) && state->open.count;
	}
	if (count && !state->has_begun)
		TRY(begin_track(cutter, state));
	if (state->has_begun)
		TRY(cutter->sink.add(cutter->sink.context, track, events, count));
	if (track->has_ended)
		state->open.count = state->has_begun = 0;
	return 0;
}

/* Threads that did nothing in that time are left out, except for these two. */
static int add_waiting_tracks(struct cutter *cutter)
{
	vec_for_each(state, &cutter->tracks)
		if (state->track.tid == cutter->worker.tid ||
		    state->track.tid == cutter->culprit.tid)
			TRY(begin_track(cutter, state));
	return 0;
}

static int add_events(struct recording *recording, const struct incident *incident,
		      struct trace_ending *ending)
{
	const struct occurrence *worst = incident->occurrences.items;
	const struct incident_fact *culprit = incident_fact(incident, FACT_CULPRIT);
	CLEANUP(cutter_deinit)
	struct cutter cutter = { .sink = timeline_sink(ending->timeline),
				 .start = ending->catalog->start_ns,
				 .worker = { worst->pid, worst->tid } };
	struct explainer_output rest = { .explainer = recording->explainer,
					 .sink = { cut_run, &cutter } };

	if (culprit)
		cutter.culprit = (struct other_thread){ .pid = (uint32_t)culprit->culprit.pid,
							.tid = (uint32_t)culprit->culprit.tid };
	TRY(backlog_replay(recording->backlog, rest.sink));
	TRY(drain_copy(recording->drain, ending->time, explainer_batch_sink(&rest),
		       &ending->drained));
	ending->time = MAX(ending->time, timeline_totals(ending->timeline).latest);
	return add_waiting_tracks(&cutter);
}

static uint64_t start_of(const struct recording *recording, const struct incident *incident)
{
	uint64_t first = FOREVER;

	vec_for_each(occurrence, &incident->occurrences)
		first = MIN(first, occurrence->start);
	return MAX(first - MIN(first, LEAD), recording->catalog->start_ns);
}

int excerpt_write(struct recording *recording, const struct incident *incident, const char *target,
		  FILE *out)
{
	CLEANUP(trace_catalog_deinit)
	struct trace_catalog catalog = { .start_ns = start_of(recording, incident) };
	struct incidents alone = { .list = { (struct incident *)incident, 1, 1 } };
	uint32_t pid = incident->occurrences.items->pid;
	AUTO(v2_writer) writer = NULL;
	AUTO(timeline) timeline = NULL;

	TRY(v2_writer_create(out, "an incident's trace", &catalog, &writer));
	TRY(timeline_create(&(struct timeline_config){ &recording->labels, &catalog,
						       v2_writer_sink(writer), pid,
						       &recording->options.counters, 0 },
			    &timeline));

	struct trace_ending ending = { .catalog = &catalog,
				       .timeline = timeline,
				       .time = clock_now() };

	TRY(add_events(recording, incident, &ending));
	TRY(origin_add_names(&catalog, target));
	TRY(notes_add_for_watch(recording, &ending, &alone, (pid_t)pid));
	return v2_writer_finish(writer);
}
