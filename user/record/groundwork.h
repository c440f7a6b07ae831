/* The loaded BPF programs and their memory, which can be got ready while the plan is being made. */
#pragma once

#include "base/task.h"
#include "kernel/slots.h"
#include "plan/plan.h"
#include "record/options.h"

struct groundwork {
	struct workers *workers;
	struct programs *programs;
	struct slots *slots;
	struct recording_options options;
	pid_t target;
	struct plan_size room;
	struct task task;
};

/* It starts at once if the image will take long to plan. */
int groundwork_init(struct groundwork *groundwork, const struct recording_options *options,
		    const struct image *image);
/* Fixes the plan's room too. `plan` is NULL if nothing is probed. */
int groundwork_finish(struct groundwork *groundwork, struct plan *plan);
void groundwork_deinit(struct groundwork *groundwork);
