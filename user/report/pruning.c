#include "report/pruning.h"

/* The report lists the counts of the first threads. */
#define FIRST_THREADS_KEPT 256

void prune_ended_threads(struct trace_catalog *catalog, struct analysis *analysis,
			 struct live *live, struct thread_pruning *pruning)
{
	for (size_t i = 0; i < MIN(catalog->threads.count, FIRST_THREADS_KEPT); i++)
		pruning->is_kept[i] = true;
	vec_for_each(call, &analysis->longest)
		pruning->is_kept[call->thread] = true;
	vec_for_each(call, &live->ended)
		pruning->is_kept[call->thread] = true;
	call_builder_keep_threads(&analysis->builder, pruning);
	call_builder_keep_threads(&live->builder, pruning);

	trace_catalog_prune(catalog, pruning);

	call_builder_prune(&analysis->builder, pruning);
	call_builder_prune(&live->builder, pruning);
	vec_for_each(call, &analysis->longest)
		call->thread = pruning->new_index[call->thread];
	vec_for_each(call, &live->ended)
		call->thread = pruning->new_index[call->thread];
}
