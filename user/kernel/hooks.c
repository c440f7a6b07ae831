#include "kernel/hooks.h"

#include <string.h>

#include "base/error.h"
#include "base/vec.h"
#include "kernel/skeleton.h"
#include "kernel/timers.h"

struct hooks {
	struct tracer_bpf *skeleton;
	struct programs_settings settings;
	struct ring_buffer *samples;
	const struct sample_reader *reader;
	VEC(int) perf_events;
	struct programs *programs;
	struct timers *timers; /* or NULL */
};

static int hand_over(void *context, void *sample, size_t size)
{
	struct hooks *hooks = context;

	_Static_assert(sizeof(struct served_work) != sizeof(struct call_arguments) &&
			       sizeof(struct served_work) < sizeof(struct stack_sample) &&
			       sizeof(struct call_arguments) < sizeof(struct stack_sample),
		       "the size tells the kind");
	if (size == sizeof(struct call_arguments))
		return hooks->reader->on_arguments(hooks->reader->context, sample);
	if (size == sizeof(struct served_work))
		return hooks->reader->on_work(hooks->reader->context, sample);
	return hooks->reader->on_sample(hooks->reader->context, sample);
}

/* Returns false for a CPU that is offline. */
static int keep_event(struct hooks *hooks, int fd, const char *purpose)
{
	if (fd == -ENODEV)
		return false;
	if (fd == -EACCES || fd == -EPERM)
		return fail(EPERM,
			    "no permission to %s; run tracer with sudo, or with CAP_SYS_ADMIN",
			    purpose);
	if (fd < 0)
		return programs_fail(-fd, purpose);
	if (vec_push(&hooks->perf_events, fd) == 0)
		return true;
	close(fd);
	return -ENOMEM;
}

static int open_counters(struct hooks *hooks, const struct counter_list *counters)
{
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		for (size_t i = 0; i < counters->count; i++) {
			uint32_t key = (uint32_t)((size_t)cpu * MAX_COUNTERS + i);
			int fd = counter_open(counters->kinds[i], cpu),
			    is_online = keep_event(hooks, fd, "open a counter");

			TRY(is_online);
			if (is_online &&
			    bpf_map_update_elem(bpf_map__fd(hooks->skeleton->maps.counters), &key,
						&fd, BPF_ANY) < 0)
				return programs_fail(errno, "share a counter with BPF");
		}
	}
	return 0;
}

static int attach_if_loaded(struct bpf_program *program, struct bpf_link **link)
{
	if (!bpf_program__autoload(program))
		return 0;
	*link = bpf_program__attach(program);
	return *link ? 0 : programs_fail(errno, "watch the scheduler");
}

int hooks_create(struct programs *programs, const struct counter_list *counters, struct hooks **out)
{
	AUTO(hooks) hooks = calloc(1, sizeof(*hooks));
	struct tracer_bpf *skeleton = programs->skeleton;

	if (!hooks)
		return fail_memory();
	*hooks = (struct hooks){ .skeleton = skeleton,
				 .programs = programs,
				 .settings = programs->config.settings };
	hooks->samples =
		ring_buffer__new(bpf_map__fd(skeleton->maps.samples), hand_over, hooks, NULL);
	if (!hooks->samples)
		return programs_fail(errno, "map the buffer of samples");
	TRY(open_counters(hooks, counters));
	TRY(attach_if_loaded(skeleton->progs.on_switch, &skeleton->links.on_switch));
	TRY(attach_if_loaded(skeleton->progs.on_rename, &skeleton->links.on_rename));
	TRY(attach_if_loaded(skeleton->progs.on_cgroup_move, &skeleton->links.on_cgroup_move));
	TRY(attach_if_loaded(skeleton->progs.on_waking, &skeleton->links.on_waking));
	TRY(attach_if_loaded(skeleton->progs.on_runtime, &skeleton->links.on_runtime));
	TRY(attach_if_loaded(skeleton->progs.watch_threads, &skeleton->links.watch_threads));
	*out = TAKE(hooks);
	return 0;
}

void hooks_destroy(struct hooks *hooks)
{
	if (!hooks)
		return;
	timers_destroy(hooks->timers);
	vec_for_each(fd, &hooks->perf_events)
		close(*fd);
	vec_free(&hooks->perf_events);
	ring_buffer__free(hooks->samples);
	free(hooks);
}

int hooks_start_ticks(struct hooks *hooks)
{
	return timers_create(hooks->programs, &hooks->timers);
}

int hooks_find_threads(struct hooks *hooks)
{
	struct tracer_bpf *skeleton = hooks->skeleton;
	char nothing;

	if (!skeleton->links.watch_threads)
		return 0;

	AUTO_CLOSE int walk = bpf_iter_create(bpf_link__fd(skeleton->links.watch_threads));

	if (walk < 0 || read(walk, &nothing, sizeof(nothing)) < 0)
		return programs_fail(errno, "find the target's threads");
	return 0;
}

int hooks_start(struct hooks *hooks)
{
	struct tracer_bpf *skeleton = hooks->skeleton;

	skeleton->bss->has_started = true;
	TRY(attach_if_loaded(skeleton->progs.on_birth, &skeleton->links.on_birth));
	TRY(attach_if_loaded(skeleton->progs.on_system_call, &skeleton->links.on_system_call));
	TRY(hooks_find_threads(hooks));
	hooks_settle_counters(hooks);
	return hooks->timers ? timers_follow_use(hooks->timers) : 0;
}

int hooks_read_samples(struct hooks *hooks, const struct sample_reader *reader)
{
	hooks->reader = reader;
	TRY(ring_buffer__consume(hooks->samples));
	return 0;
}

void hooks_count_throttled(struct hooks *hooks)
{
	if (hooks->timers)
		timers_count_throttled(hooks->timers);
}

uint64_t hooks_throttled_ticks(const struct hooks *hooks)
{
	return hooks->timers ? timers_throttled_ticks(hooks->timers) : 0;
}

void hooks_settle_counters(struct hooks *hooks)
{
	for (int cpu = 0; hooks->settings.counters && cpu < libbpf_num_possible_cpus(); cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU,
			    .cpu = (uint32_t)cpu);

		/* It fails for a CPU that is offline. */
		bpf_prog_test_run_opts(bpf_program__fd(hooks->skeleton->progs.settle_counters),
				       &run);
	}
}

uint64_t hooks_unplaced_count(const struct hooks *hooks, size_t counter)
{
	return hooks->skeleton->bss->unplaced_counts[counter];
}
