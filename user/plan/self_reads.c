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

static bool has_sites(const struct planner *planner, const struct module *module)
{
	const struct plan *plan = planner->plan;

	for (uint32_t i = planner->first_function; i < plan->functions.count; i++)
		if (plan->functions.items[i].module == module &&
		    plan->functions.items[i].site_count)
			return true;
	return false;
}

static int skip_in_module(struct planner *planner, struct module *module,
			  const struct invocation *invocation, bool all_is_remapped)
{
	AUTO_VEC struct address_ranges hashed = { 0 };
	AUTO_VEC struct address_ranges remapped = { 0 };

	if (all_is_remapped)
		TRY(vec_push(&remapped.list, ALL_ADDRESSES));
	else if (!module_is_runtime(module))
		TRY(remapped_code_find(module, invocation, &remapped));
	skip_ranges(planner, module, &remapped, SKIP_COPIED_AT_START);
	if (!module_is_runtime(module))
		TRY(hashed_code_find(module, invocation, &hashed));
	skip_ranges(planner, module, &hashed, SKIP_HASHED_AT_START);
	return 0;
}

int self_reads_skip(struct planner *planner)
{
	CLEANUP(invocation_deinit) struct invocation invocation = { 0 };

	TRY(invocation_init(&invocation, planner->image->thread));

	bool all_is_remapped = remapped_code_is_everywhere(planner->image, &invocation);

	vec_for_each(module, &planner->image->modules)
		if (has_sites(planner, *module))
			TRY(skip_in_module(planner, *module, &invocation, all_is_remapped));
	return 0;
}
