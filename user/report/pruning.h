/* Lets a recording forget the threads that have ended, but for those that its reports may name. */
#pragma once

#include "report/live.h"

/* The catalog's names must all have been written. */
void prune_ended_threads(struct trace_catalog *catalog, struct analysis *analysis,
			 struct live *live, struct thread_pruning *pruning);
