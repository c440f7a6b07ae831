#include "record/recording.h"

#include <poll.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/procfs.h"
#include "base/task.h"
#include "kernel/calibration.h"
#include "record/notes.h"
#include "symbols/process.h"

/* docs/how-it-works.md gives the reasons for these sizes. */
#define FLIGHT_RING 32768
#define BUSY_FILTERED_RING 65536
#define BUSY_THRESHOLD (100 * MICROSECOND)
#define DEFAULT_MEMORY_CAP (UINT64_C(2) << 30)

/* A close waits 100 ms or more, and a muted probe must not queue behind others. */
#define MOST_WORKERS 512

/* Lets work gather when threads come and go by the thousand. */
#define DRAIN_PAUSE (200 * MICROSECOND)

static size_t choose_ring_events(const struct recording_options *options)
{
	bool filter = options->mode == MODE_LONG_RUNNING;
	uint64_t fallback = !filter				     ? FLIGHT_RING
			    : options->threshold_ns < BUSY_THRESHOLD ? BUSY_FILTERED_RING
								     : 0;
	size_t size = filter ? MIN_DRAINED_RING : SMALLEST_RING;

	while (size < (options->ring_events ?: fallback))
		size *= 2;
	return size;
}

static uint64_t default_memory_cap(void)
{
	unsigned long long available_kib;

	if (procfs_number("/proc/meminfo", "MemAvailable:", 10, &available_kib) < 0)
		return DEFAULT_MEMORY_CAP;
	return MIN(DEFAULT_MEMORY_CAP, available_kib * 1024 / 4);
}

static bool uses_return_probes(const struct plan *plan)
{
	vec_for_each(site, &plan->sites)
		if (site->probe.kind == SITE_RETURN_PROBE)
			return true;
	return false;
}

static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int prepare_kernel(struct recording *recording)
{
	const struct recording_options *options = &recording->options;
	struct plan *plan = recording->plan;
	struct programs_config config = {

		.uses_tracefs = options->backend == &tracefs_backend,

		.settings = { .filter = options->mode == MODE_LONG_RUNNING,
			      .overwrites = options->mode == MODE_ALL_METHODS,
			      .threshold = options->threshold_ns,
			      .bell_cost_ns =
				      options->budget > 0 ? governor_look_cost(options->budget) : 0,
			      .ring_mask = choose_ring_events(options) - 1 },
		.function_count = plan->functions.capacity,
		.site_count = plan->sites.capacity
	};
	struct process_stat stat;

	raise_descriptor_limit();
	TRY(process_read_stat(plan->image->pid, &stat));
	TRY(workers_create(MOST_WORKERS, &recording->workers));
	TRY(programs_create(&config, &recording->programs));
	log_debug("%.4f loaded", (double)clock_now() / SECOND);
	TRY(slots_create(recording->programs, recording->workers, stat.threads, options->most_bytes,
			 &recording->slots));
	TRY(attacher_create(options->backend, recording->programs, recording->workers,
			    &recording->attacher));
	TRY(calibrate(recording->attacher, uses_return_probes(plan)));
	log_debug("%.4f calibrated", (double)clock_now() / SECOND);
	return fleet_create(recording->attacher, plan, &recording->fleet);
}

int recording_create(const struct recording_options *options, struct plan *plan,
		     struct trace_catalog *catalog, struct trace_sink sink, struct recording **out)
{
	AUTO(recording) recording = calloc(1, sizeof(*recording));

	if (!recording)
		return fail_memory();
	*recording = (struct recording){ .options = *options, .plan = plan, .catalog = catalog };
	recording->options.most_bytes = options->most_bytes ?: default_memory_cap();
	process_command_line(plan->image->pid, recording->target_command,
			     sizeof(recording->target_command));
	log_debug("%.4f planned", (double)clock_now() / SECOND);
	TRY(plan_reserve(plan));
	TRY(prepare_kernel(recording));
	TRY(glossary_init(&recording->glossary, plan));
	TRY(timeline_create(&(struct timeline_config){ &recording->glossary, catalog, sink,
						       (uint32_t)plan->image->pid, 0 },
			    &recording->timeline));
	TRY(drain_create(&(struct drain_config){ recording->programs, recording->slots,
						 &recording->glossary,
						 timeline_sink(recording->timeline),
						 plan->image->pid, recording->options.most_bytes },
			 &recording->drain));
	*out = TAKE(recording);
	return 0;
}

