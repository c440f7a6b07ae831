#include "kernel/probes.h"

#include "base/error.h"

#define NO_BATCH UINT32_MAX

struct batch {
	VEC(uint32_t) functions; /* empty if the batch is free for reuse */
	struct attachment attachment;
	bool is_stale; /* some of its functions have been removed */
};

struct probes {
	struct programs *programs;
	struct workers *workers;
	struct plan *plan;
	VEC(struct batch) batches;
	VEC(uint32_t) not_yet_live;
	uint32_t last_serial;
	uint32_t batch_of[];
};

static void set_live_since(struct probes *probes, uint32_t function, uint64_t time)
{
	__atomic_store_n(&probes->programs->functions[function].live_since, time, __ATOMIC_SEQ_CST);
}

int probes_create(struct programs *programs, struct workers *workers, struct plan *plan,
		  struct probes **out)
{
	struct probes *probes =
		calloc(1, sizeof(*probes) + plan->functions.count * sizeof(uint32_t));

	if (!probes)
		return fail_memory();
	probes->programs = programs;
	probes->workers = workers;
	probes->plan = plan;
	for (size_t i = 0; i < plan->sites.count; i++)
		programs->sites[i] = plan->sites.items[i].probe;
	for (size_t i = 0; i < plan->functions.count; i++) {
		programs->functions[i] = (struct function_state){
			.live_since = NOT_LIVE,
			.size = (uint32_t)plan->functions.items[i].range.size
		};
		probes->batch_of[i] = NO_BATCH;
	}
	*out = probes;
	return 0;
}

static void detach_batch(struct probes *probes, struct batch *batch)
{
	attachment_detach(&batch->attachment, probes->workers);
	vec_free(&batch->functions);
	batch->is_stale = false;
}

void probes_detach_all(struct probes *probes)
{
	vec_for_each(batch, &probes->batches)
		detach_batch(probes, batch);
	workers_wait(probes->workers);
}

void probes_destroy(struct probes *probes)
{
	if (!probes)
		return;
	probes_detach_all(probes);
	vec_free(&probes->batches);
	vec_free(&probes->not_yet_live);
	free(probes);
}

static int add_points(const struct plan *plan, uint32_t index, struct attach_request *request)
{
	const struct planned_function *function = &plan->functions.items[index];
	const struct elf_file *file = &function->module->file;

	for (uint32_t i = function->first_site; i < function->first_site + function->site_count;
	     i++) {
		const struct planned_site *site = &plan->sites.items[i];

		TRY(vec_push(&request->points,
			     (struct probe_point){
				     .file_fd = file->fd,
				     .file_offset = elf_file_offset(file, site->address),
				     .site = i,
				     .is_return = site->probe.kind == SITE_RETURN_PROBE }));
	}
	return 0;
}

static int fill_batch(struct probes *probes, const uint32_t *functions, size_t count,
		      struct batch *batch)
{
	CLEANUP(attach_request_deinit)
	struct attach_request request = { .pid = probes->plan->image->pid,
					  .serial = ++probes->last_serial };

	for (size_t i = 0; i < count; i++) {
		TRY(vec_push(&batch->functions, functions[i]));
		TRY(add_points(probes->plan, functions[i], &request));
	}
	return attach_links(probes->programs, &request, &batch->attachment);
}

static int attach_batch(struct probes *probes, const uint32_t *functions, size_t count)
{
	uint32_t index = 0;

	while (index < probes->batches.count && probes->batches.items[index].functions.count)
		index++;
	TRY(vec_cover(&probes->batches, index));

	int result = fill_batch(probes, functions, count, &probes->batches.items[index]);

	if (result < 0)
		detach_batch(probes, &probes->batches.items[index]);
	for (size_t i = 0; result == 0 && i < count; i++)
		probes->batch_of[functions[i]] = index;
	return result;
}

/* A refusal does not say which instruction it was, so halve the batch until one function is left.
 */
static int attach_what_is_accepted(struct probes *probes, const uint32_t *functions, size_t count)
{
	int result = count ? attach_batch(probes, functions, count) : 0;

	if (result != -ENOEXEC)
		return result;
	if (count == 1) {
		set_live_since(probes, functions[0], NOT_LIVE);
		probes->batch_of[functions[0]] = NO_BATCH;
		plan_skip_function(probes->plan, functions[0], SKIP_KERNEL_REFUSED);
		return 0;
	}
	TRY(attach_what_is_accepted(probes, functions, count / 2));
	return attach_what_is_accepted(probes, functions + count / 2, count - count / 2);
}

int probes_attach(struct probes *probes, const uint32_t *functions, size_t count)
{
	for (size_t i = 0; i < count; i++)
		TRY(vec_push(&probes->not_yet_live, functions[i]));
	return attach_what_is_accepted(probes, functions, count);
}

void probes_go_live(struct probes *probes, uint64_t time)
{
	vec_for_each(function, &probes->not_yet_live)
		if (probes->batch_of[*function] != NO_BATCH)
			set_live_since(probes, *function, time);
	probes->not_yet_live.count = 0;
}

/* The new attachment is made before the old one goes, so the functions that stay miss nothing. */
static int replace_batch(struct probes *probes, uint32_t index)
{
	AUTO_VEC VEC(uint32_t) staying = { 0 };

	vec_for_each(function, &probes->batches.items[index].functions)
		if (probes->batch_of[*function] == index)
			TRY(vec_push(&staying, *function));
	TRY(attach_what_is_accepted(probes, staying.items, staying.count));
	detach_batch(probes, &probes->batches.items[index]);
	return 0;
}

int probes_remove(struct probes *probes, const uint32_t *functions, size_t count)
{
	/* Marked before any probe goes, or an entry could be seen and its exit missed. */
	for (size_t i = 0; i < count; i++) {
		uint32_t *batch = &probes->batch_of[functions[i]];

		set_live_since(probes, functions[i], NOT_LIVE);
		if (*batch != NO_BATCH)
			probes->batches.items[*batch].is_stale = true;
		*batch = NO_BATCH;
	}
	for (uint32_t i = 0; count && i < probes->batches.count; i++)
		if (probes->batches.items[i].is_stale)
			TRY(replace_batch(probes, i));
	return 0;
}
