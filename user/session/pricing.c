#include "session/pricing.h"

#include "base/error.h"
#include "base/procfs.h"
#include "process/process.h"
#include "runtime/runtimes.h"

/* Leaving out runtimes and nameless functions cannot make up for such a factor. */
#define HOPELESS 3
#define LAUNCHER_FUNCTIONS 50
#define LARGE_PROGRAM_KIB 4096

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

bool pricing_seems_too_high(const struct recording_options *options, pid_t target)
{
	const struct selection *selection = options->selection;
	unsigned long long code_kib = 0;

	procfs_number(PROC_PATH(target, "status"), "VmExe:", 10, &code_kib);
	return code_kib > LARGE_PROGRAM_KIB && !selection->functions.list.count &&
	       !selection->modules.list.count && !selection->with_arguments.list.count;
}

/* Choosing takes time. Only -m can choose more than the guess, and only -f or -x far less. */
static bool guess_decides(const struct selection *selection, uint64_t price)
{
	bool is_narrowed = selection->functions.list.count || selection->excluded.list.count ||
			   selection->takes_only_named;

	return !selection->modules.list.count &&
	       (price <= MAX_ATTACH_PRICE || (!is_narrowed && price > HOPELESS * MAX_ATTACH_PRICE));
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
	if (guess_decides(options->selection, attach_price(size)))
		return 0;
	TRY(plan_count_chosen(NULL, options->selection, image, &size->functions_to_plan));
	size->sites = USUAL_SITES_IN_FUNCTION * size->functions_to_plan;
	return 0;
}

/* A server that only embeds one, as nginx may, has code of its own that is worth probing. */
const struct module *pricing_find_interpreter(const struct recording_options *options,
					      const struct image *image)
{
	const struct selection *selection = options->selection;
	const struct module *executable = image->modules.items[0];

	if (selection->functions.list.count || selection->modules.list.count ||
	    selection->kept.list.count || selection->with_arguments.list.count ||
	    selection->spans.count || selection->counts_allocations ||
	    !options_settings(options, 1).explains)
		return NULL;
	vec_for_each(module, &image->modules)
		if (runtime_is_interpreter(*module) &&
		    (*module == executable ||
		     executable->eh_frame.ranges.count <= LAUNCHER_FUNCTIONS))
			return *module;
	return NULL;
}
