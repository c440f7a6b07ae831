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
	struct probes *probes;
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

int throttle_create(const struct attacher *attacher, const struct slots *slots,
		    struct probes *probes, const struct plan *plan, double budget,
		    struct throttle **out)
{
	AUTO(throttle) throttle = calloc(1, sizeof(*throttle));

	if (!throttle)
		return fail_memory();
	throttle->programs = attacher->programs;
	throttle->backend = attacher->backend;
	throttle->probes = probes;
	throttle->plan = plan;
	throttle->recent.budget = budget;
	throttle->stop_fd = eventfd(0, EFD_CLOEXEC);
	throttle->failure_fd = eventfd(0, EFD_CLOEXEC);
	if (throttle->stop_fd < 0 || throttle->failure_fd < 0)
		return fail(errno, "cannot make an event descriptor: %s", strerror(errno));
	TRY(meter_create(attacher->programs, slots, plan, &throttle->meter));
	if (budget > 0)
		TRY(governor_create(budget, attacher->backend->is_slow_to_change,
				    plan->functions.count, clock_now(), &throttle->governor));
	for (uint32_t i = 0; throttle->governor && i < plan->functions.count; i++) {
		if (plan->functions.items[i].is_kept) {
			governor_keep(throttle->governor, i);
			throttle->recent.any_kept = true;
		}
	}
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
	TRY(probes_remove(throttle->probes, decisions->mute.list.items,
			  decisions->mute.list.count));
	TRY(probes_attach(throttle->probes, decisions->retry.list.items,
			  decisions->retry.list.count));
	if (decisions->mute.list.count || decisions->retry.list.count)
		log_debug("%.4f muted %zu and retried %zu functions in %.2f ms",
			  (double)now / SECOND, decisions->mute.list.count,
			  decisions->retry.list.count, (double)(clock_now() - now) / MILLISECOND);
	return 0;
}

/* Between batches. Where the next may take a long time to attach, this one settles first. */
static int pause_attaching(struct throttle *throttle, int cancel_fd)
{
	do
		TRY(look(throttle));
	while (throttle->backend->is_slow_to_change && throttle->decisions.mute.list.count);
	if (poll(&(struct pollfd){ .fd = cancel_fd, .events = POLLIN }, 1, 0) > 0)
		return fail(ECANCELED, "stopped while attaching, so nothing was recorded");
	return 0;
}

int throttle_attach_all(struct throttle *throttle, bool is_running, int cancel_fd)
{
	const struct backend *backend = throttle->backend;
	AUTO_VEC struct function_list probed = { 0 };

	/* Last to first: the executable is the likeliest to be hot, so it should wait the least. */
	for (size_t i = throttle->plan->functions.count; i-- > 0;)
		if (throttle->plan->functions.items[i].site_count)
			TRY(vec_push(&probed.list, (uint32_t)i));

	size_t size = throttle->governor ? MAX(backend->smallest_batch,
					       probed.list.count / backend->most_batches + 1)
					 : UNGOVERNED_BATCH;

	/* Entries alone show what is hot, and cost the target a fraction of what exits would add.
	 */
	if (throttle->governor && is_running && !backend->is_slow_to_change)
		probes_put_off_exits(throttle->probes);
	for (size_t done = 0; done < probed.list.count; done += size) {
		TRY(probes_attach(throttle->probes, probed.list.items + done,
				  MIN(size, probed.list.count - done)));
		TRY(pause_attaching(throttle, cancel_fd));
	}
	for (bool more = true; more;) {
		TRY(probes_add_some_exits(throttle->probes, &more));
		if (more)
			TRY(pause_attaching(throttle, cancel_fd));
	}
	return 0;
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
	TRY(probes_clear_children(throttle->probes));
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
		TRY(clear_children(throttle, &wait_ms));
		TRY(look(throttle));
		probes_go_live(throttle->probes, clock_now());
	}
	return 0;
}

static void *run(void *argument)
{
	struct throttle *throttle = argument;

	setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS);
	throttle->failure = look_until_stopped(throttle);
	/* The target ending is no failure, and the recording sees that for itself. */
	if (throttle->failure == -ESRCH)
		throttle->failure = 0;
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
