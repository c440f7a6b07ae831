#include "plan/plan.h"

#include "base/error.h"
#include "base/idmap.h"
#include "plan/allocators.h"
#include "plan/patches.h"
#include "plan/process_safety.h"
#include "plan/sites.h"
#include "plan/spans.h"
#include "plan/transfers.h"

#define SPARE_FUNCTIONS 100000
#define SPARE_SITES 300000

/* Each round plans some new modules, and leaves the functions of earlier rounds as they are. */
struct planner {
	struct plan *plan;
	struct plan_options options;
	const struct image *image;
	uint32_t first_function, first_site; /* of this round */
	bool is_fixed, is_full;
	struct site_rules rules;
	struct flow_graph graph;
	struct site_choice choice;
	struct idmap function_at;
	struct idmap cold_parts;
	struct span_sites span_sites; /* of this round */
};

static void planner_destroy(struct planner *planner)
{
	if (!planner)
		return;
	flow_graph_deinit(&planner->graph);
	vec_free(&planner->choice.sites);
	idmap_deinit(&planner->function_at);
	idmap_deinit(&planner->cold_parts);
	vec_free(&planner->span_sites.list);
	free(planner);
}

static int check_room(struct planner *planner)
{
	const struct plan *plan = planner->plan;

	planner->is_full |=
		planner->is_fixed && (plan->functions.count == plan->functions.capacity ||
				      plan->sites.count == plan->sites.capacity);
	if (planner->is_full)
		return fail(E2BIG, "too much code has turned up since the start; trace that "
				   "program directly, or choose less with -m");
	return 0;
}

static int push_function(struct planner *planner, struct planned_function function)
{
	TRY(check_room(planner));
	return vec_push(&planner->plan->functions, function);
}

static int push_site(struct planner *planner, uint64_t address, struct probe_site probe)
{
	TRY(check_room(planner));
	return vec_push(&planner->plan->sites,
			(struct planned_site){ .address = address, .probe = probe });
}

static int add_function(struct planner *planner, struct planned_function function)
{
	const struct unwind_range *unwind =
		eh_frame_find(&function.module->eh_frame, function.range.start);

	if (!function.range.size && unwind && unwind->range.start == function.range.start)
		function.range = unwind->range;
	TRY(idmap_add(&planner->function_at,
		      module_place_key(function.module, function.range.start),
		      (uint32_t)planner->plan->functions.count));
	return push_function(planner, function);
}

/* The import slot that the PLT stub at `address` jumps through, or 0. */
static uint64_t slot_of_stub(struct module *module, uint64_t address)
{
	struct instruction instruction = { .flags = IS_LANDING_MARK };

	for (int i = 0; i < 2 && instruction.flags & IS_LANDING_MARK; i++) {
		size_t available;
		const uint8_t *bytes = elf_file_bytes(&module->file, address, &available);

		if (!bytes)
			return 0;
		native_cpu->decode(bytes, available, address, false, &instruction);
		address += instruction.length;
	}
	return instruction.flow == FLOW_INDIRECT_JUMP ? instruction.reference : 0;
}

/*
 * An ifunc that is not bound yet will pick what it picked for its own library at load. Should it
 * not, the expected callee is never entered and the call's end is unknown.
 */
static struct code_location resolve_import(const struct image *image, const struct module *importer,
					   uint64_t slot)
{
	struct code_location found = image_resolve_import(image, importer, slot);
	const char *name = symbol_table_import(&importer->symbols, slot);

	for (size_t i = 0; name && !found.module && i < image->modules.count; i++) {
		const struct module *module = image->modules.items[i];
		const struct symbol *symbol = symbol_table_export(&module->symbols, name);
		uint64_t own_slot =
			symbol && symbol->is_resolver
				? symbol_table_ifunc_slot(&module->symbols, symbol->address)
				: 0;

		if (own_slot)
			found = image_resolve_import(image, module, own_slot);
	}
	return found;
}

static struct code_location locate_callee(const struct planner *planner, struct module *module,
					  const struct chosen_site *site)
{
	bool through_stub = site->tail_target && elf_file_is_stub(&module->file, site->tail_target);
	uint64_t slot = through_stub ? slot_of_stub(module, site->tail_target) : site->tail_slot;

	if (slot)
		return resolve_import(planner->image, module, slot);
	return (struct code_location){ site->tail_target && !through_stub ? module : NULL,
				       site->tail_target };
}

