#include "record/throttle.h"

#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "trace/overhead.h"

#define UNGOVERNED_BATCH 4096
/* Where a change is slow, let hits gather so that one change deals with them all. */
#define GATHERING_TIME (30 * MILLISECOND)
#define QUIET_LOOKS 15
#define IDLE_LOOK_MS 100
/* Most children call exec at once, which rids them of breakpoints for free. */
#define EXEC_GRACE (2 * MILLISECOND)
/* For a target that forks all the time, rest this many times as long as clearing took. */
#define CLEARING_REST 3
#define WARNING_PERIOD SECOND
/* It runs in short bursts, and the target pays for each moment that it waits for a CPU. */
#define NICENESS (-15)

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
	uint64_t recent_since, next_clearing;
	bool is_watching, has_warned;
	pthread_t thread;
	bool is_running;
	int stop_fd, failure_fd;
	int failure;
	char failure_message[ERROR_MESSAGE_SIZE];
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
	throttle->stop_fd = eventfd(0, EFD_CLOEXEC);
	throttle->failure_fd = eventfd(0, EFD_CLOEXEC);
	if (throttle->stop_fd < 0 || throttle->failure_fd < 0)
		return fail(errno, "cannot make an event descriptor: %s", strerror(errno));
	TRY(meter_create(attacher->programs, slots, plan, &throttle->meter));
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
	if (throttle->is_running)
		throttle_stop(throttle);
	meter_destroy(throttle->meter);
	governor_destroy(throttle->governor);
	vec_free(&throttle->decisions.mute.list);
	vec_free(&throttle->decisions.retry.list);
	cleanup_fd(&throttle->stop_fd);
	cleanup_fd(&throttle->failure_fd);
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
	if (throttle->governor && throttle->backend->is_slow_to_change)
		clock_sleep(GATHERING_TIME);

	const struct decisions *decisions = &throttle->decisions;
	uint64_t now = clock_now();
	double load_ns;

	programs_silence_bell(throttle->programs, BELL_GOVERNOR);
	TRY(meter_read(throttle->meter, now, throttle->governor, &load_ns));
	warn_if_costly(throttle, now, load_ns);
	if (!throttle->governor)
		return 0;
	TRY(governor_decide(throttle->governor, now, load_ns, &throttle->decisions));
	TRY(fleet_mute(throttle->fleet, decisions->mute.list.items, decisions->mute.list.count));
	TRY(fleet_restore(throttle->fleet, decisions->retry.list.items,
			  decisions->retry.list.count));
	if (decisions->mute.list.count || decisions->retry.list.count)
		log_debug("%.4f muted %zu and retried %zu functions in %.2f ms",
			  (double)now / SECOND, decisions->mute.list.count,
			  decisions->retry.list.count, (double)(clock_now() - now) / MILLISECOND);
	return 0;
}

/* Between batches. Where the next may take a long time to attach, this one settles first. */
static int pause_attaching(struct throttle *throttle, const struct attach_limits *limits)
{
	do {
		if (!limits->is_before_start)
			fleet_go_live(throttle->fleet, clock_now());
		TRY(look(throttle));
	} while (throttle->backend->is_slow_to_change && throttle->decisions.mute.list.count);
	if (clock_now() >= limits->deadline ||
	    poll(&(struct pollfd){ .fd = limits->cancel_fd, .events = POLLIN }, 1, 0) > 0)
		return fail(ECANCELED, "stopped while attaching, so nothing was recorded");
	return 0;
}

/* Takes up to `most` functions from below `*next`: the executable, likeliest to be hot, comes last.
 */
static int gather_batch(struct throttle *throttle, const struct probes *probes, size_t most,
			uint32_t *next, struct function_list *batch)
{
	for (batch->list.count = 0; *next > 0 && batch->list.count < most;) {
		uint32_t function = --*next;

		if (!probes_lack(probes, function) ||
		    (throttle->governor && governor_is_muted(throttle->governor, function)))
			continue;
		if (throttle->governor && throttle->plan->functions.items[function].is_kept) {
			governor_keep(throttle->governor, function);
			throttle->recent.any_kept = true;
		}
		TRY(vec_push(&batch->list, function));
	}
	return 0;
}

static size_t batch_size(const struct throttle *throttle, const struct probes *probes)
{
	size_t count = 0;

	for (uint32_t i = 0; i < throttle->plan->functions.count; i++)
		count += probes_lack(probes, i);
	return throttle->governor ? MAX(throttle->backend->smallest_batch,
					count / throttle->backend->most_batches + 1)
				  : UNGOVERNED_BATCH;
}

