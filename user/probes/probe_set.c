#include "probes/probe_set.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/log.h"

struct probe_set {
	struct attacher *attacher;
	struct plan *plan;
	struct intervals gaps;
	pthread_mutex_t lock; /* over the rest, and each process's probes */
	VEC(struct traced_process *) processes;
	size_t known_functions, known_sites; /* the part of the plan that BPF has been told */
	bool is_muted[];
};

int probe_set_create(struct attacher *attacher, struct plan *plan, struct probe_set **out)
{
	struct probe_set *set = *out =
		calloc(1, sizeof(*set) + attacher->programs->config.function_count);

	if (!set)
		return fail_memory();
	*set = (struct probe_set){ .attacher = attacher,
				   .plan = plan,
				   .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };
	intervals_init(&set->gaps);
	return 0;
}

pthread_mutex_t *probe_set_mutex(struct probe_set *set)
{
	return &set->lock;
}

void probe_set_drop(struct probe_set *set, struct traced_process *process)
{
	LOCK_SCOPE(&set->lock);
	process_probes_destroy(TAKE(process->probes));
	process->probe_count = 0;
	vec_for_each(each, &set->processes)
		if (*each == process)
			*each = set->processes.items[--set->processes.count];
}

void probe_set_drop_all(struct probe_set *set)
{
	LOCK_SCOPE(&set->lock);
	while (set->processes.count)
		probe_set_drop(set, set->processes.items[0]);
}

/* Each live function gets `time`. One that is between two lives stays so. */
static void restart_functions(struct probe_set *set, uint64_t time)
{
	struct function_state *functions = set->attacher->programs->functions;

	for (size_t i = 0; i < set->known_functions; i++)
		if (functions[i].live_since != NOT_LIVE)
			__atomic_store_n(&functions[i].live_since, time, __ATOMIC_SEQ_CST);
}

/* Functions restart, or an entry from before the gap could pair with the exit of a later call. */
void probe_set_interrupt(struct probe_set *set)
{
	LOCK_SCOPE(&set->lock);
	restart_functions(set, NOT_LIVE - 1);
	probe_set_drop_all(set);
	probe_set_await_removals(set);
	restart_functions(set, clock_now());
}

int probe_set_change_thread(struct probe_set *set, struct traced_process *process)
{
	struct attacher *unused;

	LOCK_SCOPE(&set->lock);
	/* Loading its program takes a while, during which the old probes may still work. */
	TRY(attacher_for_threads(set->attacher, &unused));
	restart_functions(set, NOT_LIVE - 1);
	probe_set_drop(set, process);
	probe_set_await_removals(set);
	restart_functions(set, clock_now());
	return 0;
}

uint64_t probe_set_releases(const struct probe_set *set)
{
	return __atomic_load_n(&set->attacher->releases, __ATOMIC_RELAXED);
}

bool probe_set_cancel(struct probe_set *set)
{
	return !__atomic_exchange_n(&set->attacher->is_leaving, true, __ATOMIC_SEQ_CST);
}

bool probe_set_is_cancelled(const struct probe_set *set)
{
	return __atomic_load_n(&set->attacher->is_leaving, __ATOMIC_SEQ_CST);
}

void probe_set_await_removals(const struct probe_set *set)
{
	workers_wait(set->attacher->workers);
}

int probe_set_remove_all(struct probe_set *set)
{
	uint64_t now = clock_now();

	LOCK_SCOPE(&set->lock);
	restart_functions(set, NOT_LIVE);
	probe_set_drop_all(set);
	return intervals_add(&set->gaps, (struct interval){ now, FOREVER });
}

void probe_set_destroy(struct probe_set *set)
{
	if (!set)
		return;
	probe_set_cancel(set);
	probe_set_drop_all(set);
	probe_set_await_removals(set);
	intervals_deinit(&set->gaps);
	vec_free(&set->processes);
	free(set);
}

static void publish_plan(struct probe_set *set)
{
	struct programs *programs = set->attacher->programs;
	const struct plan *plan = set->plan;

	for (size_t *i = &set->known_sites; *i < plan->sites.count; ++*i)
		programs->sites[*i] = plan->sites.items[*i].probe;
	for (size_t *i = &set->known_functions; *i < plan->functions.count; ++*i)
		programs->functions[*i] = (struct function_state){
			.live_since = NOT_LIVE,
			.trigger_ns = plan->functions.items[*i].trigger_ns,
			.size = (uint32_t)plan->functions.items[*i].range.size,
			.keeps_arguments = plan->functions.items[*i].prototype != NULL,
			.string_arguments = prototype_strings(plan->functions.items[*i].prototype),
		};
}

size_t probe_set_probe_count(struct probe_set *set)
{
	size_t count = 0;

	LOCK_SCOPE(&set->lock);
	vec_for_each(process, &set->processes)
		count += (*process)->probe_count;
	return count;
}

static int check_size(const struct probe_set *set, const struct backend *backend, size_t count)
{
	if (count > backend->max_probes)
		return fail(E2BIG,
			    "that is %zu probes, and %s can attach %zu in reasonable time; choose "
			    "fewer functions with -m or -f",
			    count, backend->name, backend->max_probes);
	if (backend->is_slow_to_change && count > backend->max_probes / 4 && !set->processes.count)
		log_info("attaching %zu probes through %s takes a while; -m or -f makes it quicker",
			 count, backend->name);
	return 0;
}