void recording_destroy(struct recording *recording)
{
	if (!recording)
		return;
	family_destroy(recording->family);
	throttle_destroy(recording->throttle);
	fleet_destroy(recording->fleet);
	attacher_destroy(recording->attacher);
	drain_destroy(recording->drain);
	timeline_destroy(recording->timeline);
	glossary_deinit(&recording->glossary);
	slots_destroy(recording->slots);
	workers_destroy(recording->workers);
	programs_destroy(recording->programs);
	free(recording);
}

int recording_start(struct recording *recording, struct target *target, int cancel_fd)
{
	uint64_t began = clock_now();
	size_t planned = plan_traced_count(recording->plan);

	TRY(throttle_create(recording->attacher, recording->slots, recording->fleet,
			    recording->plan, recording->options.budget, &recording->throttle));
	TRY(family_create(recording->attacher, recording->fleet, recording->throttle,
			  recording->plan, !recording->options.no_children, &recording->family));
	TRY(family_attach(recording->family, !target->is_held, cancel_fd));
	recording->functions_traced = plan_traced_count(recording->plan);
	if (planned && !recording->functions_traced)
		return fail(
			ENOEXEC,
			"the kernel refused to probe every chosen function; choose others with -f");
	recording->catalog->start_ns = clock_now();
	log_debug("%.4f attached", (double)recording->catalog->start_ns / SECOND);
	fleet_go_live(recording->fleet, recording->catalog->start_ns);
	recording->exposed_at = target->is_held ? recording->catalog->start_ns : began;
	TRY(throttle_start(recording->throttle));
	return family_start(recording->family);
}

int recording_run(struct recording *recording, struct target *target, struct stop_signals *signals)
{
	enum {
		TARGET,
		FAILURE,
		SIGNALS,
		BELL
	};
	struct pollfd events[] = {
		[TARGET] = { .fd = family_ended_fd(recording->family), .events = POLLIN },
		[FAILURE] = { .fd = throttle_failure_fd(recording->throttle), .events = POLLIN },
		[SIGNALS] = { .fd = signals->fd, .events = POLLIN },
		[BELL] = { .fd = programs_bell_fd(recording->programs, BELL_DRAIN),
			   .events = POLLIN },
	};
	uint64_t start = recording->catalog->start_ns;
	uint64_t deadline = start + MIN(recording->options.duration_ns, FOREVER - start);

	thread_make_urgent();
	target_release(target);
	for (uint64_t now; (now = clock_now()) < deadline && !recording->stop_requested;) {
		uint64_t wake_at = now + (slots_are_growing(recording->slots) ? DRAIN_PAUSE
									      : 50 * MILLISECOND);

		clock_poll_until(events, ARRAY_SIZE(events), MIN(wake_at, deadline));
		if (family_totals(recording->family).has_survivors)
			drain_outlive_target(recording->drain);
		if (events[TARGET].revents || events[FAILURE].revents ||
		    (events[SIGNALS].revents && target_take_signal(target, signals)))
			break;
		programs_silence_bell(recording->programs, BELL_DRAIN);
		TRY(drain_poll(recording->drain, true));
		if (events[BELL].revents)
			clock_sleep(DRAIN_PAUSE);
	}
	return 0;
}

int recording_stop(struct recording *recording)
{
	int inspected = drain_inspect_threads(recording->drain);

	recording->end = clock_now();
	programs_stop(recording->programs);

	int followed = family_stop(recording->family);
	int throttled = throttle_stop(recording->throttle);

	fleet_detach_all(recording->fleet);
	log_debug("%.4f detached in %.1f ms", (double)clock_now() / SECOND,
		  (double)(clock_now() - recording->end) / MILLISECOND);
	return throttled ?: followed ?: inspected;
}

int recording_finish(struct recording *recording)
{
	TRY(drain_poll(recording->drain, true));
	TRY(drain_copy(recording->drain, recording->end, timeline_sink(recording->timeline),
		       &recording->drained));
	/* A large process takes a while to be reaped, which is no part of its open calls. */
	recording->end = MAX(recording->drained.process_ended_at ?: recording->end,
			     timeline_totals(recording->timeline).latest);
	return notes_add(recording);
}
