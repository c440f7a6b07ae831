/* Creates the parts of a recording, connects them, and attaches to the target. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "kernel/calibration.h"
#include "process/process.h"
#include "session/pricing.h"
#include "session/recording.h"

#define BACKLOG_EVENTS (1U << 19)
#define WATCH_BACKLOG_EVENTS (1U << 16)
#define SUMMARY_BYTES 2500
/* A little more than the most that an attach is priced at. */
#define ATTACH_TIME (2 * SECOND)

int recording_make_timeline(const struct recording *recording, struct trace_catalog *catalog,
			    struct trace_sink sink, uint64_t largest_file,
			    struct timeline **timeline)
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

static int prepare_probes(struct recording *recording)
{
	TRY(attacher_create(recording->options.backend, recording->programs, recording->workers,
			    &recording->attacher));
	TRY(calibrate(recording->attacher, plan_uses_return_probes(recording->plan)));
	log_debug("%.4f calibrated", (double)clock_now() / SECOND);
	return probe_set_create(recording->attacher, recording->plan, &recording->set);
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
		TRY(recording_make_timeline(recording, catalog, sink, options->largest_file,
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

int recording_forget(struct recording *recording)
{
	backlog_destroy(TAKE(recording->backlog));
	TRY(backlog_create(WATCH_BACKLOG_EVENTS, &recording->backlog));
	TRY(explainer_forget(recording->explainer));
	drain_repeat_waits(recording->drain);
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
