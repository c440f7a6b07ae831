#include "record/family.h"

#include <poll.h>
#include <string.h>

#include "base/task.h"
#include "record/target_news.h"

#define POLL_PERIOD (50 * MILLISECOND)
/* For processes that have had no page fault for a second. */
#define CALM_POLL_PERIOD (100 * MILLISECOND)
#define DEBUGGER_POLL_PERIOD SECOND

enum {
	EVENT_STOP,
	EVENT_BELL,
	EVENT_WRITER,
	FIRST_PROCESS_EVENT
};

struct family {
	struct family_config config;
	VEC(struct traced_process) processes;
	VEC(struct pollfd) events;
	uint64_t next_poll, next_debugger_poll;
	struct task task;
	pthread_mutex_t lock; /* over the totals */
	struct family_totals totals;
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

static void release_process(struct traced_process *process)
{
	cleanup_fd(&process->pidfd);
	vec_free(&process->self_read);
}

void family_destroy(struct family *family)
{
	if (!family)
		return;
	task_stop(&family->task);
	vec_for_each(process, &family->processes)
		release_process(process);
	vec_free(&family->processes);
	vec_free(&family->events);
	free(family);
}

/* A process counts as not followed until it is. */
static void add_to_totals(struct family *family, struct family_totals more)
{
	pthread_mutex_lock(&family->lock);
	family->totals.processes += more.processes;
	family->totals.only_sampled += more.only_sampled;
	family->totals.not_followed += more.not_followed - more.processes;
	family->totals.has_survivors |= more.has_survivors;
	pthread_mutex_unlock(&family->lock);
}

struct family_totals family_totals(struct family *family)
{
	pthread_mutex_lock(&family->lock);

	struct family_totals totals = family->totals;

