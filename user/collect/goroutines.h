/*
 * The goroutines that are worth following: those that have a request in hand, are in a measured
 * call, or were sampled lately. What BPF sends from a thread goes to the goroutine that it ran.
 */
#pragma once

#include "base/intervals.h"
#include "collect/goroutine.h"

struct goroutines;

struct goroutines_config {
	struct goroutine_context context; /* without its `sample` */
	struct runtime_table *runtimes;
	struct batch_sink batches;
	struct warnings *warnings;
};

int goroutines_create(const struct goroutines_config *config, struct goroutines **goroutines);
void goroutines_destroy(struct goroutines *goroutines);

/* `thread` is the slot of the thread that it came from. */
int goroutines_add_sample(struct goroutines *goroutines, const struct thread_slot *thread,
			  const struct stack_sample *sample);
int goroutines_add_work(struct goroutines *goroutines, const struct thread_slot *thread,
			const struct served_work *work);
/* For the slot of a goroutine that is in a measured call. */
int goroutines_follow_slot(struct goroutines *goroutines, const struct thread_slot *slot);
/* Hands over its waits that have ended, and lowers `*work_since` to what it is still working on. */
int goroutines_settle_slot(struct goroutines *goroutines, const struct thread_slot *slot,
			   uint64_t *work_since);

/* FOREVER while no Go program is known. */
uint64_t goroutines_poll_due(const struct goroutines *goroutines);
/* Call it after reading the samples. The thread's CPU time since `began` is its cost. */
int goroutines_poll(struct goroutines *goroutines, uint64_t began);
/* Gives the batches of those that have no slot. */
int goroutines_drain(struct goroutines *goroutines);
int goroutines_copy(const struct goroutines *goroutines, uint64_t end, struct batch_sink sink);
/* The recording is ending: hands over the waits and the requests that are not over. */
int goroutines_end(struct goroutines *goroutines);
/* Hands over, as stalls, the unanswered requests that began in this time. */
int goroutines_find_stalls(struct goroutines *goroutines, struct interval began);
