#include "record/family.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/procfs.h"
#include "symbols/process.h"

/* Each process's probes slow every hit in all the others. */
#define MOST_PROCESSES 64
/* Most children exec or exit at once, and a loader takes a moment to map its libraries. */
#define GRACE (5 * MILLISECOND)
#define POLL_PERIOD (50 * MILLISECOND)

struct relative {
	pid_t pid;
	int pidfd;
	uint64_t changed_at; /* when it forked, or else was last seen unchanged */
	uint64_t exec_at;    /* the last that was dealt with */
	uint64_t code_kib;   /* how much code it mapped then; 0 to look again */
	bool is_followed;
};

struct family {
	struct programs *programs;
	struct throttle *throttle;
	struct plan *plan;
	bool with_children;
	VEC(struct relative) relatives;
	uint64_t next_poll;
	struct family_totals totals;
};

int family_create(struct programs *programs, struct throttle *throttle, struct plan *plan,
		  bool with_children, struct family **out)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return fail_memory();
	**out = (struct family){ .programs = programs,
				 .throttle = throttle,
				 .plan = plan,
				 .with_children = with_children };
	return 0;
}

void family_destroy(struct family *family)
{
	if (!family)
		return;
	vec_for_each(relative, &family->relatives)
		cleanup_fd(&relative->pidfd);
	vec_free(&family->relatives);
	free(family);
}

static int add_relative(struct family *family, pid_t pid, uint64_t since)
{
	vec_for_each(relative, &family->relatives)
		if (relative->pid == pid)
			return 0;

	bool is_wanted = !family->relatives.count ||
			 (family->with_children && family->relatives.count < MOST_PROCESSES);
	AUTO_CLOSE int pidfd = is_wanted ? process_open_pidfd(pid) : -1;

	if (pidfd < 0) {
		family->totals.not_followed++;
		return 0;
	}
	TRY(programs_admit(family->programs, pid));
	return vec_push(
		&family->relatives,
		(struct relative){ .pid = pid, .pidfd = take_fd(&pidfd), .changed_at = since });
}

static void remove_relative(struct family *family, size_t index)
{
	struct relative *relative = &family->relatives.items[index];

	family->totals.not_followed += !relative->is_followed;
	throttle_drop(family->throttle, relative->pid);
	programs_dismiss(family->programs, relative->pid);
	cleanup_fd(&relative->pidfd);
	memmove(relative, relative + 1, (--family->relatives.count - index) * sizeof(*relative));
}

static uint64_t code_size(pid_t pid)
{
	unsigned long long libraries = 0;

	procfs_number(PROC_PATH(pid, "status"), "VmLib:", 10, &libraries);
	return libraries + 1;
}

static void note_followed(struct family *family, struct relative *relative)
{
	family->totals.processes += !relative->is_followed;
	relative->is_followed = true;
}

/* Probes whatever the process maps that has no probes in it yet. */
static int catch_up(struct family *family, struct relative *relative,
		    const struct attach_limits *limits)
{
	AUTO(image) view = NULL;
	size_t attached = 0;

	relative->code_kib = code_size(relative->pid);

	int result = image_create_view(family->plan->image, relative->pid, &view);

	if (result == 0)
		result = plan_extend(family->plan, view);
	if (result == 0)
		result = throttle_attach(family->throttle, view, limits, &attached);
	if (result == 0)
		note_followed(family, relative);
	if (attached && !limits->is_before_start)
		family->totals.unprobed_ns += clock_now() - relative->changed_at;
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
					.deadline = FOREVER,
					.cancel_fd = cancel_fd };
	const struct image *image = family->plan->image;
	size_t attached;

	TRY(add_relative(family, image->pid, clock_now()));
	if (!family->relatives.count)
		return process_fail_access(image->pid, ESRCH);
	TRY(throttle_attach(family->throttle, image, &limits, &attached));
	note_followed(family, family->relatives.items);
	for (size_t i = 0; i < family->relatives.count; i++) {
		struct process_stat stat;

		/* A server's children are many and mostly asleep, and those need no gentle start.
		 */
		limits.is_running = process_read_stat(family->relatives.items[i].pid, &stat) == 0 &&
				    stat.state == 'R';
		if (i > 0)
			TRY(catch_up(family, &family->relatives.items[i], &limits));
		TRY(add_children_of(family, family->relatives.items[i].pid));
	}
	vec_for_each(relative, &family->relatives)
		relative->changed_at = clock_now();
	return 0;
}

static int check_relative(struct family *family, struct relative *relative,
			  const struct attach_limits *limits)
{
	uint64_t exec_at = programs_exec_time(family->programs, relative->pid), now = clock_now();

	if (exec_at != relative->exec_at) {
		/* If another thread called exec, the probes' filter is still waiting for the old
		 * leader. */
		throttle_drop(family->throttle, relative->pid);
		relative->changed_at = relative->is_followed ? exec_at : relative->changed_at;
		relative->exec_at = exec_at;
		relative->code_kib = 0;
	}
	if (!relative->code_kib && now < MAX(relative->changed_at, exec_at) + GRACE) {
		family->next_poll = MIN(family->next_poll, now + GRACE);
		return 0;
	}
	if (relative->code_kib != code_size(relative->pid))
		TRY(catch_up(family, relative, limits));
	relative->changed_at = now;
	return 0;
}

int family_poll(struct family *family, uint64_t deadline, int cancel_fd)
{
	struct attach_limits limits = { .is_running = true,
					.deadline = deadline,
					.cancel_fd = cancel_fd };
	bool has_news = programs_take_exec_news(family->programs);

	for (struct fork_news news; programs_take_fork_news(family->programs, &news);
	     has_news = true)
		TRY(add_relative(family, (pid_t)news.pid, news.time));
	if (!has_news && clock_now() < family->next_poll)
		return 0;
	family->next_poll = clock_now() + POLL_PERIOD;
	for (size_t i = 0; i < family->relatives.count;) {
		if (process_has_ended(family->relatives.items[i].pidfd)) {
			remove_relative(family, i);
			continue;
		}

		int result = check_relative(family, &family->relatives.items[i++], &limits);

		if (result < 0)
			return result == -ECANCELED ? 0 : result;
	}
	return 0;
}

uint64_t family_next_poll(const struct family *family)
{
	return family->next_poll;
}

bool family_has_ended(const struct family *family)
{
	vec_for_each(relative, &family->relatives)
		if (!process_has_ended(relative->pidfd))
			return false;
	return true;
}

struct family_totals family_totals(const struct family *family)
{
	struct family_totals totals = family->totals;

	vec_for_each(relative, &family->relatives)
		totals.not_followed += !relative->is_followed;
	return totals;
}
