#include "session/follower.h"

#include <poll.h>
#include <string.h>

#include "base/task.h"
#include "base/text.h"
#include "session/process_warnings.h"

#define POLL_PERIOD (50 * MILLISECOND)
/* For processes that have had no page fault for a second. */
#define CALM_POLL_PERIOD (100 * MILLISECOND)
#define DEBUGGER_POLL_PERIOD SECOND
#define CANDIDATE_PERIOD (250 * MILLISECOND)

enum {
	EVENT_STOP,
	EVENT_WAKEUP,
	EVENT_WRITER,
	FIRST_PROCESS_EVENT
};

struct follower {
	struct follower_config config;
	VEC(struct traced_process *) processes;
	VEC(struct pollfd) events;
	uint64_t next_poll, next_debugger_poll, next_search;
	struct task task;
	pthread_mutex_t lock; /* over the totals */
	struct follower_totals totals;
};

int follower_create(const struct follower_config *config, struct follower **out)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return fail_memory();
	(*out)->config = *config;
	pthread_mutex_init(&(*out)->lock, NULL);
	return 0;
}

static void release_process(struct follower *follower, struct traced_process *process)
{
	if (follower->config.prober)
		prober_forget(follower->config.prober, process);
	process_table_unfollow(follower->config.table, process);
}

void follower_destroy(struct follower *follower)
{
	if (!follower)
		return;
	task_stop(&follower->task);
	vec_for_each(process, &follower->processes)
		release_process(follower, *process);
	vec_free(&follower->processes);
	vec_free(&follower->events);
	free(follower);
}

/* A process counts as not followed until it is. */
static void add_to_totals(struct follower *follower, struct follower_totals more)
{
	pthread_mutex_lock(&follower->lock);
	follower->totals.processes += more.processes;
	follower->totals.only_sampled += more.only_sampled;
	follower->totals.not_followed += more.not_followed - more.processes;
	follower->totals.running = follower->processes.count;
	follower->totals.has_survivors |= more.has_survivors;
	pthread_mutex_unlock(&follower->lock);
}

struct follower_totals follower_totals(struct follower *follower)
{
	pthread_mutex_lock(&follower->lock);

	struct follower_totals totals = follower->totals;

	pthread_mutex_unlock(&follower->lock);
	return totals;
}

static bool samples_everything(const struct follower *follower)
{
	const struct programs *programs = follower->config.programs;

	return !follower->config.prober ||
	       (programs_samples_all(programs) && programs->config.settings.explains);
}

static void count_if_followed(struct follower *follower, struct traced_process *process)
{
	bool is_sampled = samples_everything(follower) ||
			  (process->followed.probing == PROCESS_GETS_NO_PROBES &&
			   follower->config.programs->config.settings.explains);

	if (!process->followed.is_counted &&
	    (is_sampled || process->followed.probing == PROCESS_IS_PROBED)) {
		process->followed.is_counted = true;
		add_to_totals(follower, (struct follower_totals){ .processes = 1 });
	}
	if (is_sampled && !process->followed.is_counted_as_sampled) {
		process->followed.is_counted_as_sampled = true;
		add_to_totals(follower, (struct follower_totals){ .only_sampled = 1 });
	}
}

static bool is_target(const struct follower *follower, pid_t pid)
{
	vec_for_each(target, &follower->config.more_targets->list)
		if (*target == pid)
			return true;
	return pid == follower->config.target;
}

/* A child belongs to its parent's target. Returns whether a selector takes it in. */
static bool name_target(struct follower *follower, struct traced_process *process, pid_t parent)
{
	const struct follower_config *config = &follower->config;
	char target[TARGET_NAME_SIZE];
	struct process_stat stat = { .name = "?" };
	bool is_inherited = parent && config->with_children &&
			    process_table_target(config->table, parent, target);
	bool is_selected =
		!is_inherited && selectors_match(config->selectors, process->pid, target);

	if (!is_inherited && !is_selected) {
		process_read_stat(process->pid, &stat);
		text_escape(stat.name, target, sizeof(target));
	}
	process_table_set_target(config->table, process, target);
	return is_selected;
}

/*
 * `parent` is 0 unless that is followed. `forked_at` is 0 unless the fork was seen, so that the
 * sampler has had the process from its birth.
 */
