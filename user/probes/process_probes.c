#include "probes/process_probes.h"

#include "arch/cpu.h"
#include "base/clock.h"
#include "base/error.h"

#define NO_BATCH UINT32_MAX
/* Functions to define times probes in all. This many take about 100 ms. */
#define MAX_COMPARISONS 2000000

struct batch {
	VEC(uint32_t) functions; /* empty if the batch is free for reuse */
	struct attachment attachment;
	bool lacks_exits;
	bool is_stale; /* some of its functions have been removed */
};

struct process_probes {
	struct attacher *attacher;
	struct plan *plan;
	pid_t thread;
	struct live_code code;
	VEC(struct batch) batches;
	VEC(uint32_t) not_yet_live;
	bool entries_only;
	struct intervals *gaps;
	uint32_t batch_of[];
};

static void set_live_since(struct process_probes *probes, uint32_t function, uint64_t time)
{
	__atomic_store_n(&probes->attacher->programs->functions[function].live_since, time,
			 __ATOMIC_SEQ_CST);
}

static bool is_live(const struct process_probes *probes, uint32_t function)
{
	return probes->attacher->programs->functions[function].live_since != NOT_LIVE;
}

int process_probes_create(struct attacher *attacher, struct plan *plan, pid_t thread,
			  struct intervals *gaps, struct process_probes **out)
{
	size_t max_functions = attacher->programs->config.function_count;
	struct process_probes *probes =
		calloc(1, sizeof(*probes) + max_functions * sizeof(uint32_t));

	if (!probes)
		return fail_memory();
	probes->attacher = attacher;
	probes->plan = plan;
	probes->thread = thread;
	probes->gaps = gaps;
	for (size_t i = 0; i < max_functions; i++)
		probes->batch_of[i] = NO_BATCH;
	*out = probes;
	return 0;
}

void process_probes_set_view(struct process_probes *probes, struct attacher *attacher,
			     struct image *view)
{
	probes->attacher = attacher;
	probes->thread = view->thread;
	live_code_update(&probes->code, probes->plan, view);
}

struct live_code *process_probes_code(struct process_probes *probes)
{
	return &probes->code;
}

const struct backend *process_probes_backend(const struct process_probes *probes)
{
	return probes->attacher->backend;
}

bool process_probes_cover(const struct process_probes *probes, const struct module *module)
{
	return image_maps(probes->code.view, module);
}

bool process_probes_lack(const struct process_probes *probes, uint32_t index)
{
	const struct planned_function *function = &probes->plan->functions.items[index];

	return function->site_count && probes->batch_of[index] == NO_BATCH &&
	       process_probes_cover(probes, function->module);
}

bool process_probes_can_place(struct process_probes *probes, uint32_t function)
{
	return process_probes_lack(probes, function) && !live_code_check(&probes->code, function);
}

enum obstacle process_probes_find_obstacle(struct process_probes *probes, uint32_t function)
{
	if (probes->batch_of[function] == NO_BATCH)
		return live_code_check(&probes->code, function);

	enum obstacle obstacle = live_code_confirm(&probes->code, function);

	/* Probes go with the thread that they were placed through, and are then placed again. */
	if (obstacle && !process_thread_is_live(probes->code.view->pid, probes->thread))
		return OBSTACLE_PROCESS_GONE;
	return obstacle;
}

bool process_probes_are_intact(struct process_probes *probes)
{
	live_code_refresh(&probes->code);
	vec_for_each(batch, &probes->batches)
		if (batch->functions.count &&
		    live_code_confirm(&probes->code, batch->functions.items[0]) ==
			    OBSTACLE_NOT_PLACED)
			return false;
	return true;
}

static void detach_batch(struct batch *batch)
{
	attachment_detach(&batch->attachment);
	vec_free(&batch->functions);
	batch->is_stale = batch->lacks_exits = false;
}

static bool was_hit(const struct process_probes *probes, const struct batch *batch)
{
	vec_for_each(function, &batch->functions)
		if (probes->attacher->programs->functions[*function].was_hit)
			return true;
	return false;
}

void process_probes_destroy(struct process_probes *probes)
{
	if (!probes)
		return;
	/* Those that are costing the target something go first. */
	vec_for_each(batch, &probes->batches)
		if (was_hit(probes, batch))
			detach_batch(batch);
	vec_for_each(batch, &probes->batches)
		detach_batch(batch);
	live_code_deinit(&probes->code);
	vec_free(&probes->batches);
	vec_free(&probes->not_yet_live);
	free(probes);
}

