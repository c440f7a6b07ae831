#include "record/family.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/procfs.h"
#include "base/task.h"
#include "record/attaching.h"
#include "symbols/process.h"

/* Each process's probes slow every hit in all the others. */
#define MOST_PROCESSES 64
/* Most children exec or exit at once, and a loader takes a moment to map its libraries. */
#define GRACE (5 * MILLISECOND)
#define POLL_PERIOD (50 * MILLISECOND)
/* For processes that have had no page fault for a second. */
#define CALM_POLL_PERIOD (100 * MILLISECOND)

struct relative {
	pid_t pid;
	int pidfd;
	uint64_t changed_at;  /* when it forked, or else was last seen unchanged */
	uint64_t exec_at;     /* the last that was dealt with */
	uint64_t code_kib;    /* how much code it mapped then; 0 to look again */
	uint64_t page_faults; /* by then */
	pid_t anchor;	      /* the thread that its probes were placed through */
	uint64_t releases;    /* the fleet's, when that thread was last seen alive */
	bool is_followed;
};

struct family {
	struct family_config config;
	VEC(struct relative) relatives;
	uint64_t next_poll, stirred_at;
	struct task task;
	pthread_mutex_t lock; /* over what follows */
	struct family_totals totals;
	VEC(struct unprobed_stretch) stretches;
};

int family_create(const struct family_config *config, struct family **out)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return fail_memory();
	(*out)->config = *config;
	pthread_mutex_init(&(*out)->lock, NULL);
	return 0;
}

void family_destroy(struct family *family)
{
	if (!family)
		return;
	task_stop(&family->task);
	vec_for_each(relative, &family->relatives)
		cleanup_fd(&relative->pidfd);
	vec_free(&family->stretches);
	vec_free(&family->relatives);
	free(family);
}

/* A process counts as not followed until it is. */
static void add_to_totals(struct family *family, struct family_totals more)
{
	pthread_mutex_lock(&family->lock);
	family->totals.processes += more.processes;
	family->totals.not_followed += more.not_followed - more.processes;
	family->totals.unprobed_ns += more.unprobed_ns;
	family->totals.has_survivors |= more.has_survivors;
	pthread_mutex_unlock(&family->lock);
}

static int add_relative(struct family *family, pid_t pid, uint64_t since)
{
	vec_for_each(relative, &family->relatives)
		if (relative->pid == pid)
			return 0;

	bool is_wanted = !family->relatives.count ||
			 (family->config.with_children && family->relatives.count < MOST_PROCESSES);
	AUTO_CLOSE int pidfd = is_wanted ? process_open_pidfd(pid) : -1;

	/* Sampling follows a child from its birth, whether or not it is listed here. */
	add_to_totals(family, (struct family_totals){
				      .not_followed = 1,
				      .processes = !family->config.plan &&
						   (family->config.with_children || is_wanted) });
	if (pidfd < 0)
		return 0;
	TRY(programs_admit(family->config.programs, pid));
	return vec_push(&family->relatives, (struct relative){ .pid = pid,
							       .pidfd = take_fd(&pidfd),
							       .anchor = pid,
							       .changed_at = since });
}

static void drop_probes(struct family *family, pid_t pid)
{
	if (!family->config.plan)
		return;
	fleet_drop(throttle_lock(family->config.throttle), pid);
	throttle_unlock(family->config.throttle);
}

static void remove_relative(struct family *family, size_t index)
{
	struct relative *relative = &family->relatives.items[index];

	drop_probes(family, relative->pid);
	programs_dismiss(family->config.programs, relative->pid);
	cleanup_fd(&relative->pidfd);
	memmove(relative, relative + 1, (--family->relatives.count - index) * sizeof(*relative));
}

static uint64_t code_size(pid_t pid)
{
	unsigned long long libraries = 0;

	procfs_number(PROC_PATH(process_live_thread(pid), "status"), "VmLib:", 10, &libraries);
	return libraries + 1;
}