/* Adds the callee to the plan if it is new. It stays NO_FUNCTION unless a function starts there. */
static int find_callee(struct planner *planner, struct code_location at, uint32_t *callee)
{
	if (!at.module ||
	    idmap_find(&planner->function_at, module_place_key(at.module, at.address), callee))
		return 0;

	const struct symbol *symbol = symbol_table_find(&at.module->symbols, at.address);
	const struct unwind_range *unwind = eh_frame_find(&at.module->eh_frame, at.address);

	if (symbol ? symbol->address != at.address : !unwind || unwind->range.start != at.address)
		return 0;
	*callee = (uint32_t)planner->plan->functions.count;
	return add_function(planner, (struct planned_function){
					     .module = at.module,
					     .symbol = symbol,
					     .range = { at.address, symbol ? symbol->size : 0 } });
}

static enum skip check_entry(const struct planned_function *function)
{
	const struct elf_file *file = &function->module->file;

	if (function->symbol && function->symbol->is_resolver)
		return SKIP_RESOLVER;
	if ((function->range.start == file->entry && (file->has_interpreter || !file->soname)) ||
	    stack_is_in_use(function->module, function->range.start))
		return SKIP_NOT_CALLED;
	return SKIP_NONE;
}

/* A marker's instruction is the span's, and no site may slide past it. A call that holds one end of
 * a span cannot nest with it. */
static void make_way_for_spans(struct planner *planner)
{
	struct flow_graph *graph = &planner->graph;
	bool has_begin = false, has_end = false;

	vec_for_each(site, &planner->span_sites.list) {
		uint32_t node = site->module == graph->module && !graph->skip
					? flow_graph_node(graph, site->marker.address)
					: NO_NODE;

		if (node != NO_NODE) {
			graph->nodes.items[node].instruction.probing = PROBING_NEVER;
			graph->nodes.items[node].instruction.flow = FLOW_SLOW;
			*(site->begins ? &has_begin : &has_end) = true;
		}
	}
	if (has_begin != has_end)
		graph->skip = SKIP_HALF_A_SPAN;
}

static int choose_sites(struct planner *planner, struct planned_function *function)
{
	struct site_rules rules = planner->rules;

	/* The user vouches for the functions that they chose, not for what those jump to. */
	if (!function->is_selected)
		rules.return_probes = RETURN_PROBES_NEVER;
	rules.reads_arguments = function->is_allocator;
	TRY(flow_graph_build(&planner->graph, function->module, function->range,
			     function->symbol ? function->symbol->name : NULL));
	make_way_for_spans(planner);
	TRY(sites_choose(&planner->graph, &rules, &planner->choice));
	for (size_t i = 1; i < planner->graph.parts.count; i++) {
		uint64_t key = module_place_key(function->module,
						planner->graph.parts.items[i].range.start);
		uint32_t unused;

		if (!idmap_find(&planner->cold_parts, key, &unused))
			TRY(idmap_add(&planner->cold_parts, key, 0));
	}
	function->skip = planner->choice.skip;
	function->is_brief = planner->choice.is_brief;
	return 0;
}

static int plan_function(struct planner *planner, uint32_t index)
{
	struct plan *plan = planner->plan;
	struct planned_function *function = &plan->functions.items[index];
	struct module *module = function->module;

	function->skip = check_entry(function);
	if (!function->skip)
		TRY(choose_sites(planner, function));
	if (function->skip)
		return 0;
	if (function->is_allocator) {
		planner->choice.sites.items[0].probe.flags |= SITE_ALLOCATES;
		planner->choice.sites.items[0].probe.allocation = function->allocation;
	}
	function->first_site = (uint32_t)plan->sites.count;
	function->site_count = (uint32_t)planner->choice.sites.count;

	uint8_t flags =
		(function->is_selected ? 0 : SITE_HIDDEN) | (module->file.is_go ? SITE_IN_GO : 0);

	vec_for_each(site, &planner->choice.sites) {
		site->probe.function = index;
		site->probe.flags |= flags;
		TRY(find_callee(planner, locate_callee(planner, module, site),
				&site->probe.callee));
		TRY(push_site(planner, site->address, site->probe));
	}
	return 0;
}

