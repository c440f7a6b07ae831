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

/* Of the targets and their descendants, each of which needs a slot at the start. */
static int count_threads(const struct loader *loader, size_t *threads)
{
	AUTO_VEC struct pids found = { 0 };
	struct process_stat stat;

	stat.threads = 1;
	if (loader->target)
		TRY(process_read_stat(loader->target, &stat));
	*threads = stat.threads;
	vec_for_each(pid, &loader->options.more_targets.list)
		TRY(vec_push(&found.list, *pid));
	if (loader->target && !loader->options.no_children)
		TRY(process_list_children(loader->target, &found));
	for (size_t i = 0; i < found.list.count; i++) {
		*threads += process_read_stat(found.list.items[i], &stat) == 0 ? stat.threads : 0;
		if (!loader->options.no_children)
			TRY(process_list_children(found.list.items[i], &found));
	}
	return 0;
}

static int load(void *context)
{
	struct loader *loader = context;
	const struct recording_options *options = &loader->options;
	bool has_probes = options_use_probes(options);
	size_t threads;

	TRY(count_threads(loader, &threads));

	struct programs_config config = {
		.settings = options_settings(options, threads),
		.uses_tracefs = has_probes && options->backend == &tracefs_backend,
		.has_no_probes = !has_probes,
		.function_count = loader->room.functions,
		.site_count = loader->room.sites,
	};

	TRY(programs_create(&config, &loader->programs));
	log_debug("%.4f loaded", (double)clock_now() / SECOND);
	return slots_create(loader->programs, loader->workers, threads, options->max_bytes,
			    &loader->slots);
}

static void unload(struct loader *loader)
{
	slots_destroy(TAKE(loader->slots));
	programs_destroy(TAKE(loader->programs));
}

static int init(struct loader *loader, const struct recording_options *options, pid_t target)
{
	*loader = (struct loader){ .options = *options, .target = target };
	loader->options.max_bytes = options_memory_cap(options);
	raise_descriptor_limit();
	/* Each has a helper, so with the descriptor holders this leaves half of the limit. */
	return workers_create(MIN(MAX_WORKERS, spare_tasks() / 8 + 1), &loader->workers);
}

int loader_start_without_probes(struct loader *loader, const struct recording_options *options,
				pid_t target)
{
	TRY(init(loader, options, target));
	options_forgo_probes(&loader->options);
	return task_start(&loader->task, load, loader);
}

int loader_init(struct loader *loader, const struct recording_options *options, struct image *image)
{
	struct plan_size guess = plan_guess_size(image);

	if (!loader->workers || options_use_probes(options)) {
		loader_deinit(loader);
		TRY(init(loader, options, image->pid));
	}
	loader->image = image;
	loader->cache = image->cache;
	if (!options_use_probes(options) || guess.functions < FUNCTIONS_WORTH_A_THREAD)
		return 0;
	loader->room = plan_room_for(guess);
	return task_start(&loader->task, load, loader);
}

int loader_finish(struct loader *loader, struct plan *plan)
{
	TRY(task_stop(&loader->task));
	if (!plan)
		return loader->programs ? 0 : load(loader);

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
