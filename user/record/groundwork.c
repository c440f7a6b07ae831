#include "record/groundwork.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/task_limit.h"
#include "symbols/process.h"

/* A close waits 100 ms or more, and a muted probe must not queue behind others. */
#define MOST_WORKERS 512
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
	struct groundwork *groundwork = context;
	const struct recording_options *options = &groundwork->options;
	bool has_probes = options_use_probes(options);
	struct process_stat stat;

	TRY(process_read_stat(groundwork->target, &stat));

	struct programs_config config = {
		.settings = options_settings(options, stat.threads),
		.uses_tracefs = has_probes && options->backend == &tracefs_backend,
		.has_no_probes = !has_probes,
		.function_count = groundwork->room.functions,
		.site_count = groundwork->room.sites,
	};

	TRY(programs_create(&config, &groundwork->programs));
	log_debug("%.4f loaded", (double)clock_now() / SECOND);
	return slots_create(groundwork->programs, groundwork->workers, stat.threads,
			    options->most_bytes, &groundwork->slots);
}

static void unload(struct groundwork *groundwork)
{
	slots_destroy(TAKE(groundwork->slots));
	programs_destroy(TAKE(groundwork->programs));
}

int groundwork_init(struct groundwork *groundwork, const struct recording_options *options,
		    const struct image *image)
{
	struct plan_size guess = plan_guess_size(image);

	*groundwork = (struct groundwork){ .options = *options, .target = image->pid };
	groundwork->options.most_bytes = options_memory_cap(options);
	raise_descriptor_limit();
	/* Each has a helper, so with the custodians this leaves half of the limit. */
	TRY(workers_create(MIN(MOST_WORKERS, spare_tasks() / 8 + 1), &groundwork->workers));
	if (!options_use_probes(options) || guess.functions < FUNCTIONS_WORTH_A_THREAD)
		return 0;
	groundwork->room = plan_room_for(guess);
	return task_start(&groundwork->task, load, groundwork);
}

int groundwork_finish(struct groundwork *groundwork, struct plan *plan)
{
	TRY(task_stop(&groundwork->task));
	if (!plan)
		return load(groundwork);

	struct plan_size needed =
		plan_room_for((struct plan_size){ plan->functions.count, plan->sites.count });

	if (needed.functions > groundwork->room.functions ||
	    needed.sites > groundwork->room.sites) {
		unload(groundwork);
		groundwork->room = needed;
		TRY(load(groundwork));
	}
	return plan_reserve(plan, groundwork->room);
}

void groundwork_deinit(struct groundwork *groundwork)
{
	task_stop(&groundwork->task);
	unload(groundwork);
	workers_destroy(TAKE(groundwork->workers));
}
