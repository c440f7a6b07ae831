/* Detaches, and completes a trace: the recording's own, or a snapshot of it. */
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "session/notes.h"
#include "session/recording.h"
#include "session/usual_times.h"

static int look_at_threads(struct recording *recording)
{
	hooks_settle_counters(recording->hooks);
	return drain_inspect_threads(recording->drain);
}

/* The probes go first, as the follower's thread may be in the midst of planning. */
static int remove_probes(struct recording *recording)
{
	probe_set_cancel(recording->set);

	int watched = recording->watchdog ? watchdog_stop(recording->watchdog) : 0;
	int governed = governor_loop_stop(recording->loop);

	probe_set_drop_all(recording->set);
	probe_set_await_removals(recording->set);
	recording->left_at = clock_now();
	log_debug("%.4f detached in %.1f ms", (double)recording->left_at / SECOND,
		  (double)(recording->left_at - recording->end) / MILLISECOND);
	return governed ?: watched;
}

int recording_stop(struct recording *recording)
{
	int inspected = look_at_threads(recording) ?: drain_end_goroutines(recording->drain);

	recording->end = clock_now();
	programs_stop(recording->programs);

	int removed = recording->plan ? remove_probes(recording) : 0;
	int followed = follower_stop(recording->follower);

	if (recording->checker)
		checker_stop(recording->checker);
	if (!recording->plan)
		return followed ?: inspected;
	write_guard_release(&recording->prober->guard);
	follower_warn_of_debuggers(recording->follower);
	return removed ?: followed ?: inspected ?: governor_loop_finish(recording->loop);
}

/* Each has a track of its own, as it concerns all of a process's threads. */
static int add_unprobed_intervals(struct recording *recording, uint64_t end, struct track_sink sink)
{
	struct unprobed_interval interval;

	for (size_t i = 0; recording->options.clock != CLOCK_IS_CPU && recording->prober &&
			   prober_interval(recording->prober, i, &interval);
	     i++) {
		struct track track = { .pid = (uint32_t)interval.pid,
				       .tid = (uint32_t)interval.pid,
				       .name = "unprobed" };
		uint64_t start = MIN(MAX(interval.start, recording->catalog->start_ns), end);
		struct ring_event events[] = { { start, LABEL_UNPROBED, EVENT_ENTRY, 0 },
					       { MAX(MIN(interval.end, end), start), LABEL_UNPROBED,
						 EVENT_EXIT, 0 } };

		track_numbers_assign(&recording->track_numbers, &track);
		TRY(sink.add(sink.context, &track, events, ARRAY_SIZE(events)));
	}
	return 0;
}

static int close_trace(struct recording *recording, struct trace_ending *ending)
{
	/* A large process takes a while to be reaped, which is no part of its open calls. */
	ending->time = MAX(ending->drained.process_ended_at ?: ending->time,
			   timeline_totals(ending->timeline).latest);
	TRY(add_unprobed_intervals(recording, ending->time, timeline_sink(ending->timeline)));
	TRY(incidents_trim(&recording->incidents));
	TRY(usual_times_add(recording, &recording->incidents));
	TRY(origin_add(&recording->origin, &recording->incidents, ending->catalog));
	return notes_add(recording, ending);
}

static int copy_rest(struct recording *recording, struct track_sink sink,
		     struct trace_ending *ending)
{
	struct explainer_output output = { .explainer = recording->explainer,
					   .sink = sink,
					   .is_final = !ending->is_snapshot };

	return drain_copy(recording->drain, ending->time, explainer_batch_sink(&output),
			  &ending->drained);
}

int recording_finish(struct recording *recording)
{
	struct trace_ending ending = { .catalog = recording->catalog,
				       .timeline = recording->timeline,
				       .time = recording->end };

	TRY(drain_poll(recording->drain, true));
	TRY(copy_rest(recording, timeline_sink(ending.timeline), &ending));
	return close_trace(recording, &ending);
}

struct gathering {
	struct backlog *runs;
	uint64_t until;
};

/* Threads are copied one after another, so all are cut back to one moment, unless that leaves
 * nothing. */
static int gather(void *context, const struct track *track, const struct ring_event *events,
		  size_t count)
{
	struct gathering *gathering = context;
	size_t kept = count;

	while (kept && events[kept - 1].time > gathering->until)
		kept--;
	return backlog_add(gathering->runs, track, events, kept ?: count);
}

int recording_snapshot(struct recording *recording, struct trace_catalog *catalog,
		       struct trace_sink sink)
{
	AUTO(backlog) newest = NULL;
	AUTO(timeline) timeline = NULL;

	catalog->start_ns = recording->catalog->start_ns;
	TRY(recording_make_timeline(recording, catalog, sink, 0, &timeline));
	TRY(backlog_create(SIZE_MAX / sizeof(struct ring_event), &newest));
	if (!recording->end)
		TRY(look_at_threads(recording));

	struct trace_ending ending = { .catalog = catalog,
				       .timeline = timeline,
				       .time = recording->end ?: clock_now(),
				       .is_snapshot = true };

	TRY(copy_rest(recording,
		      (struct track_sink){ gather, &(struct gathering){ newest, ending.time } },
		      &ending));
	drain_release_rings(recording->drain);
	ending.drained.overwritten += backlog_forgotten(recording->backlog);
	TRY(backlog_replay(recording->backlog, timeline_sink(timeline)));
	TRY(backlog_replay(newest, timeline_sink(timeline)));
	return close_trace(recording, &ending);
}
