#include "session/recording.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "kernel/calibration.h"
#include "process/process.h"
#include "session/notes.h"
#include "session/pricing.h"
#include "session/usual_times.h"

#define BACKLOG_EVENTS (1U << 19)
#define WATCH_BACKLOG_EVENTS (1U << 16)
/* Lets work gather when threads come and go by the thousand. */
#define DRAIN_PAUSE (200 * MICROSECOND)
#define DRAIN_PERIOD (100 * MILLISECOND)
#define WATCH_DRAIN_PERIOD (250 * MILLISECOND)
/* Soon enough to read a brief process's map. */
#define SAMPLING_PERIOD (10 * MILLISECOND)
/* For so long after the start, samples reach the spot checker as soon as they can. */
#define SUSPECT_SEARCH (500 * MILLISECOND)
#define SUMMARY_BYTES 2500
/* A little more than the most that an attach is priced at. */
#define ATTACH_TIME (2 * SECOND)

static int prepare_probes(struct recording *recording)
{
	TRY(attacher_create(recording->options.backend, recording->programs, recording->workers,
			    &recording->attacher));
	TRY(calibrate(recording->attacher, plan_uses_return_probes(recording->plan)));
	log_debug("%.4f calibrated", (double)clock_now() / SECOND);
	return probe_set_create(recording->attacher, recording->plan, &recording->set);
}

static int make_timeline(const struct recording *recording, struct trace_catalog *catalog,
			 struct trace_sink sink, uint64_t largest_file, struct timeline **timeline)
{
	uint64_t summary_bytes = SUMMARY_BYTES + strlen(recording->options.command_line) +
				 strlen(recording->target_command);

	catalog->clock = recording->options.clock;
	return timeline_create(
		&(struct timeline_config){ &recording->labels, catalog, sink,
					   (uint32_t)recording->target,
					   &recording->options.counters,
					   largest_file ? largest_file - summary_bytes : 0 },
		timeline);
}

static int take_drained(void *context, const struct track *track, const struct ring_event *events,
			size_t count)
{
	struct recording *recording = context;
	struct track_sink timeline = timeline_sink(recording->timeline);

	TRY(backlog_add(recording->backlog, track, events, count));
	return recording->timeline ? timeline.add(timeline.context, track, events, count) : 0;
}

static int prepare_collecting(struct recording *recording)
{
	struct programs *programs = recording->programs;
	struct explainer_config explaining = { .programs = programs,
					       .contexts = recording->contexts,
					       .labels = &recording->labels,
					       .selection = recording->options.selection,
					       .processes = recording->processes,
					       .runtimes = recording->runtimes,
					       .warnings = &recording->warnings,
					       .incidents = &recording->incidents };

	if (recording->checker)
		explaining.suspects = checker_sink(recording->checker);
	TRY(explainer_create(&explaining, &recording->explainer));
	recording->output = (struct explainer_output){ .explainer = recording->explainer,
						       .sink = { take_drained, recording } };
	TRY(hooks_create(programs, &recording->options.counters, &recording->hooks));

	struct drain_config draining = { .programs = programs,
					 .slots = recording->slots,
					 .hooks = recording->hooks,
					 .track_numbers = &recording->track_numbers,
					 .runtimes = recording->runtimes,
					 .warnings = &recording->warnings,
					 .samples = explainer_sample_sink(recording->explainer),
					 .batches = explainer_batch_sink(&recording->output),
					 .target = recording->target,
					 .max_bytes = recording->options.max_bytes };

	return drain_create(&draining, &recording->drain);
}

int recording_create(const struct loader *loader, struct plan *plan, struct trace_catalog *catalog,
		     struct trace_sink sink, struct recording **out)
{
	const struct recording_options *options = &loader->options;
	pid_t target = loader->target;
	AUTO(recording) recording = calloc(1, sizeof(*recording));

