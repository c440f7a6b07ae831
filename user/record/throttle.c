#include "record/throttle.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/task.h"
#include "record/clearing.h"
#include "trace/overhead.h"

/* Where a change is slow, let hits gather so that one change deals with them all. */
#define GATHERING_TIME (30 * MILLISECOND)

#define IDLE_LOOK_PERIOD (100 * MILLISECOND)
#define WARNING_PERIOD SECOND

struct throttle {
	struct programs *programs;
	const struct backend *backend;
	pthread_mutex_t lock; /* over all that follows, and the fleet */
	struct fleet *fleet;
	const struct plan *plan;
	struct meter *meter;
	struct governor *governor; /* NULL with no budget */
	struct decisions decisions;
	struct overhead recent;
	double recent_load_ns;
	uint64_t recent_since, last_look;
	struct clearing clearing;
	bool is_watching, has_warned;
	struct task task;
};

int throttle_create(const struct attacher *attacher, const struct slots *slots, struct fleet *fleet,
		    const struct plan *plan, double budget, struct throttle **out)
{
	AUTO(throttle) throttle = calloc(1, sizeof(*throttle));

	if (!throttle)
		return fail_memory();
	throttle->programs = attacher->programs;
	throttle->backend = attacher->backend;
	throttle->fleet = fleet;
	pthread_mutex_init(&throttle->lock, NULL);
	throttle->plan = plan;
	throttle->recent.budget = budget;
	throttle->clearing =
		(struct clearing){ .programs = attacher->programs, .fleet = fleet, .plan = plan };
	TRY(meter_create(attacher->programs, slots, plan, plan->image->pid, &throttle->meter));
	if (budget > 0)
		TRY(governor_create(budget, attacher->backend->is_slow_to_change,
				    plan->functions.capacity, clock_now(), &throttle->governor));
	*out = TAKE(throttle);
	return 0;
}

void throttle_destroy(struct throttle *throttle)
{
	if (!throttle)
		return;
	task_stop(&throttle->task);
	clearing_deinit(&throttle->clearing);
	meter_destroy(throttle->meter);
	governor_destroy(throttle->governor);
	vec_free(&throttle->decisions.mute.list);
	vec_free(&throttle->decisions.retry.list);

	free(throttle);
}

/* Someone who is recording until stopped should not learn the cost only at the end. */
static void warn_if_costly(struct throttle *throttle, uint64_t now, double load_ns)
{
	struct overhead recent = throttle->recent;
	struct function_name name;
	char warning[1024];

	throttle->recent_load_ns += load_ns;
	if (!throttle->is_watching || throttle->has_warned ||
	    now - throttle->recent_since < WARNING_PERIOD)
		return;
	recent.share = MIN(throttle->recent_load_ns / (double)(now - throttle->recent_since), 1);
	throttle->recent_load_ns = 0;
	throttle->recent_since = now;
	if (!overhead_warning(&recent, warning, sizeof(warning)))
		return;

	const struct planned_function *costliest = meter_costliest(throttle->meter);

	if (costliest) {
		planned_function_name(costliest, &name);
		recent.costliest = name.name;
	}
	throttle->has_warned = overhead_warning(&recent, warning, sizeof(warning));
	log_info("warning: in the last second, %s", warning);
}

static int look(struct throttle *throttle)
{
	if (throttle->governor && throttle->backend->is_slow_to_change &&
	    !throttle_is_cancelled(throttle))
		clock_sleep(GATHERING_TIME);

	const struct decisions *decisions = &throttle->decisions;
	uint64_t now = clock_now();
	struct load load;

	programs_silence_bell(throttle->programs, BELL_GOVERNOR);
	__atomic_store_n(&throttle->last_look, now, __ATOMIC_RELAXED);
	throttle->decisions.mute.list.count = 0;
	if (throttle_is_cancelled(throttle))
		return meter_read(throttle->meter, now, NULL, &load);
	if (throttle->backend->burdens_children)
		TRY(clearing_step(&throttle->clearing));
	TRY(meter_read(throttle->meter, now, throttle->governor, &load));
	warn_if_costly(throttle, now, load.cost_ns);
	if (!throttle->governor)
		return 0;
	TRY(governor_decide(throttle->governor, now, load, &throttle->decisions));
	TRY(fleet_mute(throttle->fleet, decisions->mute.list.items, decisions->mute.list.count));
	TRY(fleet_restore(throttle->fleet, decisions->retry.list.items,
			  decisions->retry.list.count));
	if (decisions->mute.list.count || decisions->retry.list.count)
		log_debug("%.4f muted %zu and retried %zu functions in %.2f ms",
			  (double)now / SECOND, decisions->mute.list.count,
			  decisions->retry.list.count, (double)(clock_now() - now) / MILLISECOND);
	return 0;
}

