#include "plan/self_reads.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "plan/hashed_code.h"
#include "plan/remapped_code.h"

static bool has_site_in(const struct plan *plan, const struct planned_function *function,
			const struct address_ranges *ranges)
{
	for (uint32_t i = 0; i < function->site_count; i++)
		vec_for_each(range, &ranges->list)
			if (range_contains(*range,
					   plan->sites.items[function->first_site + i].address))
				return true;
	return false;
}

static void skip_ranges(struct planner *planner, const struct module *module,
			const struct address_ranges *ranges, enum skip skip)
{
	struct plan *plan = planner->plan;
	size_t chosen = 0;

	for (uint32_t i = planner->first_function; ranges->list.count && i < plan->functions.count;
	     i++) {
		const struct planned_function *function = &plan->functions.items[i];

		if (function->module == module && has_site_in(plan, function, ranges)) {
			chosen += function->is_selected;
			plan_skip_function(plan, i, skip);
		}
	}
	if (!chosen)
		return;
	plan->spares_self_reads = true;
	log_info("skipping %zu function%s of %s: %s", chosen, plural(chosen), module->name,
		 skip_reason(skip));
}

static bool has_sites(const struct plan *plan, uint32_t first_function, const struct module *module)
{
	for (uint32_t i = first_function; i < plan->functions.count; i++)
		if (plan->functions.items[i].module == module &&
		    plan->functions.items[i].site_count)
			return true;
	return false;
}

struct self_reads {
	struct address_ranges hashed, remapped;
};

static void self_reads_deinit(struct self_reads *reads)
{
	vec_free(&reads->hashed.list);
	vec_free(&reads->remapped.list);
}

static int find_self_reads(const struct image *image, struct module *module,
			   const struct invocation *invocation, struct self_reads *reads)
{
	if (remapped_code_is_everywhere(image, invocation))
		return vec_push(&reads->remapped.list, ALL_ADDRESSES);
	if (module_is_runtime(module))
		return 0;
	TRY(remapped_code_find(module, invocation, &reads->remapped));
	return hashed_code_find(module, invocation, &reads->hashed);
}

int self_reads_skip(struct planner *planner)
{
	CLEANUP(invocation_deinit) struct invocation invocation = { 0 };

	TRY(invocation_init(&invocation, planner->image->thread));
	vec_for_each(module, &planner->image->modules) {
		CLEANUP(self_reads_deinit) struct self_reads reads = { 0 };

		if (has_sites(planner->plan, planner->first_function, *module))
			TRY(find_self_reads(planner->image, *module, &invocation, &reads));
		skip_ranges(planner, *module, &reads.remapped, SKIP_COPIED_AT_START);
		skip_ranges(planner, *module, &reads.hashed, SKIP_HASHED_AT_START);
	}
	return 0;
}

int self_reads_meet_sites(const struct plan *plan, const struct image *view, struct module *module)
{
	CLEANUP(invocation_deinit) struct invocation invocation = { 0 };
	CLEANUP(self_reads_deinit) struct self_reads reads = { 0 };

	if (!has_sites(plan, 0, module))
		return false;
	TRY(invocation_init(&invocation, view->thread));
	TRY(find_self_reads(view, module, &invocation, &reads));
	vec_for_each(function, &plan->functions)
		if (function->module == module && (has_site_in(plan, function, &reads.remapped) ||
						   has_site_in(plan, function, &reads.hashed)))
			return true;
	return false;
}
