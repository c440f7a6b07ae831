/* The programs that watch threads without probes: the sampler, the scheduler's hooks and the
 * counters. */
#pragma once

#include "kernel/counters.h"
#include "kernel/programs.h"

struct watchers;

/* Attaches those that the programs were loaded with. `on_sample` is called from
 * watchers_read_samples(). */
int watchers_create(struct programs *programs, const struct counter_list *counters,
		    int (*on_sample)(void *context, const struct stack_sample *sample),
		    void *context, struct watchers **watchers);
void watchers_destroy(struct watchers *watchers);
DEFINE_CLEANUP(watchers)

/* Starts the timer that samples running threads. */
int watchers_start_ticks(struct watchers *watchers);
/* Has the stalls of the admitted processes' threads measured, from before the start. */
int watchers_find_threads(struct watchers *watchers);
/* Watches the threads that the admitted processes have now. Later ones are watched from birth. */
int watchers_start(struct watchers *watchers);
int watchers_read_samples(struct watchers *watchers);
/* Call it often, and the second gives an estimate of the target's ticks that the kernel dropped. */
void watchers_count_throttled(struct watchers *watchers);
uint64_t watchers_throttled_ticks(const struct watchers *watchers);
/* Brings the counts of running threads up to date. */
void watchers_settle_counters(struct watchers *watchers);
/* What threads without a slot have counted. */
uint64_t watchers_unplaced_count(const struct watchers *watchers, size_t counter);
