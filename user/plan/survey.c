#include "plan/survey.h"

#include <string.h>

#include "base/error.h"
#include "base/parallel.h"
#include "plan/goroutines.h"
#include "plan/stack_balance.h"
#include "plan/tail_callees.h"

#define FUNCTIONS_IN_CHUNK 128

/* What one thread found for some functions. Their `first_site` is an index into this. */
struct chunk {
	VEC(struct chosen_site) sites;
	VEC(uint64_t) cold_parts; /* their keys */
};

struct survey {
	struct planner *planner;
	uint32_t first, end; /* functions */
	VEC(struct chunk) chunks;
};

struct worker {
	const struct planner *planner;
	struct flow_graph graph;
	struct site_choice choice;
};

static void survey_deinit(struct survey *survey)
{
	vec_for_each(chunk, &survey->chunks) {
		vec_free(&chunk->sites);
		vec_free(&chunk->cold_parts);
	}
	vec_free(&survey->chunks);
}

static void worker_deinit(struct worker *worker)
{
	flow_graph_deinit(&worker->graph);
	vec_free(&worker->choice.sites);
}

/* On x86-64 nothing gives their size. On arm64 they would open every trace. */
static bool is_added_by_linker(const struct planned_function *function)
{
	static const char *const names[] = { "call_weak_fn", "frame_dummy", "register_tm_clones",
					     "deregister_tm_clones", "__do_global_dtors_aux" };

	for (size_t i = 0; function->symbol && i < sizeof(names) / sizeof(*names); i++)
		if (strcmp(function->symbol->name, names[i]) == 0)
			return function->range.size;
	return false;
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

/*
 * A span's marker has its own probe, so no other site may be on it or be moved past it. A function
 * with only one end of a span is skipped, as its calls could not nest with the span.
 */
static void reserve_span_markers(const struct planner *planner, struct flow_graph *graph)
{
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

/*
 * A USDT marker is never a site: all probes on it must agree on its semaphore, or the kernel
 * refuses the later one.
 */
static void avoid_markers(struct flow_graph *graph)
{
	for (size_t i = 0; graph->module->markers.list.count && i < graph->nodes.count; i++)
		if (module_has_marker_at(graph->module, graph->nodes.items[i].instruction.address))
			graph->nodes.items[i].instruction.probing = PROBING_NEVER;
}

static int choose_sites(struct worker *worker, const struct planned_function *function)
{
	struct site_rules rules = worker->planner->rules;

	/*
	 * --exits uretprobe covers the functions that the user chose, not those that they jump to.
	 * Go never gets return probes, as its runtime reads every return address.
	 */
	if (!function->is_selected || function->module->file.is_go)
		rules.return_probes = RETURN_PROBES_NEVER;
	rules.reads_arguments = function->is_allocator || function->prototype;
	rules.reads_result = function->prototype;
	TRY(flow_graph_build(&worker->graph, function->module, function->range,
			     function->symbol ? function->symbol->name : NULL));
	TRY(stack_balance_check(&worker->graph));
	avoid_markers(&worker->graph);
	reserve_span_markers(worker->planner, &worker->graph);
	return sites_choose(&worker->graph, &rules, &worker->choice);
}

static int survey_function(struct worker *worker, struct planned_function *function,
			   struct chunk *chunk)
{
	const struct flow_graph *graph = &worker->graph;

	function->skip = is_added_by_linker(function) ? SKIP_LINKED_IN : check_entry(function);
	if (function->skip)
		return 0;
	TRY(choose_sites(worker, function));
	for (size_t i = 1; i < graph->parts.count; i++)
		TRY(vec_push(
			&chunk->cold_parts,
			module_place_key(function->module, graph->parts.items[i].range.start)));
	function->skip = worker->choice.skip;
	function->is_brief = worker->choice.is_brief;
	if (function->skip)
		return 0;
	function->first_site = (uint32_t)chunk->sites.count;
	function->site_count = (uint32_t)worker->choice.sites.count;
	vec_for_each(site, &worker->choice.sites)
		TRY(vec_push(&chunk->sites, *site));
	return 0;
}

static int survey_chunks(struct parallel *parallel, void *context)
{
	struct survey *survey = context;
	CLEANUP(worker_deinit)
	struct worker worker = { .planner = survey->planner,
				 .graph.patches = &survey->planner->patches };

	for (size_t chunk; parallel_take(parallel, &chunk);) {
		size_t first = survey->first + chunk * FUNCTIONS_IN_CHUNK;

		for (size_t i = first; i < MIN(first + FUNCTIONS_IN_CHUNK, survey->end); i++)
			TRY(survey_function(&worker, &survey->planner->plan->functions.items[i],
					    &survey->chunks.items[chunk]));
	}
	return 0;
}

static int add_sites_to_plan(struct planner *planner, uint32_t index, const struct chunk *chunk)
{
	/* A copy, as finding a callee can move the functions. */
	const struct planned_function function = planner->plan->functions.items[index];

	planner->plan->functions.items[index].first_site = (uint32_t)planner->plan->sites.count;
	for (uint32_t i = 0; i < function.site_count; i++) {
		const struct chosen_site *site = &chunk->sites.items[function.first_site + i];
		struct probe_site probe = site->probe;

		probe.function = index;
		probe.flags |= function.is_selected ? 0 : SITE_HIDDEN;
		if (i == 0 && function.is_allocator) {
			probe.flags |= SITE_ALLOCATES;
			probe.allocation = function.allocation;
		}
		TRY(planner_find_function(planner,
					  tail_callee_locate(planner->image, function.module, site),
					  &probe.callee));
		TRY(planner_push_site(planner, site->address, probe));
	}
	return 0;
}

/* The results join the plan in order, so it is the same however the work was shared. */
static int survey_from(struct planner *planner, uint32_t first, uint32_t end)
{
	CLEANUP(survey_deinit)
	struct survey survey = { .planner = planner, .first = first, .end = end };

	TRY(vec_cover(&survey.chunks, (end - first - 1) / FUNCTIONS_IN_CHUNK));
	TRY(parallel_run(survey.chunks.count, survey_chunks, &survey));
	for (uint32_t i = first; i < end; i++)
		TRY(add_sites_to_plan(planner, i,
				      &survey.chunks.items[(i - first) / FUNCTIONS_IN_CHUNK]));
	vec_for_each(chunk, &survey.chunks)
		vec_for_each(key, &chunk->cold_parts)
			if (!idmap_find(&planner->cold_parts, *key, &(uint32_t){ 0 }))
				TRY(idmap_add(&planner->cold_parts, *key, 0));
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
							       .range = function->range,
							       .prototype = function->prototype };
	}
}

int survey_functions(struct planner *planner)
{
	/* The list grows as tail calls lead to more functions. */
	for (uint32_t first = planner->first_function, end;
	     first < (end = (uint32_t)planner->plan->functions.count); first = end)
		TRY(survey_from(planner, first, end));
	drop_cold_parts(planner);
	goroutines_mark_functions(planner);
	return 0;
}
