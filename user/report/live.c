#include "report/live.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "report/tree_text.h"

#define MAX_KEPT 8192
#define MAX_AT_ONCE 100

static bool is_slow(const struct live *live, const struct call *call)
{
	return call->duration >= live->threshold_ns &&
	       trace_method_role(&live->builder.catalog->methods.items[call->method]) ==
		       (live->only_samples ? ROLE_SAMPLED : ROLE_MEASURED);
}

static int keep_call(void *context, const struct call *call)
{
	struct live *live = context;

	if (call->flags & CALL_HOLDS_IDLE)
		return 0;
	if (live->ended.count == 2 * (size_t)MAX_KEPT) {
		for (size_t i = live->reported; i < MAX_KEPT; i++)
			live->not_shown += is_slow(live, &live->ended.items[i]);
		memmove(live->ended.items, live->ended.items + MAX_KEPT, MAX_KEPT * sizeof(*call));
		live->ended.count = MAX_KEPT;
		live->reported -= MIN(live->reported, MAX_KEPT);
	}
	return call->duration >= live->threshold_ns ||
			       (call->flags & CALL_INFERRED && !live->only_samples)
		       ? vec_push(&live->ended, *call)
		       : 0;
}

void live_init(struct live *live, const struct trace_catalog *catalog, uint64_t threshold_ns,
	       bool only_samples)
{
	*live = (struct live){
		.builder = { .catalog = catalog, .on_call = keep_call, .context = live },
		.threshold_ns = threshold_ns,
		.only_samples = only_samples
	};
}

void live_deinit(struct live *live)
{
	call_builder_deinit(&live->builder);
	vec_free(&live->ended);
}

struct trace_sink live_sink(struct live *live)
{
	return call_builder_sink(&live->builder);
}

static int gather_calls(const struct live *live, struct analysis *analysis)
{
	vec_for_each(call, &live->ended)
		TRY(vec_push(&analysis->longest, *call));
	vec_for_each(thread, &live->builder.threads) {
		vec_for_each(call, &thread->open) {
			struct call so_far = *call;

			so_far.duration = thread->latest - call->start;
			so_far.cpu = thread->latest_cpu - call->cpu;
			so_far.flags |= CALL_STILL_RUNNING;
			TRY(vec_push(&analysis->longest, so_far));
		}
	}
	analysis_keep_longest(analysis);
	return 0;
}

static int compare_ends(const void *left, const void *right)
{
	const struct call *a = ((const struct call_tree *)left)->subject,
			  *b = ((const struct call_tree *)right)->subject;

	return COMPARE(a->start + a->duration, b->start + b->duration);
}

int live_print(struct live *live, FILE *out)
{
	CLEANUP(analysis_deinit)
	struct analysis analysis = { .catalog = live->builder.catalog,
				     .has_measured = !live->only_samples };
	CLEANUP(call_trees_deinit) struct call_trees trees = { 0 };
	CLEANUP(line_writer_deinit) struct line_writer writer = { 0 };
	size_t fresh = 0;

	for (size_t i = live->reported; i < live->ended.count; i++)
		fresh += is_slow(live, &live->ended.items[i]);
	if (!fresh)
		return 0;
	TRY(line_writer_init(&writer, out));
	TRY(gather_calls(live, &analysis));
	TRY(call_trees_init(&trees, &analysis, (struct tree_limits){ MAX_AT_ONCE, true }));
	vec_sort(&trees.finished.list, compare_ends);
	vec_for_each(tree, &trees.finished.list)
		tree_print(&writer, &analysis, tree);
	live->not_shown += trees.finished.list.count == MAX_AT_ONCE ? fresh - MAX_AT_ONCE : 0;
	if (live->not_shown)
		line_print(&writer,
			   "... and up to %" PRIu64
			   " more slow calls; raise --threshold to see each",
			   live->not_shown);
	live->not_shown = 0;
	while (live->reported < live->ended.count)
		live->ended.items[live->reported++].flags |= CALL_REPORTED;
	return line_writer_finish(&writer);
}
