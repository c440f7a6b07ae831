/* The loaded BPF programs and their memory, which can be got ready while the plan is being made. */
#pragma once

#include "base/task.h"
#include "kernel/slots.h"
#include "plan/plan.h"
#include "session/options.h"

struct loader {
	struct binary_cache *cache;
	struct workers *workers;
	struct programs *programs;
	struct slots *slots;
	struct recording_options options;
	pid_t target;
	struct image *image;
	struct plan_size room;
	struct task task;
};

/* A head start, before any file is read. loader_init() undoes it if there are probes after all. */
int loader_start_without_probes(struct loader *loader, const struct recording_options *options,
				pid_t target);
/* `loader` starts zeroed. It starts at once if the image will take long to plan. */
int loader_init(struct loader *loader, const struct recording_options *options,
		struct image *image);
/* Fixes the plan's room too. `plan` is NULL if nothing is probed. */
int loader_finish(struct loader *loader, struct plan *plan);
void loader_deinit(struct loader *loader);