static int add_process(struct follower *follower, pid_t pid, pid_t parent, uint64_t forked_at)
{
	uint64_t since = forked_at ?: clock_now();
	struct traced_process *process;

	TRY(vec_reserve(&follower->processes, follower->processes.count + 1));
	TRY(process_table_follow(follower->config.table, pid, &process));
	if (!process)
		return 0;

	bool is_wanted = name_target(follower, process, parent) || follower->config.with_children ||
			 is_target(follower, pid);
	int pidfd = is_wanted && follower->processes.count < MAX_PROCESSES ? process_open_pidfd(pid)
									   : -1;

	process->followed = (struct followed_state){
		.pidfd = pidfd, .lacks_all_probes = true, .attach_thread = pid, .changed_at = since
	};
	if (pidfd < 0) {
		bool is_sampled = is_wanted && forked_at && samples_everything(follower);

		process_table_unfollow(follower->config.table, process);
		add_to_totals(follower, (struct follower_totals){ .not_followed = 1,
								  .processes = is_sampled,
								  .only_sampled = is_sampled });
		return 0;
	}
	follower->processes.items[follower->processes.count++] = process;
	add_to_totals(follower, (struct follower_totals){ .not_followed = 1 });
	if (is_target(follower, pid) || !follower->config.prober)
		process_table_meter(follower->config.table, process);
	TRY(programs_admit(follower->config.programs, pid));
	count_if_followed(follower, process);
	return 0;
}

static void remove_process(struct follower *follower, size_t index)
{
	const struct follower_config *config = &follower->config;
	struct traced_process **place = &follower->processes.items[index], *process = *place;
	struct process_ending ending = { .pid = process->pid,
					 .is_target = is_target(follower, process->pid),
					 .is_launched = config->is_launched,
					 .had_breakpoints = config->prober };

	ending.has_status =
		programs_take_wait_status(config->programs, process->pid, &ending.wait_status);
	warn_of_ending(config->warnings, &ending);
	programs_dismiss(config->programs, process->pid);
	release_process(follower, process);
	memmove(place, place + 1, (--follower->processes.count - index) * sizeof(*place));
}

static int add_children_of(struct follower *follower, pid_t parent)
{
	AUTO_VEC struct pids children = { 0 };

	TRY(process_list_children(parent, &children));
	vec_for_each(child, &children.list)
		if (*child != getpid())
			TRY(add_process(follower, *child, parent, 0));
	return 0;
}

static int take_forks(struct follower *follower)
{
	for (struct fork_event news; programs_take_fork_event(follower->config.programs, &news);)
		TRY(add_process(follower, (pid_t)news.pid, (pid_t)news.parent, news.time));
	return 0;
}

static void check_for_debuggers(struct follower *follower, bool is_leaving)
{
	vec_for_each(process, &follower->processes)
		if ((*process)->followed.probing == PROCESS_IS_PROBED)
			warn_if_debugged(follower->config.warnings, (*process)->pid, is_leaving);
	follower->next_debugger_poll = clock_now() + DEBUGGER_POLL_PERIOD;
}

void follower_warn_of_debuggers(struct follower *follower)
{
	check_for_debuggers(follower, true);
}

static int attach_to_all(struct follower *follower, struct attach_limits limits)
{
	struct prober *prober = follower->config.prober;

	TRY(prober_attach_target(prober, follower->processes.items[0], &limits));
	for (size_t i = 1; i < follower->processes.count; i++) {
		struct traced_process *child = follower->processes.items[i];
		struct process_stat stat;

		/* A server's children are many and mostly asleep, and need no gentle start. */
		limits.is_running = process_read_stat(child->pid, &stat) == 0 && stat.state == 'R';
		TRY(prober_attach(prober, child, &limits));
	}
	prober_renew_allowance(prober);
	check_for_debuggers(follower, false);
	return 0;
}

/* Also adds the descendants of all from the one at `first` on. */
static int add_families(struct follower *follower, const struct pids *pids, size_t first)
{
	vec_for_each(pid, &pids->list)
		TRY(add_process(follower, *pid, 0, 0));
	for (size_t i = first; i < follower->processes.count; i++)
		TRY(add_children_of(follower, follower->processes.items[i]->pid));
	return 0;
}

int follower_find(struct follower *follower)
{
	const struct follower_config *config = &follower->config;
	AUTO_VEC struct pids found = { 0 };

	if (config->target)
		TRY(add_process(follower, config->target, 0, 0));
	if (config->target && !follower->processes.count)
		return process_fail_access(config->target, ESRCH);
	vec_for_each(pid, &config->more_targets->list)
		TRY(vec_push(&found.list, *pid));
	TRY(selectors_find(config->selectors, &found));
	return add_families(follower, &found, 0);
}

static bool seeks_targets(const struct follower *follower)
{
	return follower->config.selectors->list.count;
}

