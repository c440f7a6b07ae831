#include "kernel/fleet.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"

struct member {
	pid_t pid;
	struct probes *probes;
	size_t probe_count;
};

struct fleet {
	struct attacher *attacher;
	struct plan *plan;
	VEC(struct member) members;
	size_t known_functions, known_sites; /* the part of the plan that BPF has been told */
	struct intervals gaps;
};

int fleet_create(struct attacher *attacher, struct plan *plan, struct fleet **out)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return fail_memory();
	**out = (struct fleet){ .attacher = attacher, .plan = plan };
	intervals_init(&(*out)->gaps);
	return 0;
}

void fleet_drop(struct fleet *fleet, pid_t pid)
{
	vec_for_each(member, &fleet->members) {
		if (member->pid == pid) {
			probes_destroy(member->probes);
			*member = fleet->members.items[--fleet->members.count];
			return;
		}
	}
}

void fleet_drop_all(struct fleet *fleet)
{
	while (fleet->members.count)
		fleet_drop(fleet, fleet->members.items[0].pid);
}

/* Each live function gets `time`. One that is between two lives stays so. */
static void restart_functions(struct fleet *fleet, uint64_t time)
{
	struct function_state *functions = fleet->attacher->programs->functions;

	for (size_t i = 0; i < fleet->known_functions; i++)
		if (functions[i].live_since != NOT_LIVE)
			__atomic_store_n(&functions[i].live_since, time, __ATOMIC_SEQ_CST);
}

/* Functions restart, or an entry from before the gap could pair with the exit of a later call. */
void fleet_interrupt(struct fleet *fleet)
{
	restart_functions(fleet, NOT_LIVE - 1);
	fleet_drop_all(fleet);
	fleet_await_removals(fleet);
	restart_functions(fleet, clock_now());
}

int fleet_change_thread(struct fleet *fleet, pid_t pid)
{
	struct attacher *unused;

	/* Loading its program takes a while, during which the old probes may still work. */
	TRY(attacher_for_threads(fleet->attacher, &unused));
	restart_functions(fleet, NOT_LIVE - 1);
	fleet_drop(fleet, pid);
	fleet_await_removals(fleet);
	restart_functions(fleet, clock_now());
	return 0;
}

uint64_t fleet_releases(const struct fleet *fleet)
{
	return __atomic_load_n(&fleet->attacher->releases, __ATOMIC_RELAXED);
}

bool fleet_cancel(struct fleet *fleet)
{
	return !__atomic_exchange_n(&fleet->attacher->is_leaving, true, __ATOMIC_SEQ_CST);
}

bool fleet_is_cancelled(const struct fleet *fleet)
{
	return __atomic_load_n(&fleet->attacher->is_leaving, __ATOMIC_SEQ_CST);
}

void fleet_await_removals(const struct fleet *fleet)
{
	workers_wait(fleet->attacher->workers);
}

void fleet_remove_all(struct fleet *fleet)
{
	restart_functions(fleet, NOT_LIVE);
	fleet_drop_all(fleet);
}

void fleet_destroy(struct fleet *fleet)
{
	if (!fleet)
		return;
	fleet_cancel(fleet);
	fleet_drop_all(fleet);
	fleet_await_removals(fleet);
	intervals_deinit(&fleet->gaps);
	vec_free(&fleet->members);
	free(fleet);
}

static void publish_plan(struct fleet *fleet)
{
	struct programs *programs = fleet->attacher->programs;
	const struct plan *plan = fleet->plan;

	for (size_t *i = &fleet->known_sites; *i < plan->sites.count; ++*i)
		programs->sites[*i] = plan->sites.items[*i].probe;
	for (size_t *i = &fleet->known_functions; *i < plan->functions.count; ++*i)
		programs->functions[*i] = (struct function_state){
			.live_since = NOT_LIVE,
			.trigger_ns = plan->functions.items[*i].trigger_ns,
			.size = (uint32_t)plan->functions.items[*i].range.size
		};
}

static int check_size(const struct fleet *fleet, const struct backend *backend, pid_t pid,
		      size_t count)
{

	vec_for_each(member, &fleet->members)
		count += member->pid == pid ? 0 : member->probe_count;
	if (count > backend->most_probes)
		return fail(E2BIG,
			    "that is %zu probes, and %s can attach %zu in reasonable time; choose "
			    "fewer functions with -m or -f",
			    count, backend->name, backend->most_probes);
	if (backend->is_slow_to_change && count > backend->most_probes / 4 && !fleet->members.count)
		log_info("attaching %zu probes through %s takes a while; -m or -f makes it quicker",
			 count, backend->name);
	return 0;
}

