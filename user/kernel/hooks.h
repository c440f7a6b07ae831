/* The programs that watch threads without probes: the sampler, the scheduler's hooks and the
 * counters. */
#pragma once

#include "kernel/counters.h"
#include "kernel/programs.h"

struct hooks;

/* Attaches those that the programs were loaded with. */
int hooks_create(struct programs *programs, const struct counter_list *counters,
		 struct hooks **hooks);
void hooks_destroy(struct hooks *hooks);
DEFINE_CLEANUP(hooks)

/* Starts the timer that samples running threads. */
int hooks_start_ticks(struct hooks *hooks);
/*
 * Has the stalls of the admitted processes' threads measured, from before the start. After the
 * start, it has the waits that they are in described.
 */
int hooks_find_threads(struct hooks *hooks);
/* Watches the threads that the admitted processes have now. Later ones are watched from birth. */
int hooks_start(struct hooks *hooks);

struct sample_reader {
	void *context;
	int (*on_sample)(void *context, const struct stack_sample *sample);
	int (*on_work)(void *context, const struct served_work *work);
	int (*on_arguments)(void *context, const struct call_arguments *call);
};

int hooks_read_samples(struct hooks *hooks, const struct sample_reader *reader);
/* Call it often, and the second gives an estimate of the target's ticks that the kernel dropped. */
void hooks_count_throttled(struct hooks *hooks);
uint64_t hooks_throttled_ticks(const struct hooks *hooks);
/* Brings the counts of running threads up to date. */
void hooks_settle_counters(struct hooks *hooks);
/* What threads without a slot have counted. */
uint64_t hooks_unplaced_count(const struct hooks *hooks, size_t counter);
