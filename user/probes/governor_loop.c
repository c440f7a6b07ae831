#include "probes/governor_loop.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/task.h"
#include "probes/inherited_probes.h"
#include "trace/overhead.h"

/* Where a change is slow, let hits gather so that one change deals with them all. */
#define GATHERING_TIME (30 * MILLISECOND)

#define IDLE_LOOK_PERIOD (100 * MILLISECOND)
#define WARNING_PERIOD SECOND

struct governor_loop {
	struct programs *programs;
	const struct backend *backend;
	struct probe_set *set;
	const struct plan *plan;
	struct meter *meter;
	struct governor *governor; /* NULL with no budget */
	struct decisions decisions;
	struct overhead recent;
	double recent_load_ns;
	uint64_t recent_since, last_look;
	struct inherited_probes inherited;
	bool is_watching, has_warned;
	struct task task;
};

int governor_loop_create(const struct governor_loop_config *config, struct governor_loop **out)
{
	AUTO(governor_loop) loop = calloc(1, sizeof(*loop));
	struct programs *programs = config->attacher->programs;

	if (!loop)
		return fail_memory();
	*loop = (struct governor_loop){
		.programs = programs,
		.backend = config->attacher->backend,
		.set = config->set,
		.plan = config->plan,
		.recent.budget = config->budget,
		.inherited = { .programs = programs, .set = config->set, .plan = config->plan },
	};
	TRY(meter_create(programs, config->slots, config->plan, config->processes, &loop->meter));
	if (config->budget > 0)
		TRY(governor_create(config->budget, loop->backend->is_slow_to_change,
				    config->plan->functions.capacity, clock_now(),
				    &loop->governor));
	*out = TAKE(loop);
	return 0;
}

void governor_loop_destroy(struct governor_loop *loop)
{
	if (!loop)
		return;
	task_stop(&loop->task);
	inherited_probes_deinit(&loop->inherited);
	meter_destroy(loop->meter);
	governor_destroy(loop->governor);
	vec_free(&loop->decisions.mute.list);
	vec_free(&loop->decisions.retry.list);

	free(loop);
}

/* Someone who is recording until stopped should not learn the cost only at the end. */
static void warn_if_costly(struct governor_loop *loop, uint64_t now, double load_ns)
{
	struct overhead recent = loop->recent;
	struct function_name name;
	char warning[1024];

	loop->recent_load_ns += load_ns;
	if (!loop->is_watching || loop->has_warned || now - loop->recent_since < WARNING_PERIOD)
		return;
	recent.share = MIN(loop->recent_load_ns / (double)(now - loop->recent_since), 1);
	loop->recent_load_ns = 0;
	loop->recent_since = now;
	if (!overhead_warning(&recent, warning, sizeof(warning)))
		return;

	const struct planned_function *costliest = meter_costliest(loop->meter);

	if (costliest) {
		planned_function_name(costliest, &name);
		recent.costliest = name.name;
	}
	recent.is_mostly_sampling = meter_is_mostly_sampling(loop->meter);
	loop->has_warned = overhead_warning(&recent, warning, sizeof(warning));
	log_info("warning: in the last second, %s", warning);
}

