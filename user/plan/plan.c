#include "plan/plan.h"

#include "base/error.h"
#include "base/lock.h"
#include "plan/extra_sites.h"
#include "plan/patches.h"
#include "plan/self_reads.h"
#include "plan/survey.h"
#include "plan/tail_callees.h"
#include "process/process_safety.h"

#define SPARE_FUNCTIONS 100000
#define SPARE_SITES 300000
/* The mean is about three. */
#define GUESSED_SITES_IN_FUNCTION 4

static void planner_destroy(struct planner *planner)
{
	if (!planner)
		return;
	idmap_deinit(&planner->function_at);
	idmap_deinit(&planner->cold_parts);
	vec_free(&planner->span_sites.list);
	vec_free(&planner->new_modules.list);
	vec_free(&planner->patches.list);
	free(planner);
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

static enum return_probes return_probes_for(const struct image *image, enum exits exits)
{
	/* No one can vouch for Go, whose runtime reads every return address. */
	if (image_has_go(image))
		return RETURN_PROBES_NEVER;
	/* The kernel simulates a return there, and a return probe would break a signed address. */
	if (image->modules.count && cpu_has_link_register(image->modules.items[0]->file.cpu))
		return RETURN_PROBES_NEVER;
	if (exits == EXITS_URETPROBE)
		return RETURN_PROBES_VOUCHED;
	if (exits == EXITS_AUTO && !machine_has_shadow_stacks() &&
	    process_leaves_stacks_alone(image))
		return RETURN_PROBES_ON_LEAVES;
	return RETURN_PROBES_NEVER;
}

static struct site_rules rules_for(const struct image *image, enum exits exits, bool is_first)
{
	/* A file that turns up later may be mapped by any process, and its sites serve them all. */
	if (exits == EXITS_AUTO && !is_first)
		exits = EXITS_INSTRUCTION;
	return (struct site_rules){ .return_probes = return_probes_for(image, exits),
				    .avoid_calls = image->pid && machine_has_shadow_stacks() };
}

static int read_prototype(struct planned_function *function)
{
	if (function->module->file.is_go)
		return fail(ENOTSUP, "--args cannot read the arguments of Go code; drop it");
	function->prototype = malloc(sizeof(*function->prototype));
	if (!function->prototype)
		return fail_memory();
	module_find_prototype(function->module, function->range.start, function->prototype);
	return 0;
}

static void drop_functions(struct plan *plan, size_t first)
{
	while (plan->functions.count > first)
		free(plan->functions.items[--plan->functions.count].prototype);
}

static int plan_functions(struct planner *planner, const struct selected_functions *selected)
{
	struct plan *plan = planner->plan;
	bool counts_allocations = planner->options.selection->counts_allocations;

	vec_for_each(choice, &selected->list) {
		TRY(planner_add_function(planner,
					 (struct planned_function){
						 .module = choice->module,
						 .symbol = choice->symbol,
						 .range = choice->range,
						 .is_selected = true,
						 .is_optional = planner->options.only_slow_calls &&
								!choice->is_named,
						 .trigger_ns = choice->trigger_ns,
						 .is_kept = choice->is_kept }));
		if (choice->keeps_arguments)
			TRY(read_prototype(vec_last(&plan->functions)));
	}
	if (counts_allocations)
		TRY(extra_sites_add_allocators(planner));
	TRY(survey_functions(planner));
	for (uint32_t i = planner->first_function; i < plan->functions.count; i++)
		if (plan->functions.items[i].is_brief && plan->functions.items[i].is_optional)
			plan_skip_function(plan, i, SKIP_BRIEF);
	TRY(tail_callees_settle(planner));
	TRY(extra_sites_add_transfers(planner));
	TRY(extra_sites_add_spans(planner));
	TRY(skip_overlapping(plan, planner->first_function));
	if (planner->options.is_before_start)
		TRY(self_reads_skip(planner));
	return counts_allocations ? extra_sites_check_allocators(planner) : 0;
}

static struct planned_file *find_file(const struct plan *plan, const struct module *module)
{
	vec_for_each(file, &plan->files)
		if (file->module == module)
			return file;
	return NULL;
}

bool plan_covers(const struct plan *plan, const struct module *module)
{
	const struct planned_file *file = plan ? find_file(plan, module) : NULL;

	return file && file->is_complete;
}

static int add_file(struct plan *plan, struct module *module, bool is_complete)
{
	LOCK_SCOPE(&plan->lock);
	if (!find_file(plan, module)) {
		TRY(vec_push(&plan->files, (struct planned_file){ .module = module }));
		module_hold(module);
	}
	find_file(plan, module)->is_complete |= is_complete;
	return 0;
}

int plan_leave_out(struct plan *plan, struct module *module)
{
	return add_file(plan, module, true);
}

static int list_new_modules(const struct plan *plan, const struct image *image,
			    struct module_list *modules)
{
	modules->list.count = 0;
	vec_for_each(module, &image->modules)
		if (!plan_covers(plan, *module))
			TRY(vec_push(&modules->list, *module));
	return 0;
}

/* A tail call can lead into any of the image's files, so the plan holds them all. */
static int begin_round(struct planner *planner, const struct image *image, bool is_first)
{
	const struct module *executable = image->modules.items[0];
	struct plan *plan = planner->plan;

	if (image->pid && executable->file.cpu != native_cpu)
		return fail(ENOTSUP, "%s is for another CPU; only %s code can be traced",
			    executable->path, native_cpu->name);
	TRY(planner_check_room(planner));
	vec_for_each(module, &image->modules) {
		if (!find_file(plan, *module))
			TRY(patches_find(image, *module, &planner->patches));
		TRY(add_file(plan, *module, false));
	}
	planner->image = image;
	planner->rules = rules_for(image, planner->options.exits, is_first);
	planner->first_function = (uint32_t)plan->functions.count;
	planner->first_site = (uint32_t)plan->sites.count;
	planner->span_sites.list.count = 0;
	return 0;
}

/* Keeps the round's functions, or after a failure drops them. */
static int end_round(struct planner *planner, int result, struct left_out left_out)
{
	struct plan *plan = planner->plan;

	if (result < 0) {
		drop_functions(plan, planner->first_function);
		plan->sites.count = planner->first_site;
		return result;
	}
	LOCK_SCOPE(&plan->lock);
	plan->left_out.nameless += left_out.nameless;
	plan->left_out.only_sampled += left_out.only_sampled;
	plan->settled = plan->functions.count;
	return 0;
}

static int plan_new_files(struct planner *planner, const struct image *image, bool is_first)
{
	const struct selection *selection = planner->options.selection;
	const struct module_list *modules = &planner->new_modules;
	bool must_match = is_first && !selection->may_match_later;
	AUTO_VEC struct selected_functions selected = { 0 };

	TRY(list_new_modules(planner->plan, image, &planner->new_modules));
	TRY(begin_round(planner, image, is_first));
	TRY(selection_apply(selection, image, modules, must_match, &selected));
	TRY(spans_find(selection, modules, must_match, &planner->span_sites));
	TRY(end_round(planner, plan_functions(planner, &selected), selected.left_out));
	vec_for_each(module, &modules->list)
		TRY(add_file(planner->plan, *module, true));
	return 0;
}

static int plan_one_function(struct planner *planner, struct code_location at, uint32_t *function)
{
	TRY(planner_find_function(planner, at, function));
	if (*function == NO_FUNCTION)
		return 0;
	planner->plan->functions.items[*function].is_selected = true;
	TRY(survey_functions(planner));
	TRY(tail_callees_settle(planner));
	return skip_overlapping(planner->plan, planner->first_function);
}

int plan_add_function(struct plan *plan, const struct image *view, struct code_location at,
		      uint32_t *function)
{
	*function = plan_find_function(plan, at.module, at.address);
	if (*function != NO_FUNCTION)
		return 0;
	TRY(begin_round(plan->planner, view, false));
	return end_round(plan->planner, plan_one_function(plan->planner, at, function),
			 (struct left_out){ 0 });
}

int plan_create(struct image *image, const struct plan_options *options, struct plan **out)
{
	AUTO(plan) plan = calloc(1, sizeof(*plan));

	if (!plan || !(plan->planner = calloc(1, sizeof(*plan->planner))))
		return fail_memory();
	plan->image = image;
	pthread_mutex_init(&plan->lock, NULL);
	*plan->planner = (struct planner){ .plan = plan, .options = *options };
	if (!options->starts_empty)
		TRY(plan_new_files(plan->planner, image, true));
	*out = TAKE(plan);
	return 0;
}

struct plan_size plan_guess_size(const struct image *image)
{
	size_t functions = 0;

	vec_for_each(module, &image->modules)
		if (!module_is_runtime(*module))
			functions += MAX((*module)->eh_frame.ranges.count,
					 (*module)->symbols.symbols.count);
	return (struct plan_size){ functions, GUESSED_SITES_IN_FUNCTION * functions };
}

int plan_count_chosen(const struct plan *plan, const struct selection *selection,
		      const struct image *image, size_t *count)
{
	AUTO_VEC struct selected_functions selected = { 0 };
	AUTO_VEC struct module_list modules = { 0 };

	TRY(list_new_modules(plan, image, &modules));
	TRY(selection_apply(selection, image, &modules, false, &selected));
	*count = selected.list.count;
	return 0;
}

struct plan_size plan_room_for(struct plan_size size)
{
	return (struct plan_size){ size.functions + SPARE_FUNCTIONS, size.sites + SPARE_SITES };
}

int plan_reserve(struct plan *plan, struct plan_size room)
{
	plan->planner->room = room;
	TRY(vec_reserve(&plan->functions, room.functions));
	return vec_reserve(&plan->sites, room.sites);
}

int plan_extend(struct plan *plan, const struct image *view)
{
	plan->planner->options.is_before_start = true;
	vec_for_each(module, &view->modules)
		if (!plan->planner->options.starts_empty && !plan_covers(plan, *module))
			return plan_new_files(plan->planner, view, false);
	return 0;
}

void plan_destroy(struct plan *plan)
{
	if (!plan)
		return;
	planner_destroy(plan->planner);
	vec_for_each(file, &plan->files)
		module_release(file->module);
	vec_free(&plan->files);
	drop_functions(plan, 0);
	vec_free(&plan->functions);
	vec_free(&plan->sites);
	free(plan);
}

uint32_t plan_find_function(const struct plan *plan, const struct module *module, uint64_t address)
{
	uint32_t index;

	return idmap_find(&plan->planner->function_at, module_place_key(module, address), &index) &&
			       index < plan->settled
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

	for (size_t i = 0; i < plan->settled; i++)
		count += planned_function_is_traced(&plan->functions.items[i]);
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

bool plan_return_probes_suit(const struct plan *plan, const struct image *view)
{
	return !plan_uses_return_probes(plan) ||
	       return_probes_for(view, plan->planner->options.exits) != RETURN_PROBES_NEVER;
}
