#include "probes/prober.h"

#include "base/procfs.h"
#include "plan/self_reads.h"
#include "probes/coverage.h"
#include "trace/vocabulary.h"

/* Most children exec or exit at once, and a loader takes a moment to map its libraries. */
#define GRACE (5 * MILLISECOND)
/* Reading a large map is slow and locks it, so the next reading waits this many times as long. */
#define REST_AFTER_READING_MAP 200
#define LATER_ATTACH_TIME (3 * MAX_ATTACH_PRICE)

int prober_create(const struct prober_config *config, struct prober **out)
{
	struct prober *prober = *out = malloc(sizeof(*prober));

	if (!prober)
		return fail_memory();
	*prober = (struct prober){ .config = *config,
				   .mappers = process_count_same_program(config->target),
				   .stirred_at = clock_now(),
				   .lock = PTHREAD_MUTEX_INITIALIZER };
	prober_renew_allowance(prober);
	return write_guard_init(&prober->guard);
}

void prober_destroy(struct prober *prober)
{
	if (!prober)
		return;
	write_guard_deinit(&prober->guard);
	vec_free(&prober->intervals);
	free(prober);
}

static void drop_probes(struct prober *prober, struct traced_process *process)
{
	probe_set_drop(prober->config.set, process);
	process->followed.lacks_all_probes = true;
}

static void set_probing(struct prober *prober, struct traced_process *process,
			enum process_probing probing)
{
	prober->probed -= process->followed.probing == PROCESS_IS_PROBED;
	prober->probed += probing == PROCESS_IS_PROBED;
	process->followed.probing = probing;
}

void prober_forget(struct prober *prober, struct traced_process *process)
{
	if (!process->followed.lacks_all_probes)
		drop_probes(prober, process);
	set_probing(prober, process, PROCESS_GETS_NO_PROBES);
}

/* `reason` reads like "it is too large". It names no process, so that it is said once. */
static int decline(struct prober *prober, struct traced_process *process, const char *reason)
{
	struct programs *programs = prober->config.programs;

	warn_now(prober->config.warnings, WARNING_NO_PROBES, "some processes %s: %s",
		 programs->config.settings.explains ? "get no probes, only samples and waits"
						    : "are not traced",
		 reason);
	set_probing(prober, process, PROCESS_GETS_NO_PROBES);
	return programs_set_scope(programs, process->pid, SAMPLING_ALL);
}

static int add_interval(struct prober *prober, struct unprobed_interval interval)
{
	pthread_mutex_lock(&prober->lock);

	int result = vec_push(&prober->intervals, interval);

	pthread_mutex_unlock(&prober->lock);
	TRY(result);
	return intervals_add(probe_set_gaps(prober->config.set),
			     (struct interval){ interval.start, interval.end });
}

bool prober_interval(struct prober *prober, size_t index, struct unprobed_interval *interval)
{
	pthread_mutex_lock(&prober->lock);

	bool exists = index < prober->intervals.count;

	if (exists)
		*interval = prober->intervals.items[index];
	pthread_mutex_unlock(&prober->lock);
	return exists;
}

static uint64_t code_size(pid_t pid)
{
	unsigned long long libraries = 0;

	procfs_number(PROC_PATH(process_live_thread(pid), "status"), "VmLib:", 10, &libraries);
	return libraries + 1;
}

static int read_view(struct prober *prober, struct traced_process *process, struct image **view)
{
	process->followed.code_kib = code_size(process->pid);
	process->followed.has_faulted = false;
	TRY(image_create_view(prober->config.plan->image->cache, process->pid, view));
	process->followed.code_digest = code_mappings_digest(&(*view)->mappings);
	coverage_check_mappings(*view, prober->config.warnings);
	return write_guard_add(&prober->guard, *view);
}

/* With no main thread, links lose a breakpoint at any release, and when its file is mapped anew. */
static bool have_links_failed(const struct prober *prober, const struct traced_process *process)
{
	return probe_set_releases(prober->config.set) != process->followed.releases ||
	       !probe_set_is_intact(prober->config.set, process);
}

/* Links outlive the main thread, so they stay while they work, and only new code uses `thread`. */
static int change_attach_thread(struct prober *prober, struct traced_process *process, pid_t thread)
{
	bool has_changed = thread != process->followed.attach_thread;
	bool keeps_links = (has_changed ? process->followed.attach_thread == process->pid
					: process->followed.has_orphaned_links) &&
			   !prober->config.backend->needs_live_thread &&
			   !process->followed.lacks_all_probes &&
			   !have_links_failed(prober, process);
	int result = 0;

	if ((has_changed || process->followed.has_orphaned_links) && !keeps_links &&
	    !process->followed.lacks_all_probes) {
		result = probe_set_change_thread(prober->config.set, process);
	}
	process->followed.has_orphaned_links = keeps_links;
	process->followed.attach_thread = thread;
	return result;
}