bool probe_set_covers(struct probe_set *set, const struct traced_process *process,
		      const struct module *module)
{
	LOCK_SCOPE(&set->lock);
	return process->probes && process_probes_cover(process->probes, module);
}

bool probe_set_is_intact(struct probe_set *set, const struct traced_process *process)
{
	LOCK_SCOPE(&set->lock);
	return !process->probes || process_probes_are_intact(process->probes);
}

size_t probe_set_lacking_probes(struct probe_set *set, const struct traced_process *process,
				const struct image *view)
{
	size_t count = 0;

	LOCK_SCOPE(&set->lock);
	vec_for_each(module, &view->modules) {
		if (probe_set_covers(set, process, *module))
			continue;
		vec_for_each(function, &set->plan->functions)
			count += function->module == *module ? function->site_count : 0;
	}
	return count;
}

int probe_set_update(struct probe_set *set, struct traced_process *process, struct image **view)
{
	const struct image *image = *view;
	struct attacher *attacher = set->attacher;
	size_t count = 0;

	LOCK_SCOPE(&set->lock);
	if (probe_set_is_cancelled(set))
		return fail(ESHUTDOWN, "the probes are being removed");
	publish_plan(set);
	vec_for_each(function, &set->plan->functions)
		count += image_maps(image, function->module) ? function->site_count : 0;
	if (image->thread != image->pid)
		TRY(attacher_for_threads(set->attacher, &attacher));
	TRY(check_size(set, attacher->backend,
		       probe_set_probe_count(set) - process->probe_count + count));
	if (!process->probes) {
		TRY(vec_reserve(&set->processes, set->processes.count + 1));
		TRY(process_probes_create(attacher, set->plan, image->thread, &set->gaps,
					  &process->probes));
		set->processes.items[set->processes.count++] = process;
	}
	process->probe_count = count;
	process_probes_set_view(process->probes, attacher, TAKE(*view));
	return 0;
}

/* A process that has just ended is no reason to stop, nor is the removal of all probes. */
static int unless_gone(int result)
{
	return result == -ESRCH || result == -ESHUTDOWN ? 0 : result;
}

static int remove_everywhere(struct probe_set *set, const uint32_t *functions, size_t count)
{
	vec_for_each(process, &set->processes)
		TRY(unless_gone(process_probes_remove((*process)->probes, functions, count)));
	return 0;
}

bool probe_set_wants(struct probe_set *set, uint32_t function)
{
	LOCK_SCOPE(&set->lock);
	return !set->is_muted[function];
}

int probe_set_mute(struct probe_set *set, const uint32_t *functions, size_t count)
{
	LOCK_SCOPE(&set->lock);
	for (size_t i = 0; i < count; i++)
		set->is_muted[functions[i]] = true;
	return remove_everywhere(set, functions, count);
}

int probe_set_remove_module(struct probe_set *set, const struct module *module)
{
	AUTO_VEC VEC(uint32_t) functions = { 0 };

	LOCK_SCOPE(&set->lock);
	for (uint32_t i = 0; i < set->known_functions; i++)
		if (set->plan->functions.items[i].module == module)
			TRY(vec_push(&functions, i));
	return remove_everywhere(set, functions.items, functions.count);
}

static int place_lacking(struct process_probes *probes, const uint32_t *functions, size_t count)
{
	AUTO_VEC VEC(uint32_t) lacking = { 0 };

	live_code_refresh(process_probes_code(probes));
	for (size_t i = 0; i < count; i++)
		if (process_probes_can_place(probes, functions[i]))
			TRY(vec_push(&lacking, functions[i]));
	return unless_gone(process_probes_attach(probes, lacking.items, lacking.count));
}

int probe_set_restore(struct probe_set *set, const uint32_t *functions, size_t count)
{
	LOCK_SCOPE(&set->lock);
	for (size_t i = 0; i < count; i++)
		set->is_muted[functions[i]] = false;
	vec_for_each(process, &set->processes)
		TRY(place_lacking((*process)->probes, functions, count));
	return 0;
}

void probe_set_go_live(struct probe_set *set, uint64_t time)
{
	LOCK_SCOPE(&set->lock);
	vec_for_each(process, &set->processes)
		process_probes_go_live((*process)->probes, time);
}

/*
 * When a probe is released, the kernel takes its breakpoint out of every process that no other
 * probe is for. So a second set is made, for tracer's own pid, only to be released.
 */
int probe_set_clear_children(struct probe_set *set, const uint32_t *functions, size_t count)
{
	CLEANUP(attach_request_deinit) struct attach_request request = { .pid = getpid() };
	struct attachment attachment = { 0 };

	LOCK_SCOPE(&set->lock);
	for (size_t i = 0; i < count; i++)
		if (functions[i] < set->known_functions &&
		    module_is_unchanged(set->plan->functions.items[functions[i]].module))
			TRY(add_probe_points(set->plan, functions[i], ALL_SITES, &request));

	int result = attacher_attach(set->attacher, &request, &attachment);

	attachment_detach(&attachment);
	return result == -ENOEXEC || result == -EINVAL ? 0 : unless_gone(result);
}

struct intervals *probe_set_gaps(struct probe_set *set)
{
	return &set->gaps;
}
