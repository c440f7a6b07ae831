#include "plan/planner.h"

#include "base/error.h"

int planner_check_room(struct planner *planner)
{
	const struct plan *plan = planner->plan;

	planner->is_full |=
		planner->room.functions && (plan->functions.count == planner->room.functions ||
					    plan->sites.count == planner->room.sites);
	if (planner->is_full)
		return fail(E2BIG, "too much code has turned up since the start; trace that "
				   "program directly, or choose less with -m");
	return 0;
}

int planner_push_function(struct planner *planner, struct planned_function function)
{
	TRY(planner_check_room(planner));
	return vec_push(&planner->plan->functions, function);
}

int planner_push_site(struct planner *planner, uint64_t address, struct probe_site probe)
{
	TRY(planner_check_room(planner));
	return vec_push(&planner->plan->sites,
			(struct planned_site){ .address = address, .probe = probe });
}

int planner_add_function(struct planner *planner, struct planned_function function)
{
	const struct unwind_range *unwind =
		eh_frame_find(&function.module->eh_frame, function.range.start);

	if (!function.range.size && unwind && unwind->range.start == function.range.start)
		function.range = unwind->range;
	pthread_mutex_lock(&planner->plan->lock);

	int result = idmap_add(&planner->function_at,
			       module_place_key(function.module, function.range.start),
			       (uint32_t)planner->plan->functions.count);

	pthread_mutex_unlock(&planner->plan->lock);
	TRY(result);
	return planner_push_function(planner, function);
}

int planner_find_function(struct planner *planner, struct code_location at, uint32_t *index)
{
	if (!at.module ||
	    idmap_find(&planner->function_at, module_place_key(at.module, at.address), index))
		return 0;

	const struct symbol *symbol = symbol_table_find(&at.module->symbols, at.address);
	const struct unwind_range *unwind = eh_frame_find(&at.module->eh_frame, at.address);

	if (symbol ? symbol->address != at.address : !unwind || unwind->range.start != at.address)
		return 0;
	*index = (uint32_t)planner->plan->functions.count;
	return planner_add_function(
		planner,
		(struct planned_function){ .module = at.module,
					   .symbol = symbol,
					   .range = { at.address, symbol ? symbol->size : 0 } });
}
