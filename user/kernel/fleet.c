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
	uint64_t dropped_unprobed_ns;
};

int fleet_create(struct attacher *attacher, struct plan *plan, struct fleet **out)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return fail_memory();
	**out = (struct fleet){ .attacher = attacher, .plan = plan };
	return 0;
}

void fleet_drop(struct fleet *fleet, pid_t pid)
{
	vec_for_each(member, &fleet->members) {
		if (member->pid == pid) {
			fleet->dropped_unprobed_ns += probes_unprobed_ns(member->probes);
			probes_destroy(member->probes);
			*member = fleet->members.items[--fleet->members.count];
			return;
		}
	}
}

/* Each live function gets `time`. One that is between two lives stays so. */
static void restart_functions(struct fleet *fleet, uint64_t time)
{
	struct function_state *functions = fleet->attacher->programs->functions;

	for (size_t i = 0; i < fleet->known_functions; i++)
		if (functions[i].live_since != NOT_LIVE)
			__atomic_store_n(&functions[i].live_since, time, __ATOMIC_SEQ_CST);
}

/* Or an entry from before the gap could pair with the exit of another call after it. */
void fleet_interrupt(struct fleet *fleet, pid_t pid)
{
	restart_functions(fleet, NOT_LIVE - 1);
	fleet_drop(fleet, pid);
	workers_wait(fleet->attacher->workers);
	restart_functions(fleet, clock_now());
}

uint64_t fleet_releases(const struct fleet *fleet)
{
	return __atomic_load_n(&fleet->attacher->releases, __ATOMIC_RELAXED);
}

void fleet_detach_all(struct fleet *fleet)
{
	__atomic_store_n(&fleet->attacher->is_leaving, true, __ATOMIC_RELAXED);
	while (fleet->members.count)
		fleet_drop(fleet, fleet->members.items[0].pid);
	workers_wait(fleet->attacher->workers);
}

void fleet_destroy(struct fleet *fleet)
{
	if (!fleet)
		return;
	fleet_detach_all(fleet);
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
	TRY(probes_create(attacher, fleet->plan, image->thread, &probes));
	TRY(vec_push(&fleet->members,
		     (struct member){ .pid = image->pid, .probes = TAKE(probes) }));
	*found = vec_last(&fleet->members);
	return 0;
}

int fleet_update(struct fleet *fleet, const struct image *image, struct probes **probes)
{
	struct attacher *attacher = fleet->attacher;
	struct member *member;
	size_t count = 0;

	publish_plan(fleet);
	vec_for_each(function, &fleet->plan->functions)
		count += image_maps(image, function->module) ? function->site_count : 0;
	if (image->thread != image->pid)
		TRY(attacher_for_threads(fleet->attacher, &attacher));
	TRY(check_size(fleet, attacher->backend, image->pid, count));
	TRY(find_member(fleet, attacher, image, &member));
	member->probe_count = count;
	*probes = member->probes;
	return probes_set_modules(member->probes, image);
}

/* A process that has just ended is no reason to stop. */
static int unless_gone(int result)
{
	return result == -ESRCH ? 0 : result;
}

int fleet_mute(struct fleet *fleet, const uint32_t *functions, size_t count)
{
	vec_for_each(member, &fleet->members)
		TRY(unless_gone(probes_remove(member->probes, functions, count)));
	return 0;
}

int fleet_restore(struct fleet *fleet, const uint32_t *functions, size_t count)
{
	AUTO_VEC VEC(uint32_t) lacking = { 0 };

	vec_for_each(member, &fleet->members) {
		lacking.count = 0;
		for (size_t i = 0; i < count; i++)
			if (probes_lack(member->probes, functions[i]))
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
		if (functions[i] < fleet->known_functions)
			TRY(add_probe_points(fleet->plan, functions[i], ALL_SITES, &request));

	int result = attacher_attach(fleet->attacher, &request, &attachment);

	attachment_detach(&attachment);
	return result == -ENOEXEC ? 0 : result;
}

uint64_t fleet_unprobed_ns(const struct fleet *fleet)
{
	return fleet->dropped_unprobed_ns;
}
