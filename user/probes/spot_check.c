#include "probes/spot_check.h"

#include "base/clock.h"
#include "base/error.h"
#include "probes/process_probes.h"

/* Each check counts for one part in so many of the mean cost. */
#define COST_BLENDING 8

bool spot_check_suits(const struct plan *plan, uint32_t index)
{
	const struct planned_function *function = &plan->functions.items[index];
	bool returns = false;

	for (uint32_t i = 0; i < function->site_count; i++) {
		const struct probe_site *site = &plan->sites.items[function->first_site + i].probe;

		if (site->flags & (SITE_REPEATS | SITE_IN_GO))
			return false;
		returns |= site->if_taken == ACTION_EXIT || site->if_not_taken == ACTION_EXIT;
	}
	return returns && function->site_count <= MAX_CHECKED_SITES;
}

static void share_sites(const struct checked_function *check, const struct check_request *request)
{
	const struct plan *plan = request->plan;
	const struct planned_function *function = &plan->functions.items[request->function];
	uint64_t bias = image_bias(check->code.view, function->module);

	*check->shared =
		(struct spot_check){ .label = request->label, .site_count = function->site_count };
	for (uint32_t i = 0; i < function->site_count; i++) {
		const struct planned_site *site = &plan->sites.items[function->first_site + i];

		check->shared->sites[i] =
			(struct checked_site){ .address = site->address + bias,
					       .frame_offset = site->probe.frame_offset,
					       .flags = site->probe.flags,
					       .condition = site->probe.condition,
					       .if_taken = site->probe.if_taken,
					       .if_not_taken = site->probe.if_not_taken };
	}
}

int spot_check_init(struct checked_function *check, const struct check_request *request,
		    struct image *view)
{
	CLEANUP(attach_request_deinit) struct attach_request points = { 0 };

	*check = (struct checked_function){
		.pid = view->pid,
		.function = request->function,
		.shared = programs_spot_check(request->programs, request->index),
	};
	live_code_update(&check->code, request->plan, view);
	TRY(file_lease_take(&check->lease,
			    request->plan->functions.items[request->function].module));
	share_sites(check, request);
	TRY(add_probe_points(request->plan, request->function, ALL_SITES, &points));
	return quick_probes_init(&check->probes, request->tracefs, request->programs,
				 request->index, &points);
}

void spot_check_deinit(struct checked_function *check, struct tracefs *tracefs)
{
	quick_probes_deinit(&check->probes, tracefs);
	file_lease_release(&check->lease);
	live_code_deinit(&check->code);
	check->pid = 0;
	check->placed_at = 0;
}

int spot_check_place(struct checked_function *check, const struct tracefs *tracefs)
{
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	live_code_refresh(&check->code);
	if (live_code_check(&check->code, check->function))
		return fail(ESTALE, "its code is not as it is in the file");
	check->shared->hits = 0;
	check->shared->entry.at.time = 0;
	TRY(quick_probes_place(&check->probes, tracefs, check->code.view->thread));
	check->placed_at = clock_now();
	__atomic_store_n(&check->shared->armed_at, check->placed_at, __ATOMIC_SEQ_CST);
	check->placing_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - began;
	return 0;
}

bool spot_check_has_ended(const struct checked_function *check)
{
	return check->placed_at && !__atomic_load_n(&check->shared->armed_at, __ATOMIC_SEQ_CST);
}

static uint64_t blend(uint64_t mean, uint64_t value)
{
	return mean ? (mean * (COST_BLENDING - 1) + value) / COST_BLENDING : value;
}

/* It is disarmed first, or an entry could be seen and its exit missed. */
void spot_check_remove(struct checked_function *check)
{
	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	if (!check->placed_at)
		return;
	__atomic_store_n(&check->shared->armed_at, 0, __ATOMIC_SEQ_CST);
	quick_probes_remove(&check->probes);
	check->placed_at = 0;

	uint64_t spent = check->placing_ns + clock_read(CLOCK_THREAD_CPUTIME_ID) - began;

	check->cost = (struct check_cost){ blend(check->cost.checker_ns, spent),
					   blend(check->cost.hits, check->shared->hits) };
}