/* In a stripped file, a cold part has an unwind entry just as a function does. */
static void drop_cold_parts(struct planner *planner)
{
	for (uint32_t i = planner->first_function; i < planner->plan->functions.count; i++) {
		struct planned_function *function = &planner->plan->functions.items[i];
		uint32_t unused;

		if (!function->symbol &&
		    idmap_find(&planner->cold_parts,
			       module_place_key(function->module, function->range.start), &unused))
			*function = (struct planned_function){ .module = function->module,
							       .range = function->range };
	}
}

/* A jump to brief code that is not traced is as good as a return, and saves probing that code. */
static void end_at_brief_callees(struct plan *plan, uint32_t first_site)
{
	for (uint32_t i = first_site; i < plan->sites.count; i++) {
		struct planned_site *site = &plan->sites.items[i];

		if (site->probe.callee == NO_FUNCTION)
			continue;

		const struct planned_function *callee = &plan->functions.items[site->probe.callee];
		/* A pointer that is not an import may be changed to point at anything. */
		bool may_change = site->probe.flags & SITE_COMPUTED_JUMP;

		if (callee->is_brief && !planned_function_is_traced(callee) &&
		    !callee->is_allocator && !may_change) {
			site->probe.if_taken = ACTION_EXIT;
			site->probe.callee = NO_FUNCTION;
		}
	}
}

/* Extends `marked` to all that the marked functions jump to, directly or not. */
static int mark_callees(const struct plan *plan, bool *marked)
{
	AUTO_VEC VEC(uint32_t) pending = { 0 };

	for (uint32_t i = 0; i < plan->functions.count; i++)
		if (marked[i])
			TRY(vec_push(&pending, i));
	while (pending.count) {
		const struct planned_function *function =
			&plan->functions.items[pending.items[--pending.count]];

		for (uint32_t i = 0; i < function->site_count; i++) {
			uint32_t callee = plan->sites.items[function->first_site + i].probe.callee;

			if (callee != NO_FUNCTION && !marked[callee]) {
				marked[callee] = true;
				TRY(vec_push(&pending, callee));
			}
		}
	}
	return 0;
}

/* A function's end can be seen only while its tail callees are probed, so they share its fate. */
static int settle_callees(struct plan *plan, uint32_t first_function)
{
	size_t count = plan->functions.count;
	AUTO_FREE bool *needed = calloc(count + 1, sizeof(bool));
	AUTO_FREE bool *kept = calloc(count + 1, sizeof(bool));

	if (!needed || !kept)
		return fail_memory();
	for (size_t i = 0; i < count; i++) {
		needed[i] = planned_function_is_traced(&plan->functions.items[i]) ||
			    plan->functions.items[i].is_allocator;
		kept[i] = plan->functions.items[i].is_kept;
	}
	TRY(mark_callees(plan, needed));
	TRY(mark_callees(plan, kept));
	for (size_t i = first_function; i < count; i++) {
		plan->functions.items[i].is_kept = kept[i];
		if (!needed[i])
			plan->functions.items[i].site_count = 0;
	}
	return 0;
}

/* An instruction serves one function. Symbols that overlap, as in assembly, would share some. */
static int skip_overlapping(struct plan *plan, uint32_t first_function)
{
	CLEANUP(idmap_deinit) struct idmap owners = { 0 };

	vec_for_each(site, &plan->sites) {
		uint32_t index = site->probe.function, owner;
		const struct planned_function *function = &plan->functions.items[index];
		uint64_t key = module_place_key(function->module, site->address);

		if (!function->site_count)
			continue;
		if (!idmap_find(&owners, key, &owner))
			TRY(idmap_add(&owners, key, index));
		else if (owner != index && index >= first_function)
			plan_skip_function(plan, index, SKIP_SHARED_CODE);
	}
	return 0;
}

