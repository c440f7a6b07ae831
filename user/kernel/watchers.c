#include "kernel/watchers.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/log.h"
#include "base/vec.h"
#include "kernel/skeleton.h"
#include "kernel/timer_log.h"

struct watchers {
	struct tracer_bpf *skeleton;
	struct programs_settings settings;
	struct ring_buffer *samples;
	int (*on_sample)(void *context, const struct stack_sample *sample);
	void *context;
	VEC(int) perf_events;
	VEC(struct timer_log) timer_logs;
};

static int hand_over(void *context, void *sample, size_t size)
{
	struct watchers *watchers = context;

	(void)size;
	return watchers->on_sample(watchers->context, sample);
}

/* Returns false for a CPU that is offline. */
static int keep_event(struct watchers *watchers, int fd, const char *purpose)
{
	if (fd == -ENODEV)
		return false;
	if (fd == -EACCES || fd == -EPERM)
		return fail(EPERM,
			    "no permission to %s; run tracer with sudo, or with CAP_SYS_ADMIN",
			    purpose);
	if (fd < 0)
		return programs_fail(-fd, purpose);
	if (vec_push(&watchers->perf_events, fd) == 0)
		return true;
	close(fd);
	return -ENOMEM;
}

static int open_counters(struct watchers *watchers, const struct counter_list *counters)
{
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		for (size_t i = 0; i < counters->count; i++) {
			uint32_t key = (uint32_t)((size_t)cpu * MOST_COUNTERS + i);
			int fd = counter_open(counters->kinds[i], cpu),
			    is_online = keep_event(watchers, fd, "open a counter");

			TRY(is_online);
			if (is_online &&
			    bpf_map_update_elem(bpf_map__fd(watchers->skeleton->maps.counters),
						&key, &fd, BPF_ANY) < 0)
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

int watchers_create(struct programs *programs, const struct counter_list *counters,
		    int (*on_sample)(void *context, const struct stack_sample *sample),
		    void *context, struct watchers **out)
{
	AUTO(watchers) watchers = calloc(1, sizeof(*watchers));
	struct tracer_bpf *skeleton = programs->skeleton;

	if (!watchers)
		return fail_memory();
	*watchers = (struct watchers){ .skeleton = skeleton,
				       .settings = programs->config.settings,
				       .on_sample = on_sample,
				       .context = context };
	watchers->samples =
		ring_buffer__new(bpf_map__fd(skeleton->maps.samples), hand_over, watchers, NULL);
	if (!watchers->samples)
		return programs_fail(errno, "map the buffer of samples");
	TRY(open_counters(watchers, counters));
	TRY(attach_if_loaded(skeleton->progs.on_switch, &skeleton->links.on_switch));
	TRY(attach_if_loaded(skeleton->progs.on_waking, &skeleton->links.on_waking));
	TRY(attach_if_loaded(skeleton->progs.on_runtime, &skeleton->links.on_runtime));
	TRY(attach_if_loaded(skeleton->progs.watch_threads, &skeleton->links.watch_threads));
	*out = TAKE(watchers);
	return 0;
}

void watchers_destroy(struct watchers *watchers)
{
	if (!watchers)
		return;
	vec_for_each(log, &watchers->timer_logs)
		timer_log_deinit(log);
	vec_free(&watchers->timer_logs);
	vec_for_each(fd, &watchers->perf_events)
		close(*fd);
	vec_free(&watchers->perf_events);
	ring_buffer__free(watchers->samples);
	free(watchers);
}

static int add_timer_log(struct watchers *watchers, int fd)
{
	TRY(vec_reserve(&watchers->timer_logs, watchers->timer_logs.count + 1));
	TRY(timer_log_init(&watchers->timer_logs.items[watchers->timer_logs.count], fd));
	watchers->timer_logs.count++;
	return 0;
}

/* One timer to a CPU: one to a thread would be set and cancelled at every switch, which costs more.
 */
int watchers_start_ticks(struct watchers *watchers)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = watchers->settings.tick_ns,
					      .sample_type = PERF_SAMPLE_TID,
					      .sample_id_all = 1,
					      .exclude_idle = 1 };
	bool has_logs = true;

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1,
				      PERF_FLAG_FD_CLOEXEC);
		int is_online =
			keep_event(watchers, fd < 0 ? -errno : fd, "start the sampler's timer");

		TRY(is_online);
		if (is_online && ioctl(fd, PERF_EVENT_IOC_SET_BPF,
				       bpf_program__fd(watchers->skeleton->progs.on_tick)) < 0)
			return programs_fail(errno, "start the sampler");
		if (is_online && has_logs && add_timer_log(watchers, fd) < 0) {
			log_info("samples that the kernel throttles will not be counted: %s",
				 error_message());
			has_logs = false;
		}
	}
	return 0;
}

int watchers_find_threads(struct watchers *watchers)
{
	struct tracer_bpf *skeleton = watchers->skeleton;
	char nothing;

	if (!skeleton->links.watch_threads)
		return 0;

	AUTO_CLOSE int walk = bpf_iter_create(bpf_link__fd(skeleton->links.watch_threads));

	if (walk < 0 || read(walk, &nothing, sizeof(nothing)) < 0)
		return programs_fail(errno, "find the target's threads");
	return 0;
}

int watchers_start(struct watchers *watchers)
{
	struct tracer_bpf *skeleton = watchers->skeleton;

	skeleton->bss->has_started = true;
	TRY(attach_if_loaded(skeleton->progs.on_birth, &skeleton->links.on_birth));
	TRY(watchers_find_threads(watchers));
	watchers_settle_counters(watchers);
	return 0;
}

int watchers_read_samples(struct watchers *watchers)
{
	TRY(ring_buffer__consume(watchers->samples));
	return 0;
}

static bool is_in_family(void *context, uint32_t pid)
{
	const struct watchers *watchers = context;

	return bpf_map_lookup_elem(bpf_map__fd(watchers->skeleton->maps.family), &pid,
				   &(uint64_t){ 0 }) == 0;
}

void watchers_count_throttled(struct watchers *watchers)
{
	vec_for_each(log, &watchers->timer_logs)
		timer_log_read(log, is_in_family, watchers);
}

uint64_t watchers_throttled_ticks(const struct watchers *watchers)
{
	uint64_t ticks = 0;

	vec_for_each(log, &watchers->timer_logs)
		ticks += timer_log_missed_ticks(log, watchers->settings.tick_ns);
	return ticks;
}

void watchers_settle_counters(struct watchers *watchers)
{
	for (int cpu = 0; watchers->settings.counters && cpu < libbpf_num_possible_cpus(); cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU,
			    .cpu = (uint32_t)cpu);

		/* It fails for a CPU that is offline. */
		bpf_prog_test_run_opts(bpf_program__fd(watchers->skeleton->progs.settle_counters),
				       &run);
	}
}

uint64_t watchers_unplaced_count(const struct watchers *watchers, size_t counter)
{
	return watchers->skeleton->bss->unplaced_counts[counter];
}