	if (!recording)
		return fail_memory();
	*recording = (struct recording){ .options = *options,
					 .target = target,
					 .plan = plan,
					 .catalog = catalog,
					 .workers = loader->workers,
					 .programs = loader->programs,
					 .slots = loader->slots };
	process_command_line(target, recording->target_command, sizeof(recording->target_command));
	if (target)
		origin_init(&recording->origin, loader->image);
	warnings_init(&recording->warnings);
	TRY(labels_init(&recording->labels, plan));
	TRY(process_table_create(loader->cache, &recording->processes));
	if (plan)
		TRY(prepare_probes(recording));
	else
		TRY(meter_create(recording->programs, recording->slots, NULL, recording->processes,
				 &recording->meter));
	if (!options->is_watch)
		TRY(make_timeline(recording, catalog, sink, options->largest_file,
				  &recording->timeline));
	TRY(backlog_create(options->is_watch ? WATCH_BACKLOG_EVENTS : BACKLOG_EVENTS,
			   &recording->backlog));
	if (recording->programs->config.settings.spot_checks)
		TRY(checker_create(
			&(struct checker_config){ .programs = recording->programs,
						  .image = loader->image,
						  .standing_plan = plan,
						  .selection = options->checked_selection,
						  .warnings = &recording->warnings,
						  .budget = options->budget },
			&recording->checker));
	if (options->contexts.count) {
		TRY(contexts_create(&options->contexts, recording->programs, loader->cache,
				    &recording->contexts));
		TRY(contexts_admit(recording->contexts, target));
	}
	TRY(runtime_table_create(recording->programs, recording->processes, &recording->warnings,
				 &recording->runtimes));
	if (recording->programs->config.settings.tick_ns)
		TRY(runtime_table_admit(recording->runtimes, target));
	TRY(prepare_collecting(recording));
	*out = TAKE(recording);
	return 0;
}

void recording_destroy(struct recording *recording)
{
	if (!recording)
		return;
	checker_destroy(recording->checker);
	incidents_deinit(&recording->incidents);
	follower_destroy(recording->follower);
	watchdog_destroy(recording->watchdog);
	governor_loop_destroy(recording->loop);
	meter_destroy(recording->meter);
	probe_set_destroy(recording->set);
	prober_destroy(recording->prober);
	attacher_destroy(recording->attacher);
	drain_destroy(recording->drain);
	hooks_destroy(recording->hooks);
	explainer_destroy(recording->explainer);
	contexts_destroy(recording->contexts);
	runtime_table_destroy(recording->runtimes);
	process_table_destroy(recording->processes);
	vec_free(&recording->track_numbers.free);
	backlog_destroy(recording->backlog);
	timeline_destroy(recording->timeline);
	labels_deinit(&recording->labels);
	free(recording);
}

static int prepare_governor(struct recording *recording, const struct target *target)
{
	const struct recording_options *options = &recording->options;
	struct governor_loop_config governing = { .attacher = recording->attacher,
						  .slots = recording->slots,
						  .processes = recording->processes,
						  .set = recording->set,
						  .plan = recording->plan,
						  .budget = options->budget };

	TRY(governor_loop_create(&governing, &recording->loop));
	if (options->budget <= 0)
		return 0;
	return watchdog_create(
		&(struct watchdog_config){ .programs = recording->programs,
					   .slots = recording->slots,
					   .set = recording->set,
					   .loop = recording->loop,
					   .warnings = &recording->warnings,
					   .budget = options->budget,
					   .is_launched = target->is_launched,
					   .changes_are_slow =
						   options->backend->is_slow_to_change },
		&recording->watchdog);
}

static int prepare_prober(struct recording *recording, const struct target *target)
{
	const struct recording_options *options = &recording->options;

	TRY(prepare_governor(recording, target));
	return prober_create(
		&(struct prober_config){ .selection = options->selection,
					 .backend = options->backend,
					 .budget = options->budget,
					 .prices_attaches = pricing_applies(options),
					 .has_cpu_clock = options->clock != CLOCK_IS_WALL,
					 .processes = recording->processes,
					 .programs = recording->programs,
					 .plan = recording->plan,
					 .set = recording->set,
					 .loop = recording->loop,
					 .watchdog = recording->watchdog,
					 .warnings = &recording->warnings,
					 .target = recording->target },
		&recording->prober);
}

