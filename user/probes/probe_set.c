#include "probes/probe_set.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"

struct member {
	pid_t pid;
	struct process_probes *probes;
	size_t probe_count;
};

struct probe_set {
	struct attacher *attacher;
	struct plan *plan;
	VEC(struct member) members;
	size_t known_functions, known_sites; /* the part of the plan that BPF has been told */
	struct intervals gaps;
};

int probe_set_create(struct attacher *attacher, struct plan *plan, struct probe_set **out)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return fail_memory();
	**out = (struct probe_set){ .attacher = attacher, .plan = plan };
	intervals_init(&(*out)->gaps);
	return 0;
}

void probe_set_drop(struct probe_set *set, pid_t pid)
{
	vec_for_each(member, &set->members) {
		if (member->pid == pid) {
			process_probes_destroy(member->probes);
			*member = set->members.items[--set->members.count];
			return;
		}
	}
}

void probe_set_drop_all(struct probe_set *set)
{
	while (set->members.count)
		probe_set_drop(set, set->members.items[0].pid);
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
	restart_functions(set, NOT_LIVE - 1);
	probe_set_drop_all(set);
	probe_set_await_removals(set);
	restart_functions(set, clock_now());
}

int probe_set_change_thread(struct probe_set *set, pid_t pid)
{
	struct attacher *unused;

	/* Loading its program takes a while, during which the old probes may still work. */
	TRY(attacher_for_threads(set->attacher, &unused));
	restart_functions(set, NOT_LIVE - 1);
	probe_set_drop(set, pid);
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

void probe_set_remove_all(struct probe_set *set)
{
	restart_functions(set, NOT_LIVE);
	probe_set_drop_all(set);
}

void probe_set_destroy(struct probe_set *set)
{
	if (!set)
		return;
	probe_set_cancel(set);
	probe_set_drop_all(set);
	probe_set_await_removals(set);
	intervals_deinit(&set->gaps);
	vec_free(&set->members);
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
			.size = (uint32_t)plan->functions.items[*i].range.size
		};
}

static int check_size(const struct probe_set *set, const struct backend *backend, pid_t pid,
		      size_t count)
{

	vec_for_each(member, &set->members)
		count += member->pid == pid ? 0 : member->probe_count;
	if (count > backend->max_probes)
		return fail(E2BIG,
			    "that is %zu probes, and %s can attach %zu in reasonable time; choose "
			    "fewer functions with -m or -f",
			    count, backend->name, backend->max_probes);
	if (backend->is_slow_to_change && count > backend->max_probes / 4 && !set->members.count)
		log_info("attaching %zu probes through %s takes a while; -m or -f makes it quicker",
			 count, backend->name);
	return 0;
}

static int find_member(struct probe_set *set, struct attacher *attacher, const struct image *image,
		       struct member **found)
{
	AUTO(process_probes) probes = NULL;

	vec_for_each(member, &set->members) {
		if (member->pid == image->pid) {
			*found = member;
			return 0;
		}
	}
	TRY(process_probes_create(attacher, set->plan, image->thread, &set->gaps, &probes));
	TRY(vec_push(&set->members, (struct member){ .pid = image->pid, .probes = TAKE(probes) }));
	*found = vec_last(&set->members);
	return 0;
}

bool probe_set_covers(const struct probe_set *set, pid_t pid, const struct module *module)
{
	vec_for_each(member, &set->members)
		if (member->pid == pid)
			return process_probes_cover(member->probes, module);
	return false;
}

size_t probe_set_lacking_probes(const struct probe_set *set, const struct image *view)
{
	size_t count = 0;

	vec_for_each(module, &view->modules) {
		if (probe_set_covers(set, view->pid, *module))
			continue;
		vec_for_each(function, &set->plan->functions)
			count += function->module == *module ? function->site_count : 0;
	}
	return count;
}

size_t probe_set_probe_count(const struct probe_set *set)
{
	size_t count = 0;

	vec_for_each(member, &set->members)
		count += member->probe_count;
	return count;
}

int probe_set_update(struct probe_set *set, struct image **view, struct process_probes **probes)
{
	const struct image *image = *view;
	struct attacher *attacher = set->attacher;
	struct member *member;
	size_t count = 0;

	if (probe_set_is_cancelled(set))
		return fail(ESHUTDOWN, "the probes are being removed");
	publish_plan(set);
	vec_for_each(function, &set->plan->functions)
		count += image_maps(image, function->module) ? function->site_count : 0;
	if (image->thread != image->pid)
		TRY(attacher_for_threads(set->attacher, &attacher));
	TRY(check_size(set, attacher->backend, image->pid, count));
	TRY(find_member(set, attacher, image, &member));
	member->probe_count = count;
	*probes = member->probes;
	process_probes_set_view(member->probes, attacher, TAKE(*view));
	return 0;
}

/* A process that has just ended is no reason to stop, nor is the removal of all probes. */
static int unless_gone(int result)
{
	return result == -ESRCH || result == -ESHUTDOWN ? 0 : result;
}

int probe_set_mute(struct probe_set *set, const uint32_t *functions, size_t count)
{
	vec_for_each(member, &set->members)
		TRY(unless_gone(process_probes_remove(member->probes, functions, count)));
	return 0;
}

int probe_set_remove_module(struct probe_set *set, const struct module *module)
{
	AUTO_VEC VEC(uint32_t) functions = { 0 };

	for (uint32_t i = 0; i < set->known_functions; i++)
		if (set->plan->functions.items[i].module == module)
			TRY(vec_push(&functions, i));
	return probe_set_mute(set, functions.items, functions.count);
}

int probe_set_restore(struct probe_set *set, const uint32_t *functions, size_t count)
{
	AUTO_VEC VEC(uint32_t) lacking = { 0 };

	vec_for_each(member, &set->members) {
		lacking.count = 0;
		live_code_refresh(process_probes_code(member->probes));
		for (size_t i = 0; i < count; i++)
			if (process_probes_can_place(member->probes, functions[i]))
				TRY(vec_push(&lacking, functions[i]));
		TRY(unless_gone(
			process_probes_attach(member->probes, lacking.items, lacking.count)));
	}
	return 0;
}

void probe_set_go_live(struct probe_set *set, uint64_t time)
{
	vec_for_each(member, &set->members)
		process_probes_go_live(member->probes, time);
}

/*
 * When a probe is released, the kernel takes its breakpoint out of every process that no other
 * probe is for. So a second set is made, for tracer's own pid, only to be released.
 */
int probe_set_clear_children(struct probe_set *set, const uint32_t *functions, size_t count)
{
	CLEANUP(attach_request_deinit) struct attach_request request = { .pid = getpid() };
	struct attachment attachment = { 0 };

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
