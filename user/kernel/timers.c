#include "kernel/timers.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/task.h"
#include "base/vec.h"
#include "kernel/skeleton.h"
#include "kernel/timer_log.h"

/* A CPU's timer stops when no traced thread has used it for about this long. */
#define LINGER (20 * MILLISECOND)
/* On a CPU that stays in use, the checks become as rare as this. */
#define LONGEST_LINGER (160 * MILLISECOND)

struct timer {
	int fd; /* -1 for a CPU that is offline */
	bool is_running;
	struct timer_log log; /* its ring is NULL if that could not be mapped */
};

struct timers {
	struct programs *programs;
	VEC(struct timer) cpus;
	struct cpu_timer *shared;
	struct task task;
};

static int open_timer(const struct programs *programs, int cpu, struct timer *timer)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attributes),
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = programs->config.settings.tick_ns,
					      .sample_type = PERF_SAMPLE_TID,
					      .sample_id_all = 1,
					      .exclude_idle = 1 };

	timer->fd =
		(int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (timer->fd < 0 && errno == ENODEV)
		return 0;
	if (timer->fd < 0 && (errno == EACCES || errno == EPERM))
		return fail(EPERM, "no permission to start the sampler's timer; run tracer with "
				   "sudo, or with CAP_SYS_ADMIN");
	if (timer->fd < 0 || ioctl(timer->fd, PERF_EVENT_IOC_SET_BPF,
				   bpf_program__fd(programs->skeleton->progs.on_tick)) < 0)
		return programs_fail(errno, "start the sampler's timer");
	timer->is_running = true;
	return 0;
}

static void map_logs(struct timers *timers)
{
	vec_for_each(timer, &timers->cpus) {
		if (timer->fd >= 0 && timer_log_init(&timer->log, timer->fd) < 0) {
			log_info("samples that the kernel throttles will not be counted: %s",
				 error_message());
			timer->log.ring = NULL;
			return;
		}
	}
}

/* The wish is withdrawn before the last look, so a thread that arrives meanwhile renews it. */
static void withdraw_if_unused(struct cpu_timer *shared)
{
	if (__atomic_exchange_n(&shared->was_used, false, __ATOMIC_SEQ_CST))
		return;
	__atomic_store_n(&shared->is_wanted, false, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&shared->is_in_use, __ATOMIC_SEQ_CST))
		__atomic_store_n(&shared->is_wanted, true, __ATOMIC_SEQ_CST);
}

/* Returns whether any timer was started or stopped. */
static bool apply_wishes(struct timers *timers, bool may_stop, size_t *running)
{
	bool has_changed = false;

	*running = 0;
	vec_for_each(timer, &timers->cpus) {
		struct cpu_timer *shared = &timers->shared[timer - timers->cpus.items];

		if (may_stop)
			withdraw_if_unused(shared);

		bool is_wanted = __atomic_load_n(&shared->is_wanted, __ATOMIC_SEQ_CST);

		if (timer->fd >= 0 && is_wanted != timer->is_running) {
			ioctl(timer->fd, is_wanted ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
			      0);
			timer->is_running = is_wanted;
			has_changed = true;
		}
		*running += timer->is_running;
	}
	return has_changed;
}

static int follow_use(void *context)
{
	struct timers *timers = context;
	struct pollfd events[] = {
		{ .fd = timers->task.stop_fd, .events = POLLIN },
		{ .fd = programs_wakeup_fd(timers->programs, WAKE_TIMERS), .events = POLLIN },
	};
	uint64_t linger = LINGER, due = clock_now() + linger;

	thread_set_urgent(true);
	while (clock_poll_until(events, ARRAY_SIZE(events), due) <= 0 || !events[0].revents) {
		bool is_due = clock_now() >= due;
		size_t running;

		programs_clear_wakeup(timers->programs, WAKE_TIMERS);
		linger = apply_wishes(timers, is_due, &running) ? LINGER
								: MIN(2 * linger, LONGEST_LINGER);
		if (is_due || due == FOREVER)
			due = running ? clock_now() + linger : FOREVER;
	}
	return 0;
}

static size_t shared_size(const struct timers *timers)
{
	return timers->cpus.count * sizeof(struct cpu_timer);
}

int timers_create(struct programs *programs, struct timers **out)
{
	AUTO(timers) timers = calloc(1, sizeof(*timers));

	if (!timers)
		return fail_memory();
	timers->programs = programs;
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		TRY(vec_push(&timers->cpus, (struct timer){ .fd = -1 }));
		TRY(open_timer(programs, cpu, vec_last(&timers->cpus)));
	}
	map_logs(timers);

	void *shared = mmap(NULL, shared_size(timers), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(programs->skeleton->maps.cpu_timers), 0);

	if (shared == MAP_FAILED)
		return programs_fail(errno, "map the BPF tables");
	timers->shared = shared;
	for (size_t cpu = 0; cpu < timers->cpus.count; cpu++)
		timers->shared[cpu].is_wanted = true;
	*out = TAKE(timers);
	return 0;
}

int timers_follow_use(struct timers *timers)
{
	return task_start(&timers->task, follow_use, timers);
}

void timers_destroy(struct timers *timers)
{
	if (!timers)
		return;
	task_stop(&timers->task);
	if (timers->shared)
		munmap(timers->shared, shared_size(timers));
	vec_for_each(timer, &timers->cpus) {
		if (timer->log.ring)
			timer_log_deinit(&timer->log);
		cleanup_fd(&timer->fd);
	}
	vec_free(&timers->cpus);
	free(timers);
}

static bool is_traced(void *programs, uint32_t pid)
{
	return programs_has_admitted(programs, (pid_t)pid);
}

void timers_count_throttled(struct timers *timers)
{
	vec_for_each(timer, &timers->cpus)
		if (timer->log.ring)
			timer_log_read(&timer->log, is_traced, timers->programs);
}

uint64_t timers_throttled_ticks(const struct timers *timers)
{
	uint64_t ticks = 0;

	vec_for_each(timer, &timers->cpus)
		ticks += timer_log_missed_ticks(&timer->log,
						timers->programs->config.settings.tick_ns);
	return ticks;
}