static int attach_processes(struct recording *recording, const struct target *target, int cancel_fd)
{
	struct plan *plan = recording->plan;
	size_t planned = plan ? plan_traced_count(plan) : 0;
	bool is_timed = !target->is_held && pricing_applies(&recording->options);

	if (plan)
		TRY(prepare_prober(recording, target));
	TRY(follower_create(
		&(struct follower_config){ recording->programs, recording->processes,
					   recording->target, &recording->options.more_targets,
					   !recording->options.no_children, target->is_launched,
					   &recording->warnings, recording->prober,
					   &recording->options.selectors, recording->hooks },
		&recording->follower));
	TRY(follower_find(recording->follower));
	if (plan)
		TRY(hooks_find_threads(recording->hooks));
	TRY(follower_attach(recording->follower,
			    (struct attach_limits){ .is_before_start = true,
						    .is_running = !target->is_held,
						    .cancel_fd = cancel_fd,
						    .deadline = is_timed ? clock_now() + ATTACH_TIME
									 : FOREVER },
			    &recording->functions_traced));
	if (planned && !plan_traced_count(plan))
		return fail(
			ENOEXEC,
			"the kernel refused to probe every chosen function; choose others with -f");
	return 0;
}

/* Before any probe is placed, so that it measures what attaching costs too. */
static int start_sampler(struct recording *recording)
{
	int result = recording->programs->config.settings.tick_ns
			     ? hooks_start_ticks(recording->hooks)
			     : 0;

	if (result < 0 && recording->options.mode == MODE_SAMPLE)
		return result;
	if (result < 0)
		log_info("what runs inside slow calls will not be shown: %s", error_message());
	if (!recording->plan)
		programs_sample_all(recording->programs);
	return 0;
}

int recording_start(struct recording *recording, const struct target *target, int cancel_fd)
{
	uint64_t began = clock_now();

	recording->is_launched = target->is_launched;
	TRY(start_sampler(recording));
	TRY(attach_processes(recording, target, cancel_fd));
	TRY(hooks_start(recording->hooks));

	uint64_t start = recording->catalog->start_ns = clock_now();

	log_debug("%.4f attached", (double)start / SECOND);
	recording->exposed_at = target->is_held ? start : began;
	recording->programs->trigger_state->is_armed = true;
	explainer_start(recording->explainer, start,
			!target->is_held && !recording->options.is_watch);
	if (recording->plan) {
		probe_set_go_live(recording->set, start);
		TRY(governor_loop_start(recording->loop));
	}
	/* The stacks of waiting threads are to be read before they wake. */
	TRY(drain_poll(recording->drain, true));
	if (recording->checker)
		TRY(checker_start(recording->checker));
	return follower_start(recording->follower);
}

bool recording_has_probes(const struct recording *recording)
{
	return recording->plan && !probe_set_is_cancelled(recording->set);
}

int recording_pause(struct recording *recording)
{
	if (recording->checker)
		TRY(checker_stop(recording->checker));
	if (!recording->plan)
		return 0;
	TRY(follower_stop(recording->follower));
	follower_warn_of_debuggers(recording->follower);
	recording->paused_at = clock_now();
	prober_pause(recording->prober);
	if (recording->watchdog)
		watchdog_allow_stop(recording->watchdog, true);
	return 0;
}

int recording_resume(struct recording *recording)
{
	if (recording->checker)
		TRY(checker_start(recording->checker));
	if (!recording->plan)
		return 0;
	if (recording->watchdog)
		watchdog_allow_stop(recording->watchdog, false);
	TRY(follower_resume(recording->follower, recording->paused_at));
	return follower_start(recording->follower);
}

enum {
	PROCESSES_ENDED,
	GOVERNOR_FAILED,
	DRAIN_WAKEUP
};

