/* Counts of incidents, in Prometheus's text format. */
#pragma once

#include <stdio.h>

#include "report/notice.h"

#define METRIC_LABEL_SIZE 128
#define DURATION_BOUNDS 10

struct series {
	char target[METRIC_LABEL_SIZE], function[METRIC_LABEL_SIZE];
	enum cause cause;
	uint64_t count;
	uint64_t ended, total_ns, at_most[DURATION_BOUNDS];
};

struct metrics {
	VEC(struct series) series;
	uint64_t over_cap; /* occurrences that were counted under "other" */
};

void metrics_deinit(struct metrics *metrics);
/* A stall is counted when it is first seen, and its duration when it has ended. */
int metrics_add(struct metrics *metrics, const struct notice *notice, bool is_counted);
void metrics_write(const struct metrics *metrics, FILE *out);

/* `type` is "counter" or "gauge". The second has no labels. */
void metric_begin(FILE *out, const char *name, const char *type, const char *help);
void metric_write(FILE *out, const char *name, const char *type, const char *help, double value);
/* Those of tracer's own process, under their usual names. */
void process_metrics_write(FILE *out);