/* It gets an entry of its own among the functions, so that it can be muted like one. */
static int plan_lone_site(struct planner *planner, struct module *module, struct transfer *transfer)
{
	struct plan *plan = planner->plan;

	transfer->probe.function = (uint32_t)plan->functions.count;
	TRY(push_function(planner,
			  (struct planned_function){
				  .module = module,
				  .symbol = symbol_table_find(&module->symbols, transfer->address),
				  .range = transfer->function,
				  .first_site = (uint32_t)plan->sites.count,
				  .site_count = 1 }));
	return push_site(planner, transfer->address, transfer->probe);
}

static int plan_transfers(struct planner *planner, struct module *module)
{
	AUTO_VEC struct transfers transfers = { 0 };

	TRY(transfers_find(module, &planner->graph, &transfers));
	vec_for_each(transfer, &transfers.list)
		TRY(plan_lone_site(planner, module, transfer));
	return 0;
}

/* Each span has an entry among the functions for each file that it is in. */
static int plan_spans(struct planner *planner)
{
	struct plan *plan = planner->plan;

	vec_for_each(site, &planner->span_sites.list) {
		if (site == planner->span_sites.list.items || site[-1].span != site->span ||
		    site[-1].module != site->module)
			TRY(push_function(planner,
					  (struct planned_function){
						  .module = site->module,
						  .range.start = site->marker.address,
						  .span = site->span,
						  .is_selected = true,
						  .is_kept = true,
						  .first_site = (uint32_t)plan->sites.count }));
		TRY(push_site(planner, site->marker.address,
			      (struct probe_site){
				      .function = (uint32_t)plan->functions.count - 1,
				      .callee = NO_FUNCTION,
				      .flags = SITE_SPAN | (site->begins ? SITE_ENTRY : 0),
				      .kind = SITE_EMULATED,
				      .condition = CONDITION_ALWAYS,
				      .if_taken = site->begins ? ACTION_NONE : ACTION_EXIT }));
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

		if (symbol->is_resolver || !allocator_describe(symbol, has_malloc, &size))
			continue;
		TRY(find_callee(planner, (struct code_location){ module, symbol->address },
				&index));
		if (index == NO_FUNCTION)
			continue;

		struct planned_function *function = &planner->plan->functions.items[index];

		function->is_allocator = function->is_kept = true;
		function->is_optional = false;
		function->allocation = size;
	}
	return 0;
}

/* A total that left out one of them would be wrong. */
static int check_allocators(const struct planner *planner)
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

static struct site_rules rules_for(const struct image *image, enum exits exits)
{
	struct site_rules rules = { .avoid_calls = process_has_shadow_stack(image) };

	/* No one can vouch for Go, whose runtime reads every return address. */
	if (image->modules.items[0]->file.is_go)
		return rules;
	if (exits == EXITS_URETPROBE)
		rules.return_probes = RETURN_PROBES_VOUCHED;
	else if (exits == EXITS_AUTO && !rules.avoid_calls && process_leaves_stacks_alone(image))
		rules.return_probes = RETURN_PROBES_ON_LEAVES;
	return rules;
}

static int plan_functions(struct planner *planner, const struct selected_functions *selected)
{
	struct plan *plan = planner->plan;

	vec_for_each(choice, &selected->list)
		TRY(add_function(planner, (struct planned_function){
						  .module = choice->module,
						  .symbol = choice->symbol,
						  .range = choice->range,
						  .is_selected = true,
						  .is_optional = planner->options.only_slow_calls &&
								 !choice->is_named,
						  .trigger_ns = choice->trigger_ns,
						  .is_kept = choice->is_kept }));
	vec_for_each(module, &planner->image->modules)
		if (planner->options.selection->counts_allocations && !(*module)->is_planned)
			TRY(add_allocators(planner, *module));
	/* The list grows as tail calls lead to more functions. */
	for (uint32_t i = planner->first_function; i < plan->functions.count; i++)
		TRY(plan_function(planner, i));
	drop_cold_parts(planner);
	for (uint32_t i = planner->first_function; i < plan->functions.count; i++)
		if (plan->functions.items[i].is_brief && plan->functions.items[i].is_optional)
			plan_skip_function(plan, i, SKIP_BRIEF);
	end_at_brief_callees(plan, planner->first_site);
	TRY(settle_callees(plan, planner->first_function));
	vec_for_each(module, &planner->image->modules)
		if (!(*module)->is_planned)
			TRY(plan_transfers(planner, *module));
	TRY(plan_spans(planner));
	TRY(skip_overlapping(plan, planner->first_function));
	return planner->options.selection->counts_allocations ? check_allocators(planner) : 0;
}

