#include "session/loader.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/task_limit.h"
#include "process/process.h"

/* A close waits 100 ms or more, and a muted probe must not queue behind others. */
#define MAX_WORKERS 512
/* A smaller plan is made at once, and any mistake in the options is better found before loading. */
#define FUNCTIONS_WORTH_A_THREAD 4000

static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int load(void *context)
{
	struct loader *loader = context;
	const struct recording_options *options = &loader->options;
	bool has_probes = options_use_probes(options);
	struct process_stat stat;

	TRY(process_read_stat(loader->target, &stat));

	struct programs_config config = {
		.settings = options_settings(options, stat.threads),
		.uses_tracefs = has_probes && options->backend == &tracefs_backend,
		.has_no_probes = !has_probes,
		.function_count = loader->room.functions,
		.site_count = loader->room.sites,
	};

	TRY(programs_create(&config, &loader->programs));
	log_debug("%.4f loaded", (double)clock_now() / SECOND);
	return slots_create(loader->programs, loader->workers, stat.threads, options->max_bytes,
			    &loader->slots);
}

static void unload(struct loader *loader)
{
	slots_destroy(TAKE(loader->slots));
	programs_destroy(TAKE(loader->programs));
}

int loader_init(struct loader *loader, const struct recording_options *options, struct image *image)
{
	struct plan_size guess = plan_guess_size(image);

	*loader = (struct loader){ .options = *options, .target = image->pid, .image = image };
	loader->options.max_bytes = options_memory_cap(options);
	raise_descriptor_limit();
	/* Each has a helper, so with the holders this leaves half of the limit. */
	TRY(workers_create(MIN(MAX_WORKERS, spare_tasks() / 8 + 1), &loader->workers));
	if (!options_use_probes(options) || guess.functions < FUNCTIONS_WORTH_A_THREAD)
		return 0;
	loader->room = plan_room_for(guess);
	return task_start(&loader->task, load, loader);
}

int loader_finish(struct loader *loader, struct plan *plan)
{
	TRY(task_stop(&loader->task));
	if (!plan)
		return load(loader);

	struct plan_size needed =
		plan_room_for((struct plan_size){ plan->functions.count, plan->sites.count });

	if (needed.functions > loader->room.functions || needed.sites > loader->room.sites) {
		unload(loader);
		loader->room = needed;
		TRY(load(loader));
	}
	return plan_reserve(plan, loader->room);
}

void loader_deinit(struct loader *loader)
{
	task_stop(&loader->task);
	unload(loader);
	workers_destroy(TAKE(loader->workers));
}