static int attach_to(struct family *family, struct relative *relative, const struct image *image,
		     const struct attach_limits *limits)
{
	size_t attached;
	int result = attach_gradually(family->config.throttle, family->config.plan, image, limits,
				      &attached);
	struct unprobed_stretch stretch = { relative->pid, relative->changed_at, clock_now() };

	relative->anchor = image->thread;
	if (result == 0 && !relative->is_followed) {
		relative->is_followed = true;
		add_to_totals(family, (struct family_totals){ .processes = 1 });
	}
	if (!attached || limits->is_before_start)
		return result;
	add_to_totals(family, (struct family_totals){ .unprobed_ns = stretch.end - stretch.start });
	pthread_mutex_lock(&family->lock);
	result = vec_push(&family->stretches, stretch) ?: result;
	pthread_mutex_unlock(&family->lock);
	return result;
}

/* Probes whatever the process maps that has no probes in it yet. */
static int catch_up(struct family *family, struct relative *relative,
		    const struct attach_limits *limits)
{
	struct image *owner = family->config.plan->image;
	AUTO(image) view = NULL;

	relative->code_kib = code_size(relative->pid);
	pthread_mutex_lock(&owner->lock);

	int result = image_create_view(owner, relative->pid, &view)
			     ?: plan_extend(family->config.plan, view);

	pthread_mutex_unlock(&owner->lock);
	if (result == 0 && view->thread != relative->anchor && relative->is_followed) {
		fleet_interrupt(throttle_lock(family->config.throttle), relative->pid);
		throttle_unlock(family->config.throttle);
	}
	if (result == 0)
		result = attach_to(family, relative, view, limits);
	if (result == -ENOMEM || result == -ECANCELED)
		return result;
	if (result < 0 && result != -ESRCH)
		log_info("not following process %d as it is now: %s", relative->pid,
			 error_message());
	return 0;
}

static int add_children_of(struct family *family, pid_t parent)
{
	AUTO_VEC struct pids children = { 0 };

	TRY(process_list_children(parent, &children));
	vec_for_each(child, &children.list)
		if (*child != getpid())
			TRY(add_relative(family, *child, clock_now()));
	return 0;
}

int family_attach(struct family *family, bool target_is_running, int cancel_fd)
{
	struct attach_limits limits = { .is_before_start = true,
					.is_running = target_is_running,
					.cancel_fd = cancel_fd };
	const struct plan *plan = family->config.plan;

	TRY(add_relative(family, family->config.target, clock_now()));
	if (!family->relatives.count)
		return process_fail_access(family->config.target, ESRCH);
	TRY(plan ? attach_to(family, family->relatives.items, plan->image, &limits) : 0);
	for (size_t i = 0; i < family->relatives.count; i++) {
		struct process_stat stat;

		/* A server's children are many and mostly asleep, and those need no gentle start.
		 */
		limits.is_running = process_read_stat(family->relatives.items[i].pid, &stat) == 0 &&
				    stat.state == 'R';
		if (i > 0 && plan)
			TRY(catch_up(family, &family->relatives.items[i], &limits));
		TRY(add_children_of(family, family->relatives.items[i].pid));
	}
	vec_for_each(relative, &family->relatives)
		relative->changed_at = clock_now();
	return 0;
}

/*
 * The kernel tells a process by one of its threads. Once that has gone, tracefs probes stop. Those
 * of links go on, until a probe on the same instruction is released.
 */
static bool has_lost_probes(const struct family *family, struct relative *relative)
{
	uint64_t releases = fleet_releases(family->config.fleet);

	if (process_thread_is_live(relative->pid, relative->anchor)) {
		relative->releases = releases;
		return false;
	}
	return (family->config.backend->needs_live_thread || relative->anchor != relative->pid ||
		releases != relative->releases) &&
	       process_live_thread(relative->pid) != relative->pid;
}

/* One read in place of several. New code cannot run without a page fault. */
static bool may_have_changed(const struct family *family, struct relative *relative)
{
	uint64_t releases = fleet_releases(family->config.fleet),
		 page_faults = relative->page_faults;
	struct process_stat stat;

	if (relative->anchor != relative->pid || process_read_stat(relative->pid, &stat) < 0 ||
	    stat.is_exiting)
		return true;
	relative->releases = releases;
	relative->page_faults = stat.page_faults;
	return !relative->code_kib || stat.page_faults != page_faults;
}

