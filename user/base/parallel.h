/* Runs CPU-bound work on several threads. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct parallel;

/*
 * Runs `work` on several threads, the caller's among them, and returns the first error. Each takes
 * items with parallel_take() until there are none left.
 */
int parallel_run(size_t items, int (*work)(struct parallel *parallel, void *context),
		 void *context);
bool parallel_take(struct parallel *parallel, size_t *item);