	pthread_mutex_unlock(&family->lock);
	return totals;
}

static bool samples_everything(const struct family *family)
{
	const struct programs *programs = family->config.programs;

	return !family->config.prober ||
	       (programs_samples_all(programs) && programs->config.settings.explains);
}

static void count_if_followed(struct family *family, struct traced_process *process)
{
	bool is_sampled =
		samples_everything(family) || (process->probing == PROCESS_GETS_NO_PROBES &&
					       family->config.programs->config.settings.explains);

	if (!process->is_counted && (is_sampled || process->probing == PROCESS_IS_PROBED)) {
		process->is_counted = true;
		add_to_totals(family, (struct family_totals){ .processes = 1 });
	}
	if (is_sampled && !process->is_counted_as_sampled) {
		process->is_counted_as_sampled = true;
		add_to_totals(family, (struct family_totals){ .only_sampled = 1 });
	}
}

/* `is_newborn` says that its fork was seen, so that the sampler has had it from its birth. */
static int add_process(struct family *family, pid_t pid, uint64_t since, bool is_newborn)
{
	vec_for_each(process, &family->processes)
		if (process->pid == pid)
			return 0;

	bool is_wanted = pid == family->config.target || family->config.with_children;
	AUTO_CLOSE int pidfd =
		is_wanted && family->processes.count < MAX_PROCESSES ? process_open_pidfd(pid) : -1;

	if (pidfd < 0) {
		bool is_sampled = is_wanted && is_newborn && samples_everything(family);

		add_to_totals(family, (struct family_totals){ .not_followed = 1,
							      .processes = is_sampled,
							      .only_sampled = is_sampled });
		return 0;
	}
	add_to_totals(family, (struct family_totals){ .not_followed = 1 });
	TRY(programs_admit(family->config.programs, pid));
	TRY(vec_push(&family->processes, (struct traced_process){ .pid = pid,
								  .pidfd = take_fd(&pidfd),
								  .lacks_all_probes = true,
								  .anchor = pid,
								  .changed_at = since }));
	count_if_followed(family, vec_last(&family->processes));
	return 0;
}

static void remove_process(struct family *family, size_t index)
{
	const struct family_config *config = &family->config;
	struct traced_process *process = &family->processes.items[index];
	struct process_ending ending = { .pid = process->pid,
					 .is_target = process->pid == config->target,
					 .is_launched = config->is_launched,
					 .had_breakpoints = config->prober };

	ending.has_status =
		programs_take_wait_status(config->programs, process->pid, &ending.wait_status);
	warn_of_ending(config->warnings, &ending);
	if (config->prober)
		prober_forget(config->prober, process);
	programs_dismiss(config->programs, process->pid);
	release_process(process);
	memmove(process, process + 1, (--family->processes.count - index) * sizeof(*process));
}

static int add_children_of(struct family *family, pid_t parent)
{
	AUTO_VEC struct pids children = { 0 };

	TRY(process_list_children(parent, &children));
	vec_for_each(child, &children.list)
		if (*child != getpid())
			TRY(add_process(family, *child, clock_now(), false));
	return 0;
}

static int take_forks(struct family *family)
{
	for (struct fork_news news; programs_take_fork_news(family->config.programs, &news);)
		TRY(add_process(family, (pid_t)news.pid, news.time, true));
	return 0;
}

static void check_for_debuggers(struct family *family, bool is_leaving)
{
	vec_for_each(process, &family->processes)
		if (process->probing == PROCESS_IS_PROBED)
			warn_if_debugged(family->config.warnings, process->pid, is_leaving);
	family->next_debugger_poll = clock_now() + DEBUGGER_POLL_PERIOD;
}

void family_warn_of_debuggers(struct family *family)
{
	check_for_debuggers(family, true);
}

static int attach_to_all(struct family *family, struct attach_limits limits)
{
	struct prober *prober = family->config.prober;

	TRY(prober_attach_target(prober, family->processes.items, &limits));
	for (size_t i = 1; i < family->processes.count; i++) {
		struct traced_process *child = &family->processes.items[i];
		struct process_stat stat;

		/* A server's children are many and mostly asleep, and need no gentle start. */
		limits.is_running = process_read_stat(child->pid, &stat) == 0 && stat.state == 'R';
		TRY(prober_attach(prober, child, &limits));
	}
	prober_renew_allowance(prober);
	check_for_debuggers(family, false);
	return 0;
}

int family_find(struct family *family)
{
	TRY(add_process(family, family->config.target, clock_now(), false));
	if (!family->processes.count)
		return process_fail_access(family->config.target, ESRCH);
	for (size_t i = 0; i < family->processes.count; i++)
		TRY(add_children_of(family, family->processes.items[i].pid));
	return 0;
}

int family_attach(struct family *family, struct attach_limits limits, size_t *covered)
{
	if (family->config.prober)
		TRY(attach_to_all(family, limits));
	*covered = family->processes.items[0].covered;
	/* The sampler is about to look for their threads. */
	TRY(take_forks(family));
	vec_for_each(process, &family->processes) {
		process->changed_at = clock_now();
		count_if_followed(family, process);
	}
	return 0;
}

/* Forks come after each end, or a child that was forked just before it would be overlooked. */
static int take_news(struct family *family)
{
	programs_silence_bell(family->config.programs, BELL_FAMILY);
	TRY(take_forks(family));
	for (size_t i = family->events.count; i-- > FIRST_PROCESS_EVENT;) {
		if (family->events.items[i].revents) {
			remove_process(family, i - FIRST_PROCESS_EVENT);
			TRY(take_forks(family));
		}
	}
	if (family->processes.count && family->processes.items[0].pid != family->config.target)
		add_to_totals(family, (struct family_totals){ .has_survivors = true });
	return 0;
}

static int await_news(struct family *family)
{
	const struct prober *prober = family->config.prober;
	const int descriptors[] = {
		[EVENT_STOP] = family->task.stop_fd,
		[EVENT_BELL] = programs_bell_fd(family->config.programs, BELL_FAMILY),
		[EVENT_WRITER] = prober ? prober->guard.signal_fd : -1,
	};

	family->events.count = 0;
	for (size_t i = 0; i < ARRAY_SIZE(descriptors); i++)
		TRY(vec_push(&family->events,
			     (struct pollfd){ .fd = descriptors[i], .events = POLLIN }));
	vec_for_each(process, &family->processes)
		TRY(vec_push(&family->events,
			     (struct pollfd){ .fd = process->pidfd, .events = POLLIN }));
	clock_poll_until(family->events.items, family->events.count,
			 prober ? family->next_poll : clock_next_beat(SECOND));
	return 0;
}

static int keep_probes_up(struct family *family)
{
	struct prober *prober = family->config.prober;
	struct attach_limits limits = { .is_running = true,
					.cancel_fd = family->task.stop_fd,
					.deadline = FOREVER };
	int all_are_due = prober_check_files(prober);

	TRY(all_are_due);
	family->next_poll = clock_next_beat(
		clock_now() - prober->stirred_at < SECOND ? POLL_PERIOD : CALM_POLL_PERIOD);
	vec_for_each(process, &family->processes) {
		if (all_are_due)
			process->code_kib = 0;
		TRY(prober_check(prober, process, &limits, &family->next_poll));
		count_if_followed(family, process);
	}
	if (clock_now() >= family->next_debugger_poll)
		check_for_debuggers(family, false);
	return 0;
}

static int follow(void *context)
{
	struct family *family = context;

	for (;;) {
		TRY(await_news(family));
		TRY(take_news(family));
		if (!family->processes.count || family->events.items[EVENT_STOP].revents)
			return 0;

		int result = family->config.prober ? keep_probes_up(family) : 0;

		if (result < 0)
			return result == -ECANCELED ? take_forks(family) : result;
	}
}

int family_start(struct family *family)
{
	return task_start(&family->task, follow, family);
}

int family_stop(struct family *family)
{
	return task_stop(&family->task);
}

int family_resume(struct family *family, uint64_t paused_at)
{
	vec_for_each(process, &family->processes)
		TRY(prober_resume(family->config.prober, process, paused_at));
	return 0;
}

int family_ended_fd(const struct family *family)
{
	return family->task.done_fd;
}