static int attach_view(struct prober *prober, struct traced_process *process, struct image **view,
		       const struct attach_limits *limits)
{
	const struct prober_config *config = &prober->config;
	struct attach_counts counts;

	TRY(programs_set_scope(config->programs, process->pid,
			       (*view)->modules.items[0]->file.is_go ? SAMPLING_GOROUTINES
								     : SAMPLING_SLOW_CALLS));
	TRY(change_attach_thread(prober, process, (*view)->thread));

	process_table_meter(config->processes, process);

	struct attach_job job = { config->set, config->loop, process, limits, config->warnings };
	int result = attach_gradually(&job, view, &counts);

	process->followed.lacks_all_probes &= *view != NULL;
	process->followed.covered = counts.covered;
	if (result == 0)
		set_probing(prober, process, PROCESS_IS_PROBED);
	if (counts.attached && !limits->is_before_start &&
	    !programs_is_exiting(config->programs, process->pid))
		TRY(add_interval(prober, (struct unprobed_interval){ process->pid,
								     process->followed.changed_at,
								     clock_now() }));
	if (result == -ETIME)
		return watchdog_trip(config->watchdog,
				     "placing them took far longer than expected");
	return result == -ESHUTDOWN ? 0 : result;
}

int prober_attach_target(struct prober *prober, struct traced_process *target,
			 const struct attach_limits *limits)
{
	AUTO(image) view = NULL;

	TRY(read_view(prober, target, &view));
	TRY(plan_extend(prober->config.plan, view));
	return attach_view(prober, target, &view, limits);
}

/* Returns whether it fits. */
static int pay_for(struct prober *prober, const struct traced_process *process,
		   const struct image *view)
{
	struct attach_size size = { .processes = 1,
				    .mappers = MAX(prober->mappers, prober->probed + 1),
				    .uses_tracefs = prober->config.backend == &tracefs_backend ||
						    view->thread != view->pid };

	if (!prober->config.prices_attaches)
		return true;
	TRY(plan_count_chosen(prober->config.plan, prober->config.selection, view,
			      &size.functions_to_plan));

	size.sites = USUAL_SITES_IN_FUNCTION * size.functions_to_plan +
		     probe_set_lacking_probes(prober->config.set, process, view);
	size.existing_probes = probe_set_probe_count(prober->config.set);
	return attach_allowance_spend(&prober->allowance, attach_price(&size), clock_now());
}

/* They count as planned, with no functions, so that a later and smaller library can still fit. */
static int leave_out_new_files(struct prober *prober, const struct traced_process *process,
			       const struct image *view)
{
	vec_for_each(module, &view->modules) {
		if (!probe_set_covers(prober->config.set, process, *module))
			warn_now(prober->config.warnings, WARNING_CODE_NOT_PROBED,
				 "no probes on %s: attaching to so much new code would take too "
				 "long; choose less with -f or -m, or accept that with --probe all",
				 (*module)->name);
		TRY(plan_leave_out(prober->config.plan, *module));
	}
	return 0;
}

/* The planner looks at new files. One that it planned earlier may be used otherwise here. */
static int mark_self_reads(struct prober *prober, struct traced_process *process,
			   struct image *view)
{
	bool is_starting_code = process->followed.exec_at || !process->followed.lacks_all_probes;

	vec_for_each(module, &view->modules) {
		if (!is_starting_code || !plan_covers(prober->config.plan, *module) ||
		    probe_set_covers(prober->config.set, process, *module))
			continue;

		int meets = self_reads_meet_sites(prober->config.plan, view, *module);

		TRY(meets);
		if (meets)
			TRY(vec_push(&process->followed.self_read, *module));
	}
	vec_for_each(mapping, &view->mappings.list)
		vec_for_each(module, &process->followed.self_read)
			mapping->is_read_by_program |= mapping->module == *module;
	return 0;
}

static int attach_if_affordable(struct prober *prober, struct traced_process *process,
				const struct attach_limits *limits)
{
	AUTO(image) view = NULL;

	TRY(read_view(prober, process, &view));
	if (process->followed.lacks_all_probes && prober->config.has_cpu_clock &&
	    view->modules.items[0]->file.is_go)
		return decline(prober, process,
			       "a goroutine has no CPU time of its own; use --clock wall");

	int fits = pay_for(prober, process, view);

	TRY(fits);
	if (!fits && process->followed.lacks_all_probes)
		return decline(prober, process,
			       "attaching to them would take too long; choose less with -f or -m, "
			       "or accept that with --probe all");
	if (!fits)
		return leave_out_new_files(prober, process, view);
	TRY(mark_self_reads(prober, process, view));
	TRY(plan_extend(prober->config.plan, view));
	return attach_view(prober, process, &view, limits);
}

int prober_attach(struct prober *prober, struct traced_process *process,
		  const struct attach_limits *limits)
{
	struct attach_limits timed = *limits;

	if (probe_set_is_cancelled(prober->config.set))
		return 0;
	if (!limits->is_before_start && prober->config.prices_attaches)
		timed.deadline = clock_now() + LATER_ATTACH_TIME;

	int result = attach_if_affordable(prober, process, &timed);

	if (result == 0 || result == -ENOMEM || result == -ECANCELED)
		return result;
	if (result != -ESRCH)
		warn_now(prober->config.warnings, WARNING_CODE_NOT_PROBED,
			 "not following process %d as it is now: %s", process->pid,
			 error_message());
	return 0;
}