static int find_member(struct fleet *fleet, struct attacher *attacher, const struct image *image,
		       struct member **found)
{
	AUTO(probes) probes = NULL;

	vec_for_each(member, &fleet->members) {
		if (member->pid == image->pid) {
			*found = member;
			return 0;
		}
	}
	TRY(probes_create(attacher, fleet->plan, image->thread, &fleet->gaps, &probes));
	TRY(vec_push(&fleet->members,
		     (struct member){ .pid = image->pid, .probes = TAKE(probes) }));
	*found = vec_last(&fleet->members);
	return 0;
}

bool fleet_covers(const struct fleet *fleet, pid_t pid, const struct module *module)
{
	vec_for_each(member, &fleet->members)
		if (member->pid == pid)
			return probes_cover(member->probes, module);
	return false;
}

size_t fleet_lacking_probes(const struct fleet *fleet, const struct image *view)
{
	size_t count = 0;

	vec_for_each(module, &view->modules) {
		if (fleet_covers(fleet, view->pid, *module))
			continue;
		vec_for_each(function, &fleet->plan->functions)
			count += function->module == *module ? function->site_count : 0;
	}
	return count;
}

size_t fleet_probe_count(const struct fleet *fleet)
{
	size_t count = 0;

	vec_for_each(member, &fleet->members)
		count += member->probe_count;
	return count;
}

int fleet_update(struct fleet *fleet, struct image **view, struct probes **probes)
{
	const struct image *image = *view;
	struct attacher *attacher = fleet->attacher;
	struct member *member;
	size_t count = 0;

	if (fleet_is_cancelled(fleet))
		return fail(ESHUTDOWN, "the probes are being removed");
	publish_plan(fleet);
	vec_for_each(function, &fleet->plan->functions)
		count += image_maps(image, function->module) ? function->site_count : 0;
	if (image->thread != image->pid)
		TRY(attacher_for_threads(fleet->attacher, &attacher));
	TRY(check_size(fleet, attacher->backend, image->pid, count));
	TRY(find_member(fleet, attacher, image, &member));
	member->probe_count = count;
	*probes = member->probes;
	probes_set_view(member->probes, TAKE(*view));
	return 0;
}

/* A process that has just ended is no reason to stop, nor is the removal of all probes. */
static int unless_gone(int result)
{
	return result == -ESRCH || result == -ESHUTDOWN ? 0 : result;
}

int fleet_mute(struct fleet *fleet, const uint32_t *functions, size_t count)
{
	vec_for_each(member, &fleet->members)
		TRY(unless_gone(probes_remove(member->probes, functions, count)));
	return 0;
}

int fleet_remove_module(struct fleet *fleet, const struct module *module)
{
	AUTO_VEC VEC(uint32_t) functions = { 0 };

	for (uint32_t i = 0; i < fleet->known_functions; i++)
		if (fleet->plan->functions.items[i].module == module)
			TRY(vec_push(&functions, i));
	return fleet_mute(fleet, functions.items, functions.count);
}

int fleet_restore(struct fleet *fleet, const uint32_t *functions, size_t count)
{
	AUTO_VEC VEC(uint32_t) lacking = { 0 };

	vec_for_each(member, &fleet->members) {
		lacking.count = 0;
		live_code_refresh(probes_code(member->probes));
		for (size_t i = 0; i < count; i++)
			if (probes_can_place(member->probes, functions[i]))
				TRY(vec_push(&lacking, functions[i]));
		TRY(unless_gone(probes_attach(member->probes, lacking.items, lacking.count)));
	}
	return 0;
}

void fleet_go_live(struct fleet *fleet, uint64_t time)
{
	vec_for_each(member, &fleet->members)
		probes_go_live(member->probes, time);
}

/*
 * When a probe is released, the kernel takes its breakpoint out of every process that no other
 * probe is for. So a second set is made, for tracer's own pid, only to be released.
 */
int fleet_clear_children(struct fleet *fleet, const uint32_t *functions, size_t count)
{
	CLEANUP(attach_request_deinit) struct attach_request request = { .pid = getpid() };
	struct attachment attachment = { 0 };

	for (size_t i = 0; i < count; i++)
		if (functions[i] < fleet->known_functions &&
		    module_is_unchanged(fleet->plan->functions.items[functions[i]].module))
			TRY(add_probe_points(fleet->plan, functions[i], ALL_SITES, &request));

	int result = attacher_attach(fleet->attacher, &request, &attachment);

	attachment_detach(&attachment);
	return result == -ENOEXEC || result == -EINVAL ? 0 : unless_gone(result);
}

struct intervals *fleet_gaps(struct fleet *fleet)
{
	return &fleet->gaps;
}