static int attach_locked(struct throttle *throttle, const struct image *image,
			 const struct attach_limits *limits, size_t *attached)
{
	AUTO_VEC struct function_list batch = { 0 };
	struct probes *probes;

	TRY(fleet_update(throttle->fleet, image, &probes));

	size_t size = batch_size(throttle, probes);

	/* Entries alone show what is hot, at a fraction of what exits would add. */
	if (throttle->governor && limits->is_before_start && limits->is_running &&
	    !throttle->backend->is_slow_to_change)
		probes_put_off_exits(probes);
	for (uint32_t next = (uint32_t)throttle->plan->functions.count; next > 0;) {
		TRY(gather_batch(throttle, probes, size, &next, &batch));
		TRY(probes_attach(probes, batch.list.items, batch.list.count));
		*attached += batch.list.count;
		TRY(batch.list.count ? pause_attaching(throttle, limits) : 0);
	}
	for (bool more = true; more;) {
		TRY(probes_add_some_exits(probes, &more));
		TRY(more ? pause_attaching(throttle, limits) : 0);
	}
	return 0;
}

/* A change costs some functions their probes for a while, so get those over with before the start.
 */
static int await_quiet(struct throttle *throttle, const struct attach_limits *limits)
{
	for (int looks = 0, quiet = 0; quiet < QUIET_LOOKS && looks < 4 * QUIET_LOOKS; looks++) {
		TRY(look(throttle));
		quiet = throttle->decisions.mute.list.count ? 0 : quiet + 1;
	}
	return pause_attaching(throttle, limits);
}

int throttle_attach(struct throttle *throttle, const struct image *image,
		    const struct attach_limits *limits, size_t *attached)
{
	*attached = 0;
	pthread_mutex_lock(&throttle->lock);

	int result = attach_locked(throttle, image, limits, attached);

	if (result == 0 && throttle->governor && throttle->backend->is_slow_to_change &&
	    limits->is_before_start && limits->is_running)
		result = await_quiet(throttle, limits);
	pthread_mutex_unlock(&throttle->lock);
	return result;
}

void throttle_drop(struct throttle *throttle, pid_t pid)
{
	pthread_mutex_lock(&throttle->lock);
	fleet_drop(throttle->fleet, pid);
	pthread_mutex_unlock(&throttle->lock);
}

static int clear_children(struct throttle *throttle, int *wait_ms)
{
	uint64_t forked_at =
		throttle->backend->burdens_children ? programs_oldest_fork(throttle->programs) : 0;
	uint64_t now = clock_now();

	*wait_ms = forked_at ? 1 : IDLE_LOOK_MS;
	if (!forked_at || now < MAX(forked_at + EXEC_GRACE, throttle->next_clearing))
		return 0;
	programs_forget_forks(throttle->programs);
	TRY(fleet_clear_children(throttle->fleet));
	throttle->next_clearing = clock_now() + CLEARING_REST * (clock_now() - now);
	return 0;
}

static int look_until_stopped(struct throttle *throttle)
{
	struct pollfd events[] = { { .fd = throttle->stop_fd, .events = POLLIN },
				   { .fd = programs_bell_fd(throttle->programs, BELL_GOVERNOR),
				     .events = POLLIN } };

	for (int wait_ms = 0;
	     poll(events, ARRAY_SIZE(events), wait_ms) <= 0 || !events[0].revents;) {
		pthread_mutex_lock(&throttle->lock);

		int result = clear_children(throttle, &wait_ms) ?: look(throttle);

		fleet_go_live(throttle->fleet, clock_now());
		pthread_mutex_unlock(&throttle->lock);
		TRY(result);
	}
	return 0;
}

static void *run(void *argument)
{
	struct throttle *throttle = argument;

	setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS);
	throttle->failure = look_until_stopped(throttle);

	if (throttle->failure) {
		snprintf(throttle->failure_message, sizeof(throttle->failure_message), "%s",
			 error_message());
		eventfd_write(throttle->failure_fd, 1);
	}
	return NULL;
}

int throttle_start(struct throttle *throttle)
{
	/* What attaching cost is over, so it is left to the closing report. */
	throttle->is_watching = true;
	if (throttle->governor && throttle->backend->is_slow_to_change)
		governor_forgive(throttle->governor);
	throttle->recent_load_ns = 0;
	throttle->recent_since = clock_now();
	throttle->is_running = pthread_create(&throttle->thread, NULL, run, throttle) == 0;
	return throttle->is_running
		       ? 0
		       : fail(EAGAIN, "cannot start a thread; raise the limit on processes");
}

int throttle_stop(struct throttle *throttle)
{
	double load_ns;

	eventfd_write(throttle->stop_fd, 1);
	pthread_join(throttle->thread, NULL);
	throttle->is_running = false;
	TRY(meter_read(throttle->meter, clock_now(), NULL, &load_ns));
	return throttle->failure
		       ? fail(-throttle->failure, "stopped early, to spare the target: %s",
			      throttle->failure_message)
		       : 0;
}

int throttle_failure_fd(const struct throttle *throttle)
{
	return throttle->failure_fd;
}

const struct meter *throttle_meter(const struct throttle *throttle)
{
	return throttle->meter;
}

bool throttle_ever_muted(const struct throttle *throttle, uint32_t function)
{
	return throttle->governor && governor_ever_muted(throttle->governor, function);
}
