/*
 * Spot-checks hot functions, on a thread of its own. A check places a function's probes and removes
 * them at the first exit, so a call that outlasts the time between two checks is proved to be one
 * call. On a suspect stack, it checks the outermost function that returns often.
 */
#pragma once

#include "kernel/programs.h"
#include "plan/plan.h"
#include "process/suspects.h"
#include "trace/warnings.h"

struct checker;

struct checker_config {
	struct programs *programs;
	struct image *image;	    /* the target's */
	struct plan *standing_plan; /* NULL if there are no standing probes */
	const struct selection *selection;
	struct warnings *warnings;
	double budget;
};

int checker_create(const struct checker_config *config, struct checker **checker);
void checker_destroy(struct checker *checker);
DEFINE_CLEANUP(checker)

struct suspect_sink checker_sink(struct checker *checker);
int checker_start(struct checker *checker);
/* Takes its probes out. It can be started again. */
int checker_stop(struct checker *checker);
/* How many checks there have been. Safe from any thread. */
uint64_t checker_count(const struct checker *checker);