static int plan_round(struct planner *planner, const struct image *image, bool is_first)
{
	const struct module *executable = image->modules.items[0];
	const struct selection *selection = planner->options.selection;
	bool must_match = is_first && !selection->may_match_later;
	AUTO_VEC struct selected_functions selected = { 0 };
	struct plan *plan = planner->plan;

	if (executable->file.machine != native_cpu->elf_machine)
		return fail(ENOTSUP, "%s is for another CPU; only %s code can be traced",
			    executable->path, native_cpu->name);
	TRY(check_room(planner));
	TRY(selection_apply(selection, image, must_match, &selected));
	planner->span_sites.list.count = 0;
	TRY(spans_find(selection, image, must_match, &planner->span_sites));
	vec_for_each(module, &image->modules)
		if (!(*module)->is_planned)
			TRY(patches_find(image, *module));
	planner->image = image;
	planner->rules = rules_for(image, planner->options.exits);
	planner->first_function = (uint32_t)plan->functions.count;
	planner->first_site = (uint32_t)plan->sites.count;

	int result = plan_functions(planner, &selected);

	if (result < 0) {
		plan->functions.count = planner->first_function;
		plan->sites.count = planner->first_site;
		return result;
	}
	plan->nameless_left_out += selected.nameless_left_out;
	vec_for_each(module, &image->modules)
		(*module)->is_planned = true;
	return 0;
}

int plan_create(struct image *image, const struct plan_options *options, struct plan **out)
{
	AUTO(plan) plan = calloc(1, sizeof(*plan));

	if (!plan || !(plan->planner = calloc(1, sizeof(*plan->planner))))
		return fail_memory();
	plan->image = image;
	*plan->planner = (struct planner){ .plan = plan, .options = *options };
	TRY(plan_round(plan->planner, image, true));
	*out = TAKE(plan);
	return 0;
}

int plan_reserve(struct plan *plan)
{
	plan->planner->is_fixed = true;
	TRY(vec_reserve(&plan->functions, plan->functions.count + SPARE_FUNCTIONS));
	return vec_reserve(&plan->sites, plan->sites.count + SPARE_SITES);
}

int plan_extend(struct plan *plan, const struct image *view)
{
	vec_for_each(module, &view->modules)
		if (!(*module)->is_planned)
			return plan_round(plan->planner, view, false);
	return 0;
}

void plan_destroy(struct plan *plan)
{
	if (!plan)
		return;
	planner_destroy(plan->planner);
	vec_free(&plan->functions);
	vec_free(&plan->sites);
	free(plan);
}

uint32_t plan_find_function(const struct plan *plan, const struct module *module, uint64_t address)
{
	uint32_t index;

	return idmap_find(&plan->planner->function_at, module_place_key(module, address), &index) &&
			       index < plan->functions.count
		       ? index
		       : NO_FUNCTION;
}

void plan_skip_function(struct plan *plan, uint32_t function, enum skip skip)
{
	plan->functions.items[function].skip = skip;
	plan->functions.items[function].site_count = 0;
}

size_t plan_traced_count(const struct plan *plan)
{
	size_t count = 0;

	vec_for_each(function, &plan->functions)
		count += planned_function_is_traced(function);
	return count;
}

void planned_function_name(const struct planned_function *function, struct function_name *name)
{
	char unnamed[FUNCTION_NAME_SIZE];

	if (function->span)
		snprintf(unnamed, sizeof(unnamed), "%s", function->span->name);
	else if (!function->symbol)
		module_name_address(function->module, function->range.start, unnamed,
				    sizeof(unnamed));
	demangle(function->symbol ? function->symbol->name : unnamed, name);
}

bool plan_uses_return_probes(const struct plan *plan)
{
	vec_for_each(site, &plan->sites)
		if (site->probe.kind == SITE_RETURN_PROBE)
			return true;
	return false;
}