int add_probe_points(const struct plan *plan, uint32_t index, enum which_sites which,
		     struct attach_request *request)
{
	const struct planned_function *function = &plan->functions.items[index];
	const struct elf_file *file = &function->module->file;
	uint32_t count =
		which == ONLY_THE_ENTRY ? MIN(function->site_count, 1) : function->site_count;

	for (uint32_t i = function->first_site + (which == ALL_BUT_THE_ENTRY);
	     i < function->first_site + count; i++) {
		const struct planned_site *site = &plan->sites.items[i];

		TRY(vec_push(
			&request->points,
			(struct probe_point){
				.file_fd = file->fd,
				.file_offset = elf_file_offset(file, site->address),
				.semaphore_offset = site->semaphore
							    ? elf_file_offset(file, site->semaphore)
							    : 0,
				.site = i,
				.is_entry = site->probe.flags & SITE_ENTRY,
				.is_return = site->probe.kind == SITE_RETURN_PROBE }));
	}
	return 0;
}

static int add_points(const struct process_probes *probes, uint32_t index,
		      struct attach_request *request)
{
	return add_probe_points(probes->plan, index,
				probes->entries_only ? ONLY_THE_ENTRY : ALL_SITES, request);
}

static struct attach_request new_request(struct process_probes *probes)
{
	return (struct attach_request){ .pid = probes->thread,
					.serial = ++probes->attacher->programs->last_serial };
}

static int fill_batch(struct process_probes *probes, const uint32_t *functions, size_t count,
		      struct batch *batch)
{
	CLEANUP(attach_request_deinit)
	struct attach_request request = new_request(probes);

	for (size_t i = 0; i < count; i++) {
		TRY(vec_push(&batch->functions, functions[i]));
		TRY(add_points(probes, functions[i], &request));
	}
	batch->lacks_exits = probes->entries_only;
	return attacher_attach(probes->attacher, &request, &batch->attachment);
}

static int attach_batch(struct process_probes *probes, const uint32_t *functions, size_t count)
{
	uint32_t index = 0;

	while (index < probes->batches.count && probes->batches.items[index].functions.count)
		index++;
	TRY(vec_cover(&probes->batches, index));

	int result = fill_batch(probes, functions, count, &probes->batches.items[index]);

	if (result < 0)
		detach_batch(&probes->batches.items[index]);
	for (size_t i = 0; result == 0 && i < count; i++)
		probes->batch_of[functions[i]] = index;
	return result;
}

static bool has_span(const struct process_probes *probes, const uint32_t *functions, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (probes->plan->functions.items[functions[i]].span)
			return true;
	return false;
}

/* A refusal does not name the instruction, so halve the batch until one function is left. */
static int attach_what_is_accepted(struct process_probes *probes, const uint32_t *functions,
				   size_t count)
{
	int result = count ? attach_batch(probes, functions, count) : 0;
	bool is_conflict = result == -EINVAL && has_span(probes, functions, count);
	bool is_refusal = result == -ENOEXEC || result == -native_cpu->refusal_error;

	if (!is_refusal && !is_conflict)
		return result;
	if (count == 1) {
		set_live_since(probes, functions[0], NOT_LIVE);
		probes->batch_of[functions[0]] = NO_BATCH;
		plan_skip_function(probes->plan, functions[0],
				   is_conflict ? SKIP_MARKER_IN_USE : SKIP_KERNEL_REFUSED);
		return 0;
	}
	TRY(attach_what_is_accepted(probes, functions, count / 2));
	return attach_what_is_accepted(probes, functions + count / 2, count - count / 2);
}

int process_probes_attach(struct process_probes *probes, const uint32_t *functions, size_t count)
{
	for (size_t i = 0; i < count; i++)
		TRY(vec_push(&probes->not_yet_live, functions[i]));
	return attach_what_is_accepted(probes, functions, count);
}

void process_probes_go_live(struct process_probes *probes, uint64_t time)
{
	vec_for_each(function, &probes->not_yet_live)
		if (probes->batch_of[*function] != NO_BATCH && !is_live(probes, *function))
			set_live_since(probes, *function, time);
	probes->not_yet_live.count = 0;
}

/* The new attachment is made before the old one goes, so the functions that stay miss nothing. */
static int replace_batch(struct process_probes *probes, uint32_t index)
{
	AUTO_VEC VEC(uint32_t) staying = { 0 };

	vec_for_each(function, &probes->batches.items[index].functions)
		if (probes->batch_of[*function] == index)
			TRY(vec_push(&staying, *function));
	/* A hot function tends to have hot neighbours, so keep the next replacement small. */
	for (size_t done = 0, size = probes->attacher->backend->smallest_batch;
	     done < staying.count; done += size)
		TRY(attach_what_is_accepted(probes, staying.items + done,
					    MIN(size, staying.count - done)));
	detach_batch(&probes->batches.items[index]);
	return 0;
}

