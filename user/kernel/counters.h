/* The perf counters that can be asked for by name. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "programs_settings.h"

struct counter_kind {
	const char *name;
	uint32_t type;
	uint64_t config;
};

struct counter_list {
	const struct counter_kind *kinds[MAX_COUNTERS];
	size_t count;
};

/* Adds those of "instructions,page-faults" that are not there yet. */
int counter_list_parse(const char *text, struct counter_list *list);
#define COUNTS_TEXT_SIZE (MAX_COUNTERS * 40)
/* "instructions=12 page-faults=3" */
void counter_list_format(const struct counter_list *list, const uint64_t *counts,
			 char text[COUNTS_TEXT_SIZE]);
/* Fails, naming it, if this machine lacks one. */
int counter_list_check(const struct counter_list *list);
/* For all that runs on a CPU. Returns a descriptor or a negative errno, and sets no message. */
int counter_open(const struct counter_kind *kind, int cpu);
