#include "plan/extra_sites.h"

#include "base/error.h"
#include "plan/allocators.h"
#include "plan/transfers.h"

/* It gets an entry of its own among the functions, so that it can be muted like one. */
static int plan_lone_site(struct planner *planner, struct module *module, struct transfer *transfer)
{
	struct plan *plan = planner->plan;

	transfer->probe.function = (uint32_t)plan->functions.count;
	TRY(planner_push_function(
		planner, (struct planned_function){
				 .module = module,
				 .symbol = symbol_table_find(&module->symbols, transfer->address),
				 .range = transfer->function,
				 .first_site = (uint32_t)plan->sites.count,
				 .site_count = 1 }));
	return planner_push_site(planner, transfer->address, transfer->probe);
}

int extra_sites_add_transfers(struct planner *planner)
{
	CLEANUP(flow_graph_deinit) struct flow_graph graph = { .patches = &planner->patches };
	AUTO_VEC struct transfers transfers = { 0 };

	vec_for_each(module, &planner->new_modules.list) {
		transfers.list.count = 0;
		TRY(transfers_find(*module, &graph, &transfers));
		vec_for_each(transfer, &transfers.list)
			TRY(plan_lone_site(planner, *module, transfer));
	}
	return 0;
}

int extra_sites_add_spans(struct planner *planner)
{
	struct plan *plan = planner->plan;

	vec_for_each(site, &planner->span_sites.list) {
		if (site == planner->span_sites.list.items || site[-1].span != site->span ||
		    site[-1].module != site->module)
			TRY(planner_push_function(
				planner, (struct planned_function){
						 .module = site->module,
						 .range.start = site->marker.address,
						 .span = site->span,
						 .is_selected = true,
						 .is_kept = true,
						 .first_site = (uint32_t)plan->sites.count }));
		TRY(planner_push_site(
			planner, site->marker.address,
			(struct probe_site){ .function = (uint32_t)plan->functions.count - 1,
					     .callee = NO_FUNCTION,
					     .flags = SITE_SPAN | (site->begins ? SITE_ENTRY : 0),
					     .kind = site->probing,
					     .condition = CONDITION_ALWAYS,
					     .if_taken =
						     site->begins ? ACTION_NONE : ACTION_EXIT }));
		vec_last(&plan->sites)->semaphore = site->marker.semaphore;
		vec_last(&plan->functions)->site_count++;
	}
	return 0;
}

/* Every file's, as only those that the program really uses will be hit. */
static int add_allocators(struct planner *planner, struct module *module)
{
	bool has_malloc = allocator_is_in(module);

	vec_for_each(symbol, &module->symbols.symbols) {
		struct allocation_size size;
		uint32_t index = NO_FUNCTION;

		if (symbol->is_resolver ||
		    !allocator_describe(module->file.cpu, symbol, has_malloc, &size))
			continue;
		TRY(planner_find_function(
			planner, (struct code_location){ module, symbol->address }, &index));
		if (index == NO_FUNCTION)
			continue;

		struct planned_function *function = &planner->plan->functions.items[index];

		function->is_allocator = function->is_kept = true;
		function->is_optional = false;
		function->allocation = size;
	}
	return 0;
}

int extra_sites_add_allocators(struct planner *planner)
{
	vec_for_each(module, &planner->new_modules.list)
		TRY(add_allocators(planner, *module));
	return 0;
}

int extra_sites_check_allocators(const struct planner *planner)
{
	bool has_any = false;

	vec_for_each(function, &planner->plan->functions) {
		has_any |= function->is_allocator;
		if (function->is_allocator && function->skip)
			return fail(ENOEXEC,
				    "%s in %s cannot be probed (%s), so allocations cannot be "
				    "counted; drop --alloc-counts",
				    function->symbol->name, function->module->name,
				    skip_reason(function->skip));
	}
	return has_any ? 0
		       : fail(ENOENT,
			      "%s has no malloc, as a Go or stripped static program has none; drop "
			      "--alloc-counts",
			      planner->image->modules.items[0]->name);
}