/* BPF wakes the drain for each new thread and program, so an idle target needs no haste. */
static uint64_t drain_period(const struct recording *recording)
{
	uint64_t now = clock_now();
	bool seeks_suspects =
		recording->checker && now < recording->catalog->start_ns + SUSPECT_SEARCH;
	bool wants_samples = seeks_suspects || follower_totals(recording->follower).only_sampled;

	if (recording->options.is_watch)
		return WATCH_DRAIN_PERIOD;
	return wants_samples && now < drain_last_sample(recording->drain) + DRAIN_PERIOD +
						SAMPLING_PERIOD
		       ? SAMPLING_PERIOD
		       : DRAIN_PERIOD;
}

uint64_t recording_prepare_wait(const struct recording *recording,
				struct pollfd events[RECORDING_EVENTS])
{
	events[PROCESSES_ENDED] =
		(struct pollfd){ .fd = follower_ended_fd(recording->follower), .events = POLLIN };
	events[GOVERNOR_FAILED] =
		(struct pollfd){ .fd = recording->loop ? governor_loop_failure_fd(recording->loop)
						       : -1,
				 .events = POLLIN };
	events[DRAIN_WAKEUP] =
		(struct pollfd){ .fd = programs_wakeup_fd(recording->programs, WAKE_DRAIN),
				 .events = POLLIN };
	if (slots_are_growing(recording->slots))
		return clock_now() + DRAIN_PAUSE;
	return MIN(recording->drain_due, drain_goroutines_due(recording->drain));
}

int recording_step(struct recording *recording, const struct pollfd events[RECORDING_EVENTS],
		   bool sink_has_room)
{
	struct load load;

	if (follower_totals(recording->follower).has_survivors)
		drain_outlive_target(recording->drain);
	if (events[PROCESSES_ENDED].revents || events[GOVERNOR_FAILED].revents)
		return true;
	if (clock_now() >= drain_goroutines_due(recording->drain)) {
		TRY(drain_poll_goroutines(recording->drain));
		if (clock_now() < recording->drain_due && !events[DRAIN_WAKEUP].revents &&
		    !slots_are_growing(recording->slots))
			return false;
	}
	if (events[DRAIN_WAKEUP].revents)
		clock_sleep(DRAIN_PAUSE);
	programs_clear_wakeup(recording->programs, WAKE_DRAIN);
	TRY(drain_poll(recording->drain, sink_has_room));
	recording->drain_due = clock_next_beat(drain_period(recording));
	TRY(process_table_sweep(recording->processes));
	if (recording->meter && !recording->options.is_watch)
		TRY(meter_read(recording->meter, clock_now(), NULL, &load));
	return recording->timeline && timeline_totals(recording->timeline).is_full;
}

int recording_forget(struct recording *recording)
{
	backlog_destroy(TAKE(recording->backlog));
	TRY(backlog_create(WATCH_BACKLOG_EVENTS, &recording->backlog));
	TRY(explainer_forget(recording->explainer));
	drain_repeat_waits(recording->drain);
	return 0;
}

int recording_find_stuck(struct recording *recording, uint64_t age, struct track_sink sink)
{
	struct explainer_output output = { .explainer = recording->explainer,
					   .sink = sink,
					   .stuck_before = clock_now() - age };

	return drain_peek(recording->drain, explainer_stuck_filter(&output),
			  explainer_stuck_sink(&output));
}

const struct meter *recording_meter(const struct recording *recording)
{
	return recording->meter ?: governor_loop_meter(recording->loop);
}

struct recording_progress recording_progress(const struct recording *recording)
{
	struct drain_totals drained = drain_totals(recording->drain);
	uint64_t now = clock_now();

	return (struct recording_progress){
		.elapsed_ns = now - recording->catalog->start_ns,
		.events = recording->options.mode == MODE_ALL_METHODS
				  ? drained.written
				  : timeline_totals(recording->timeline).events,
		.lost_events = notes_lost_events(recording, &drained),
		.overhead = meter_share(recording_meter(recording), now - recording->exposed_at),
	};
}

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
	TRY(make_timeline(recording, catalog, sink, 0, &timeline));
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
