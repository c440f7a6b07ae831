#include "session/pricing.h"

#include "base/error.h"
#include "process/process.h"

bool pricing_applies(const struct recording_options *options)
{
	return options->mode == MODE_LONG_RUNNING && options->budget > 0 &&
	       options->probing == PROBE_AUTO;
}

static int count_own_mappers(pid_t target, size_t *count)
{
	AUTO_VEC struct pids found = { 0 };

	*count = 1;
	TRY(process_list_children(target, &found));
	for (size_t i = 0; i < found.list.count; i++) {
		*count += process_runs_same_program(found.list.items[i], target);
		TRY(process_list_children(found.list.items[i], &found));
	}
	return 0;
}

int pricing_size_up_start(const struct recording_options *options, const struct image *image,
			  struct attach_size *size)
{
	*size = (struct attach_size){ .processes = 1,
				      .mappers = process_count_same_program(image->pid),
				      .uses_tracefs = options->backend == &tracefs_backend };
	if (!options->no_children)
		TRY(count_own_mappers(image->pid, &size->processes));
	vec_for_each(pid, &options->more_targets.list)
		size->processes += process_runs_same_program(*pid, image->pid);
	size->functions_to_plan = plan_guess_size(image).functions;
	size->sites = USUAL_SITES_IN_FUNCTION * size->functions_to_plan;
	/* Choosing takes time, and only -m can choose more than the guess. */
	if (attach_price(size) <= MAX_ATTACH_PRICE && !options->selection->modules.list.count)
		return 0;
	TRY(plan_count_chosen(NULL, options->selection, image, &size->functions_to_plan));
	size->sites = USUAL_SITES_IN_FUNCTION * size->functions_to_plan;
	return 0;
}