/*
 * The kernel tells a process by one of its threads. Once that has gone, tracefs probes stop. Those
 * of links go on, until a probe on the same instruction is released.
 */
static bool has_lost_probes(const struct prober *prober, struct traced_process *process)
{
	uint64_t releases = probe_set_releases(prober->config.set);

	if (process->followed.has_orphaned_links && have_links_failed(prober, process))
		return true;
	if (process_thread_is_live(process->pid, process->followed.attach_thread)) {
		process->followed.releases = releases;
		return false;
	}
	return (prober->config.backend->needs_live_thread ||
		process->followed.attach_thread != process->pid ||
		have_links_failed(prober, process)) &&
	       process_live_thread(process->pid) != process->pid;
}

/* One read in place of several. New code cannot run without a page fault. */
static bool may_have_changed(const struct prober *prober, struct traced_process *process)
{
	uint64_t releases = probe_set_releases(prober->config.set),
		 page_faults = process->followed.page_faults;
	struct process_stat stat;

	if (process->followed.attach_thread != process->pid ||
	    process_read_stat(process->pid, &stat) < 0 || stat.is_exiting)
		return true;
	process->followed.releases = releases;
	process->followed.page_faults = stat.page_faults;
	return !process->followed.code_kib || stat.page_faults != page_faults;
}

/* For what the size of its code does not show, as when one library takes another's place. */
static bool have_mappings_changed(struct traced_process *process)
{
	CLEANUP(code_mappings_deinit) struct code_mappings mappings = { 0 };
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	if (!process->followed.has_faulted || clock_now() < process->followed.next_digest_at ||
	    code_mappings_init(&mappings, process_live_thread(process->pid)) < 0)
		return false;
	process->followed.has_faulted = false;
	process->followed.next_digest_at =
		clock_now() +
		REST_AFTER_READING_MAP * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	return code_mappings_digest(&mappings) != process->followed.code_digest;
}

static bool is_due(struct prober *prober, struct traced_process *process)
{
	if (may_have_changed(prober, process)) {
		prober->stirred_at = clock_now();
		process->followed.has_faulted = true;
		if (has_lost_probes(prober, process) ||
		    process->followed.code_kib != code_size(process->pid))
			return true;
	}
	return have_mappings_changed(process);
}

static void note_exec(struct prober *prober, struct traced_process *process, uint64_t exec_at)
{
	/* If another thread called exec, the probes' filter is still waiting for the old leader. */
	drop_probes(prober, process);
	process->followed.attach_thread = process->pid;
	process->followed.self_read.count = 0;
	if (process->followed.probing == PROCESS_IS_PROBED)
		process->followed.changed_at = exec_at;
	process->followed.exec_at = exec_at;
	process->followed.code_kib = 0;
}

int prober_check(struct prober *prober, struct traced_process *process,
		 const struct attach_limits *limits, uint64_t *next_poll)
{
	if (process->followed.probing == PROCESS_GETS_NO_PROBES ||
	    probe_set_is_cancelled(prober->config.set))
		return 0;

	uint64_t exec_at = programs_exec_time(prober->config.programs, process->pid),
		 now = clock_now();

	if (exec_at != process->followed.exec_at)
		note_exec(prober, process, exec_at);
	if (!process->followed.code_kib &&
	    now < MAX(process->followed.changed_at, exec_at) + GRACE) {
		*next_poll = MIN(*next_poll, now + GRACE);
		return 0;
	}
	/* The main thread of a process that is ending often goes before the others. */
	if (is_due(prober, process) && !programs_is_exiting(prober->config.programs, process->pid))
		TRY(prober_attach(prober, process, limits));
	/* A change may be waiting for the next reading of its mappings. */
	if (!process->followed.has_faulted)
		process->followed.changed_at = now;
	return 0;
}

static int remove_probes_of(void *context, const struct module *module)
{
	struct prober *prober = context;
	int result = probe_set_remove_module(prober->config.set, module);

	probe_set_await_removals(prober->config.set);
	return result;
}

int prober_check_files(struct prober *prober)
{
	return write_guard_poll(&prober->guard, remove_probes_of, prober);
}

void prober_renew_allowance(struct prober *prober)
{
	prober->allowance = attach_allowance_full(prober->config.budget, clock_now());
}

void prober_pause(struct prober *prober)
{
	probe_set_interrupt(prober->config.set);
	write_guard_release(&prober->guard);
	prober_renew_allowance(prober);
}

int prober_resume(struct prober *prober, struct traced_process *process, uint64_t paused_at)
{
	if (process->followed.probing != PROCESS_IS_PROBED)
		return 0;
	process->followed.lacks_all_probes = true;
	process->followed.code_kib = 0;
	process->followed.changed_at = clock_now();
	return add_interval(prober, (struct unprobed_interval){ process->pid, paused_at,
								process->followed.changed_at });
}