static int take_candidates(struct follower *follower)
{
	const struct follower_config *config = &follower->config;
	size_t known = follower->processes.count;
	AUTO_VEC struct pids found = { 0 };
	char target[TARGET_NAME_SIZE];

	follower->next_search = clock_next_beat(CANDIDATE_PERIOD);
	for (pid_t pid, last = 0; programs_take_candidate(config->programs, &pid); last = pid)
		if (pid != last && selectors_match(config->selectors, pid, target))
			TRY(vec_push(&found.list, pid));
	if (programs_lost_candidates(config->programs))
		TRY(selectors_find(config->selectors, &found));
	TRY(add_families(follower, &found, known));
	return follower->processes.count > known ? hooks_find_threads(config->hooks) : 0;
}

int follower_attach(struct follower *follower, struct attach_limits limits, size_t *covered)
{
	if (follower->config.prober)
		TRY(attach_to_all(follower, limits));
	*covered = follower->config.target ? follower->processes.items[0]->followed.covered : 0;
	/* The sampler is about to look for their threads. */
	TRY(take_forks(follower));
	vec_for_each(process, &follower->processes) {
		(*process)->followed.changed_at = clock_now();
		count_if_followed(follower, *process);
	}
	return 0;
}

/* Forks come after each end, or a child that was forked just before it would be overlooked. */
static int take_events(struct follower *follower)
{
	programs_clear_wakeup(follower->config.programs, WAKE_FOLLOWER);
	TRY(take_forks(follower));
	for (size_t i = follower->events.count; i-- > FIRST_PROCESS_EVENT;) {
		if (follower->events.items[i].revents) {
			remove_process(follower, i - FIRST_PROCESS_EVENT);
			TRY(take_forks(follower));
		}
	}
	if (seeks_targets(follower) && clock_now() >= follower->next_search)
		TRY(take_candidates(follower));

	bool has_survivors = follower->processes.count
				     ? follower->processes.items[0]->pid != follower->config.target
				     : seeks_targets(follower);

	add_to_totals(follower, (struct follower_totals){ .has_survivors = has_survivors });
	return 0;
}

static int await_events(struct follower *follower)
{
	const struct prober *prober = follower->config.prober;
	const int descriptors[] = {
		[EVENT_STOP] = follower->task.stop_fd,
		[EVENT_WAKEUP] = programs_wakeup_fd(follower->config.programs, WAKE_FOLLOWER),
		[EVENT_WRITER] = prober ? prober->guard.signal_fd : -1,
	};

	follower->events.count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(descriptors); i++)
		TRY(vec_push(&follower->events,
			     (struct pollfd){ .fd = descriptors[i], .events = POLLIN }));
	vec_for_each(process, &follower->processes)
		TRY(vec_push(&follower->events, (struct pollfd){ .fd = (*process)->followed.pidfd,
								 .events = POLLIN }));

	uint64_t due = prober ? follower->next_poll : clock_next_beat(SECOND);

	clock_poll_until(follower->events.items, follower->events.count,
			 seeks_targets(follower) ? MIN(due, follower->next_search) : due);
	return 0;
}

static int keep_probes_up(struct follower *follower)
{
	struct prober *prober = follower->config.prober;
	struct attach_limits limits = { .is_running = true,
					.cancel_fd = follower->task.stop_fd,
					.deadline = FOREVER };
	int all_are_due = prober_check_files(prober);

	TRY(all_are_due);
	follower->next_poll = clock_next_beat(
		clock_now() - prober->stirred_at < SECOND ? POLL_PERIOD : CALM_POLL_PERIOD);
	vec_for_each(process, &follower->processes) {
		if (all_are_due)
			(*process)->followed.code_kib = 0;
		TRY(prober_check(prober, *process, &limits, &follower->next_poll));
		count_if_followed(follower, *process);
	}
	if (clock_now() >= follower->next_debugger_poll)
		check_for_debuggers(follower, false);
	return 0;
}

static int follow(void *context)
{
	struct follower *follower = context;

	for (;;) {
		TRY(await_events(follower));
		TRY(take_events(follower));
		if ((!follower->processes.count && !seeks_targets(follower)) ||
		    follower->events.items[EVENT_STOP].revents)
			return 0;

		int result = follower->config.prober ? keep_probes_up(follower) : 0;

		if (result < 0)
			return result == -ECANCELED ? take_forks(follower) : result;
	}
}

int follower_start(struct follower *follower)
{
	return task_start(&follower->task, follow, follower);
}

int follower_stop(struct follower *follower)
{
	return task_stop(&follower->task);
}

int follower_resume(struct follower *follower, uint64_t paused_at)
{
	vec_for_each(process, &follower->processes)
		TRY(prober_resume(follower->config.prober, *process, paused_at));
	return 0;
}

int follower_ended_fd(const struct follower *follower)
{
	return follower->task.done_fd;
}