void process_probes_put_off_exits(struct process_probes *probes)
{
	probes->entries_only = true;
}

static int add_exits(struct process_probes *probes, uint32_t index)
{
	CLEANUP(attach_request_deinit) struct attach_request request = new_request(probes);
	struct batch *batch = &probes->batches.items[index];

	vec_for_each(function, &batch->functions)
		TRY(add_probe_points(probes->plan, *function, ALL_BUT_THE_ENTRY, &request));
	batch->lacks_exits = false;

	int result = attacher_attach(probes->attacher, &request, &batch->attachment);

	return result == -ENOEXEC ? replace_batch(probes, index) : result;
}

int process_probes_add_some_exits(struct process_probes *probes, bool *were_missing)
{
	uint32_t index = 0;

	probes->entries_only = false;
	while (index < probes->batches.count && !probes->batches.items[index].lacks_exits)
		index++;
	*were_missing = index < probes->batches.count;
	return *were_missing ? add_exits(probes, index) : 0;
}

/* Takes out the functions that have left. Those that stay have no probes for a moment. */
static int trim_batch(struct process_probes *probes, uint32_t index)
{
	CLEANUP(attach_request_deinit) struct attach_request request = new_request(probes);
	struct batch *batch = &probes->batches.items[index];
	uint64_t began = clock_now();
	size_t staying = 0, were_live = 0;

	vec_for_each(function, &batch->functions) {
		if (probes->batch_of[*function] != index) {
			TRY(add_points(probes, *function, &request));
			continue;
		}
		batch->functions.items[staying++] = *function;
		if (is_live(probes, *function)) {
			were_live++;
			set_live_since(probes, *function, NOT_LIVE);
			TRY(vec_push(&probes->not_yet_live, *function));
		}
	}
	batch->functions.count = staying;
	batch->is_stale = false;
	if (!staying) {
		detach_batch(batch);
		return 0;
	}
	TRY(attachment_trim(&batch->attachment, &request));
	if (!were_live)
		return 0;
	process_probes_go_live(probes, clock_now());
	return intervals_add(probes->gaps, (struct interval){ began, clock_now() });
}

/*
 * The kernel compares each new tracefs probe with all that exist, so replacing a large batch among
 * many takes seconds. Then only the functions that have run move to a new batch, and the rest,
 * which are unlikely to be called just now, sit out a trim.
 */
static int move_active_functions(struct process_probes *probes)
{
	AUTO_VEC VEC(uint32_t) moving = { 0 };

	for (uint32_t i = 0; i < probes->batches.count; i++) {
		const struct batch *batch = &probes->batches.items[i];
		bool all_move =
			batch->functions.count * probes->plan->sites.count <= MAX_COMPARISONS;

		vec_for_each(function, &batch->functions)
			if (batch->is_stale && probes->batch_of[*function] == i &&
			    is_live(probes, *function) &&
			    (all_move || probes->attacher->programs->functions[*function].was_hit ||
			     probes->plan->functions.items[*function].is_kept))
				TRY(vec_push(&moving, *function));
	}
	return attach_what_is_accepted(probes, moving.items, moving.count);
}

static int renew_batch(struct process_probes *probes, uint32_t index)
{
	const struct hold *hold = probes->batches.items[index].attachment.holds.items;

	if (!hold || !hold->attacher->backend->is_slow_to_change)
		return replace_batch(probes, index);
	/* Twice: moving many takes long enough for others to begin their first call. */
	TRY(move_active_functions(probes));
	TRY(move_active_functions(probes));
	return trim_batch(probes, index);
}

int process_probes_remove(struct process_probes *probes, const uint32_t *functions, size_t count)
{
	AUTO_VEC VEC(uint32_t) stale = { 0 };

	/* Marked before any probe goes, or an entry could be seen and its exit missed. */
	for (size_t i = 0; i < count; i++) {
		uint32_t index = probes->batch_of[functions[i]];

		set_live_since(probes, functions[i], NOT_LIVE);
		probes->batch_of[functions[i]] = NO_BATCH;
		if (index != NO_BATCH && !probes->batches.items[index].is_stale) {
			probes->batches.items[index].is_stale = true;
			TRY(vec_push(&stale, index));
		}
	}
	vec_for_each(index, &stale)
		TRY(renew_batch(probes, *index));
	return 0;
}
