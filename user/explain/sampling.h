/* Unwinds and names the stacks that BPF sends, and keeps a merger for each slot that has any. */
#pragma once

#include "explain/merger.h"
#include "kernel/hooks.h"
#include "kernel/slots.h"

struct sampling;

struct sampling_config {
	struct programs *programs;
	struct slots *slots;
	struct labels *labels;
	const struct selection *selection; /* of the frames that plain sampling shows */
	pid_t target;
};

struct sampling_totals {
	uint64_t stacks, cut_short;
	uint64_t lost;
};

int sampling_create(const struct sampling_config *config, struct sampling **sampling);
void sampling_destroy(struct sampling *sampling);
DEFINE_CLEANUP(sampling)

/* `target_was_running` says that its threads are in calls that began before `start`. */
void sampling_start(struct sampling *sampling, uint64_t start, bool target_was_running);
/* For hooks_create(). */
int sampling_take(void *sampling, const struct stack_sample *sample);

/* Reads the stack of a waiting thread while it is there. `in_full` also asks who holds the mutex
 * that it wants. */
int sampling_look_at_wait(struct sampling *sampling, const struct thread_slot *slot, bool in_full);
/* It lasts until the next call of any of these. */
int sampling_merger(struct sampling *sampling, const struct thread_slot *slot,
		    struct merger **merger);
/* Adds to a copy of the slot's merger the wait that its thread is in, if any. */
int sampling_add_wait(struct sampling *sampling, const struct thread_slot *slot, uint64_t now,
		      struct merger *copy);
void sampling_forget(struct sampling *sampling, const struct thread_slot *slot);

struct sampling_totals sampling_totals(const struct sampling *sampling);