struct fleet *throttle_lock(struct throttle *throttle)
{
	pthread_mutex_lock(&throttle->lock);
	return throttle->fleet;
}

void throttle_unlock(struct throttle *throttle)
{
	pthread_mutex_unlock(&throttle->lock);
}

int throttle_look(struct throttle *throttle, bool *has_muted)
{
	TRY(look(throttle));
	*has_muted = throttle->decisions.mute.list.count;
	return 0;
}

int throttle_add_process(struct throttle *throttle, pid_t pid)
{
	return meter_add_process(throttle->meter, pid);
}

bool throttle_admit(struct throttle *throttle, uint32_t function)
{
	if (throttle->governor && throttle->plan->functions.items[function].is_kept) {
		governor_keep(throttle->governor, function);
		__atomic_store_n(&throttle->recent.any_kept, true, __ATOMIC_RELAXED);
	}
	return !throttle->governor || !governor_is_muted(throttle->governor, function);
}

/* A look that the bell asked for stands in for the next regular one. */
static uint64_t next_look(const struct throttle *throttle, bool has_bell_rung)
{
	if (throttle->backend->burdens_children && !throttle_is_cancelled(throttle) &&
	    clearing_is_busy(&throttle->clearing))
		return clock_now() + MILLISECOND;
	return clock_next_beat(IDLE_LOOK_PERIOD) + (has_bell_rung ? IDLE_LOOK_PERIOD : 0);
}

static int look_until_stopped(void *context)
{
	struct throttle *throttle = context;
	struct pollfd events[] = { { .fd = throttle->task.stop_fd, .events = POLLIN },
				   { .fd = programs_bell_fd(throttle->programs, BELL_GOVERNOR),
				     .events = POLLIN } };

	thread_set_urgent(true);
	for (uint64_t due = 0;
	     clock_poll_until(events, ARRAY_SIZE(events), due) <= 0 || !events[0].revents;) {
		pthread_mutex_lock(&throttle->lock);

		int result = look(throttle);

		due = next_look(throttle, events[1].revents);
		fleet_go_live(throttle->fleet, clock_now());
		pthread_mutex_unlock(&throttle->lock);
		TRY(result);
	}
	return 0;
}

bool throttle_cancel(struct throttle *throttle)
{
	return fleet_cancel(throttle->fleet);
}

bool throttle_is_cancelled(const struct throttle *throttle)
{
	return fleet_is_cancelled(throttle->fleet);
}

int throttle_remove_probes(struct throttle *throttle)
{
	uint64_t now = clock_now();

	fleet_remove_all(throttle_lock(throttle));
	throttle_unlock(throttle);
	return intervals_add(fleet_gaps(throttle->fleet), (struct interval){ now, FOREVER });
}

uint64_t throttle_last_look(const struct throttle *throttle)
{
	return __atomic_load_n(&throttle->last_look, __ATOMIC_RELAXED);
}

bool throttle_has_kept(const struct throttle *throttle)
{
	return __atomic_load_n(&throttle->recent.any_kept, __ATOMIC_RELAXED);
}

int throttle_start(struct throttle *throttle)
{
	/* What attaching cost is over, so it is left to the closing report. */
	throttle->is_watching = true;
	if (throttle->governor && throttle->backend->is_slow_to_change)
		governor_forgive(throttle->governor);
	throttle->recent_load_ns = 0;
	throttle->recent_since = clock_now();
	return task_start(&throttle->task, look_until_stopped, throttle);
}

int throttle_stop(struct throttle *throttle)
{
	int result = task_stop(&throttle->task);

	return result < 0 ? fail(-result, "stopped early, to spare the target: %s", error_message())
			  : 0;
}

int throttle_finish(struct throttle *throttle)
{
	struct load load;

	TRY(meter_read(throttle->meter, clock_now(), NULL, &load));
	return meter_log(throttle->meter);
}

int throttle_failure_fd(const struct throttle *throttle)
{
	return throttle->task.done_fd;
}

const struct meter *throttle_meter(const struct throttle *throttle)
{
	return throttle->meter;
}

const struct governor *throttle_governor(const struct throttle *throttle)
{
	return throttle->governor;
}
