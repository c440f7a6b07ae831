/* Threads for calls that sleep in the kernel and would hold up their caller. */
#pragma once

#include "base/cleanup.h"

struct workers;

int workers_create(unsigned max_threads, struct workers **workers);
/* Finishes all jobs first. */
void workers_destroy(struct workers *workers);
DEFINE_CLEANUP(workers)

/* The job always runs: on the caller's thread if no other can be had. */
void workers_run(struct workers *workers, void (*job)(void *), void *argument);
void workers_wait(struct workers *workers);