static int check_relative(struct family *family, struct relative *relative,
			  const struct attach_limits *limits)
{
	uint64_t exec_at = programs_exec_time(family->config.programs, relative->pid),
		 now = clock_now();

	if (exec_at != relative->exec_at) {
		/* If another thread called exec, the probes' filter is still waiting for the old
		 * leader. */
		drop_probes(family, relative->pid);
		relative->anchor = relative->pid;
		relative->changed_at = relative->is_followed ? exec_at : relative->changed_at;
		relative->exec_at = exec_at;
		relative->code_kib = 0;
	}
	if (!relative->code_kib && now < MAX(relative->changed_at, exec_at) + GRACE) {
		family->next_poll = MIN(family->next_poll, now + GRACE);
		return 0;
	}
	if (may_have_changed(family, relative)) {
		family->stirred_at = now;
		if (has_lost_probes(family, relative) ||
		    relative->code_kib != code_size(relative->pid))
			TRY(catch_up(family, relative, limits));
	}
	relative->changed_at = now;
	return 0;
}

static int take_forks(struct family *family)
{
	for (struct fork_news news; programs_take_fork_news(family->config.programs, &news);)
		TRY(add_relative(family, (pid_t)news.pid, news.time));
	return 0;
}

/* Forks come after each end, or a child that was forked just before it would be overlooked. */
static int take_news(struct family *family)
{
	programs_silence_bell(family->config.programs, BELL_FAMILY);
	TRY(take_forks(family));
	for (size_t i = 0; i < family->relatives.count;) {
		if (process_has_ended(family->relatives.items[i].pidfd)) {
			remove_relative(family, i);
			TRY(take_forks(family));
		} else {
			i++;
		}
	}
	if (family->relatives.count && family->relatives.items[0].pid != family->config.target)
		add_to_totals(family, (struct family_totals){ .has_survivors = true });
	return 0;
}

/* Returns false if it is time to stop. */
static bool await_news(const struct family *family)
{
	struct pollfd events[2 + MOST_PROCESSES] = {
		{ .fd = family->task.stop_fd, .events = POLLIN },
		{ .fd = programs_bell_fd(family->config.programs, BELL_FAMILY), .events = POLLIN }
	};
	size_t count = 2;

	vec_for_each(relative, &family->relatives)
		events[count++] = (struct pollfd){ .fd = relative->pidfd, .events = POLLIN };
	clock_poll_until(events, count, family->next_poll);
	return !events[0].revents;
}

static int follow(void *context)
{
	struct family *family = context;
	struct attach_limits limits = { .is_running = true, .cancel_fd = family->task.stop_fd };

	while (family->relatives.count && await_news(family)) {
		TRY(take_news(family));
		family->next_poll = clock_next_beat(
			clock_now() - family->stirred_at < SECOND ? POLL_PERIOD : CALM_POLL_PERIOD);
		vec_for_each(relative, &family->relatives) {
			int result =
				family->config.plan ? check_relative(family, relative, &limits) : 0;

			if (result < 0)
				return result == -ECANCELED ? 0 : result;
		}
	}
	return take_forks(family);
}

int family_start(struct family *family)
{
	family->stirred_at = clock_now();
	return task_start(&family->task, follow, family);
}

int family_stop(struct family *family)
{
	return task_stop(&family->task);
}

int family_ended_fd(const struct family *family)
{
	return family->task.done_fd;
}

struct family_totals family_totals(struct family *family)
{
	pthread_mutex_lock(&family->lock);

	struct family_totals totals = family->totals;

	pthread_mutex_unlock(&family->lock);
	return totals;
}

bool family_stretch(struct family *family, size_t index, struct unprobed_stretch *stretch)
{
	pthread_mutex_lock(&family->lock);

	bool exists = index < family->stretches.count;

	if (exists)
		*stretch = family->stretches.items[index];
	pthread_mutex_unlock(&family->lock);
	return exists;
}
