#include "report/analysis.h"

#include <string.h>

#include "base/error.h"
#include "trace/vocabulary.h"

/* Keeps memory flat. A report shows a few hundred calls at most. */
#define MOST_LONGEST 65536

static int compare_length(const void *left, const void *right)
{
	const struct call *a = left, *b = right;

	return COMPARE(b->duration, a->duration) ?: COMPARE(a->depth, b->depth) ?: COMPARE(a->serial, b->serial);
}

void analysis_keep_longest(struct analysis *analysis)
{
	vec_sort(&analysis->longest, compare_length);
	analysis->longest.count = MIN(analysis->longest.count, MOST_LONGEST);
}

/* Calls gather to twice the limit and are then cut back, which leaves a bar for later ones. */
static int offer_call(struct analysis *analysis, const struct call *call)
{
	if (analysis->longest.count == 2 * (size_t)MOST_LONGEST) {
		analysis_keep_longest(analysis);
		analysis->was_cut_back = true;
	}
	if (analysis->was_cut_back &&
	    compare_length(call, &analysis->longest.items[MOST_LONGEST - 1]) > 0)
		return 0;
	return vec_push(&analysis->longest, *call);
}

static int count_call(void *context, const struct call *call)
{
	struct analysis *analysis = context;

	if (analysis->catalog->methods.items[call->method].kind == METHOD_GAP)
		return call->depth ? offer_call(analysis, call) : 0;
	TRY(vec_cover(&analysis->functions, call->method));

	struct function_totals *totals = &analysis->functions.items[call->method];

	totals->method = call->method;
	totals->calls++;
	totals->inexact_calls += !!(call->flags & CALL_INEXACT);
	totals->total_ns += call->flags & CALL_RECURSIVE ? 0 : call->duration;
	totals->self_ns += call_self_ns(call);
	totals->cpu_ns += call->flags & CALL_RECURSIVE ? 0 : call->cpu;
	analysis->has_measured |= !(call->flags & CALL_INFERRED);
	totals->max_ns = MAX(totals->max_ns, call->duration);
	return offer_call(analysis, call);
}

void analysis_init(struct analysis *analysis, const struct trace_catalog *catalog)
{
	*analysis = (struct analysis){
		.catalog = catalog,
		.builder = { .catalog = catalog, .on_call = count_call, .context = analysis }
	};
}

void analysis_deinit(struct analysis *analysis)
{
	call_builder_deinit(&analysis->builder);
	vec_free(&analysis->functions);
	vec_free(&analysis->longest);
}

struct trace_sink analysis_sink(struct analysis *analysis)
{
	return call_builder_sink(&analysis->builder);
}

static int compare_totals(const void *left, const void *right)
{
	const struct function_totals *a = left, *b = right;

	return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(a->method, b->method);
}

int analysis_finish(struct analysis *analysis)
{
	size_t called = 0;

	TRY(call_builder_finish(&analysis->builder));
	analysis_keep_longest(analysis);
	vec_for_each(totals, &analysis->functions)
		if (totals->calls)
			analysis->functions.items[called++] = *totals;
	analysis->functions.count = called;
	vec_sort(&analysis->functions, compare_totals);
	return 0;
}

bool analysis_is_only_samples(const struct analysis *analysis)
{
	const char *mode = trace_catalog_text(analysis->catalog, KEY_MODE);

	return mode ? strcmp(mode, MODE_NAME_SAMPLE) == 0 : !analysis->has_measured;
}
