#include "plan/goroutines.h"

#include "runtime/go.h"

static bool mark_function(struct plan *plan, const struct planned_function *function,
			  const struct thread_local *pointer)
{
	for (uint32_t i = 0; i < function->site_count; i++) {
		struct planned_site *site = &plan->sites.items[function->first_site + i];

		if (!go_mark_site(pointer, site->address, &site->probe))
			return false;
	}
	return true;
}

static void mark_module(struct planner *planner, struct module *module)
{
	struct plan *plan = planner->plan;
	struct thread_local pointer;
	bool is_found = go_find_goroutine_pointer(module, &pointer);

	for (uint32_t i = planner->first_function; i < plan->functions.count; i++) {
		const struct planned_function *function = &plan->functions.items[i];

		if (function->module != module || !function->site_count)
			continue;
		if (is_found ? !mark_function(plan, function, &pointer)
			     : go_runs_on_goroutine(module, function->range.start))
			plan_skip_function(plan, i, SKIP_NO_GOROUTINE_POINTER);
	}
}

void goroutines_mark_functions(struct planner *planner)
{
	vec_for_each(module, &planner->image->modules)
		if ((*module)->file.is_go)
			mark_module(planner, *module);
}
