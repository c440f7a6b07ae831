/*
 * The sampler's timers, one on each CPU. A timer for each thread would be set and cancelled at
 * every switch, which costs more. A thread of ours stops the timers of CPUs that no traced thread
 * is using.
 */
#pragma once

#include "kernel/programs.h"

struct timers;

/* Starts them. */
int timers_create(struct programs *programs, struct timers **timers);
void timers_destroy(struct timers *timers);
DEFINE_CLEANUP(timers)

/* Once BPF knows the traced threads: from now on, idle timers stop. */
int timers_follow_use(struct timers *timers);

/* Call it often, and the second gives an estimate of the target's ticks that the kernel dropped. */
void timers_count_throttled(struct timers *timers);
uint64_t timers_throttled_ticks(const struct timers *timers);