static int look(struct governor_loop *loop)
{
	if (loop->governor && loop->backend->is_slow_to_change &&
	    !probe_set_is_cancelled(loop->set))
		clock_sleep(GATHERING_TIME);

	const struct decisions *decisions = &loop->decisions;
	uint64_t now = clock_now();
	struct load load;

	programs_clear_wakeup(loop->programs, WAKE_GOVERNOR);
	__atomic_store_n(&loop->last_look, now, __ATOMIC_RELAXED);
	loop->decisions.mute.list.count = 0;
	if (probe_set_is_cancelled(loop->set))
		return meter_read(loop->meter, now, NULL, &load);
	if (loop->backend->burdens_children)
		TRY(inherited_probes_step(&loop->inherited));
	TRY(meter_read(loop->meter, now, loop->governor, &load));
	warn_if_costly(loop, now, load.cost_ns);
	if (!loop->governor)
		return 0;
	TRY(governor_decide(loop->governor, now, load, &loop->decisions));
	TRY(probe_set_mute(loop->set, decisions->mute.list.items, decisions->mute.list.count));
	TRY(probe_set_restore(loop->set, decisions->retry.list.items, decisions->retry.list.count));
	if (decisions->mute.list.count || decisions->retry.list.count)
		log_debug("%.4f muted %zu and retried %zu functions in %.2f ms",
			  (double)now / SECOND, decisions->mute.list.count,
			  decisions->retry.list.count, (double)(clock_now() - now) / MILLISECOND);
	return 0;
}

int governor_loop_look(struct governor_loop *loop, bool *has_muted)
{
	TRY(look(loop));
	*has_muted = loop->decisions.mute.list.count;
	return 0;
}

void governor_loop_honour_keep(struct governor_loop *loop, uint32_t function)
{
	if (loop->governor && loop->plan->functions.items[function].is_kept) {
		governor_keep(loop->governor, function);
		__atomic_store_n(&loop->recent.any_kept, true, __ATOMIC_RELAXED);
	}
}

/* A look that BPF asked for stands in for the next regular one. */
static uint64_t next_look(const struct governor_loop *loop, bool was_woken)
{
	if (loop->backend->burdens_children && !probe_set_is_cancelled(loop->set) &&
	    inherited_probes_is_busy(&loop->inherited))
		return clock_now() + MILLISECOND;
	return clock_next_beat(IDLE_LOOK_PERIOD) + (was_woken ? IDLE_LOOK_PERIOD : 0);
}

static int look_until_stopped(void *context)
{
	struct governor_loop *loop = context;
	struct pollfd events[] = { { .fd = loop->task.stop_fd, .events = POLLIN },
				   { .fd = programs_wakeup_fd(loop->programs, WAKE_GOVERNOR),
				     .events = POLLIN } };

	thread_set_urgent(true);
	for (uint64_t due = 0;
	     clock_poll_until(events, ARRAY_SIZE(events), due) <= 0 || !events[0].revents;) {
		LOCK_SCOPE(probe_set_mutex(loop->set));
		TRY(look(loop));
		due = next_look(loop, events[1].revents);
		probe_set_go_live(loop->set, clock_now());
	}
	return 0;
}

uint64_t governor_loop_last_look(const struct governor_loop *loop)
{
	return __atomic_load_n(&loop->last_look, __ATOMIC_RELAXED);
}

bool governor_loop_has_kept(const struct governor_loop *loop)
{
	return __atomic_load_n(&loop->recent.any_kept, __ATOMIC_RELAXED);
}

int governor_loop_start(struct governor_loop *loop)
{
	/* What attaching cost is over, so it is left to the closing report. */
	loop->is_watching = true;
	if (loop->governor && loop->backend->is_slow_to_change)
		governor_forgive(loop->governor);
	loop->recent_load_ns = 0;
	loop->recent_since = clock_now();
	return task_start(&loop->task, look_until_stopped, loop);
}

int governor_loop_stop(struct governor_loop *loop)
{
	int result = task_stop(&loop->task);

	return result < 0 ? fail(-result, "stopped early, to spare the target: %s", error_message())
			  : 0;
}

int governor_loop_finish(struct governor_loop *loop)
{
	struct load load;

	TRY(meter_read(loop->meter, clock_now(), NULL, &load));
	return meter_log(loop->meter);
}

int governor_loop_failure_fd(const struct governor_loop *loop)
{
	return loop->task.done_fd;
}

const struct meter *governor_loop_meter(const struct governor_loop *loop)
{
	return loop->meter;
}

const struct governor *governor_loop_governor(const struct governor_loop *loop)
{
	return loop->governor;
}
