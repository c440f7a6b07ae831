#include "probes/watchdog.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/task.h"
#include "base/units.h"
#include "base/wake_timer.h"
#include "govern/breaker.h"
#include "trace/vocabulary.h"

#define CHECK_PERIOD (100 * MILLISECOND)
#define GOVERNOR_IS_LATE (500 * MILLISECOND)

/* What probes have cost a thread so far. */
struct cost {
	uint64_t estimated_ns, measured_ns;
};

struct watchdog {
	struct watchdog_config config;
	struct breaker breaker;
	VEC(struct cost) costs; /* by slot */
	uint64_t checked_at;
	struct wake_timer wake_timer;
	pthread_mutex_t timer_lock; /* over the timer and what follows */
	bool allows_stop;
	struct task task;
};

static void put_back_wake_timer(struct watchdog *watchdog, bool is_wanted)
{
	LOCK_SCOPE(&watchdog->timer_lock);
	wake_timer_put_back(&watchdog->wake_timer, is_wanted && !watchdog->allows_stop);
}

void watchdog_allow_stop(struct watchdog *watchdog, bool is_allowed)
{
	pthread_mutex_lock(&watchdog->timer_lock);
	watchdog->allows_stop = is_allowed;
	pthread_mutex_unlock(&watchdog->timer_lock);
	put_back_wake_timer(watchdog, true);
}

int watchdog_trip(struct watchdog *watchdog, const char *reason)
{
	const struct watchdog_config *config = &watchdog->config;
	bool samples = config->programs->config.settings.explains;

	if (!probe_set_cancel(config->set))
		return 0;
	programs_sample_all(config->programs);

	int result = probe_set_remove_all(config->set);

	warn_now(config->warnings, WARNING_PROBES_REMOVED,
		 "all probes were removed, as %s; %s. Choose fewer functions with -f or -m", reason,
		 samples ? "the rest of the recording has samples and waits only"
			 : "nothing was recorded after that");
	return result;
}

/* The worst thread's loss since the last reading, or all threads' for each CPU that they use. */
static int read_loss(struct watchdog *watchdog, double *lost_ns)
{
	const struct slots *slots = watchdog->config.slots;
	size_t count = slots_count(slots);
	double worst = 0, total = 0;

	TRY(vec_cover(&watchdog->costs, count));
	for (size_t i = 0; i < count; i++) {
		const struct hit_log *log = &slots_at(slots, i)->hits;
		struct cost *was = &watchdog->costs.items[i],
			    is = { log->cost_ns, log->measured_ns };
		double lost = (double)MAX(is.estimated_ns - was->estimated_ns,
					  is.measured_ns - was->measured_ns);

		worst = MAX(worst, lost);
		total += lost;
		*was = is;
	}
	*lost_ns = MAX(worst, total / meter_cpus(governor_loop_meter(watchdog->config.loop)));
	return 0;
}

/* The user pays for --keep knowingly, as long as the governor is still muting the rest. */
static bool is_cost_accepted(const struct watchdog *watchdog, uint64_t now)
{
	const struct governor_loop *loop = watchdog->config.loop;

	return governor_loop_has_kept(loop) &&
	       governor_loop_last_look(loop) + GOVERNOR_IS_LATE > now;
}

static int check(struct watchdog *watchdog)
{
	struct breaker *breaker = &watchdog->breaker;
	uint64_t now = clock_now(), elapsed = now - watchdog->checked_at;
	char reason[128];
	double lost_ns;

	TRY(read_loss(watchdog, &lost_ns));
	watchdog->checked_at = now;
	if (!breaker_add(breaker, is_cost_accepted(watchdog, now) ? 0 : lost_ns, (double)elapsed))
		return 0;
	snprintf(reason, sizeof(reason), "probes took %.0f%% of a busy thread's time for %s",
		 100 * breaker->lost_ns / breaker->elapsed_ns,
		 TIME_TEXT((uint64_t)breaker->elapsed_ns));
	return watchdog_trip(watchdog, reason);
}

static int check_until_stopped(void *context)
{
	struct watchdog *watchdog = context;
	struct pollfd stop = { .fd = watchdog->task.stop_fd, .events = POLLIN };
	int result = 0;

	thread_set_urgent(true);
	while (result == 0 && !probe_set_is_cancelled(watchdog->config.set) && !stop.revents) {
		put_back_wake_timer(watchdog, true);
		clock_poll_until(&stop, 1, clock_next_beat(CHECK_PERIOD));
		result = check(watchdog);
	}
	put_back_wake_timer(watchdog, false);
	return result;
}

int watchdog_create(const struct watchdog_config *config, struct watchdog **out)
{
	AUTO(watchdog) watchdog = calloc(1, sizeof(*watchdog));
	double from_calibration;

	if (!watchdog)
		return fail_memory();
	watchdog->config = *config;
	watchdog->checked_at = clock_now();
	pthread_mutex_init(&watchdog->timer_lock, NULL);
	breaker_init(&watchdog->breaker,
		     (struct breaker_config){ config->budget, config->is_launched,
					      config->changes_are_slow });
	TRY(wake_timer_init(&watchdog->wake_timer));
	TRY(read_loss(watchdog, &from_calibration));
	TRY(task_start(&watchdog->task, check_until_stopped, watchdog));
	*out = TAKE(watchdog);
	return 0;
}

int watchdog_stop(struct watchdog *watchdog)
{
	return task_stop(&watchdog->task);
}

void watchdog_destroy(struct watchdog *watchdog)
{
	if (!watchdog)
		return;
	task_stop(&watchdog->task);
	wake_timer_deinit(&watchdog->wake_timer);
	vec_free(&watchdog->costs);
	free(watchdog);
}
