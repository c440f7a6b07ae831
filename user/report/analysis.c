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

static bool wants_detail(struct analysis *analysis, uint32_t method)
{
	struct function_totals *totals =
		method == NO_METHOD ? NULL : &analysis->functions.items[method];

	if (totals && totals->detail == DETAIL_UNKNOWN)
		totals->detail = trace_method_matches(&analysis->catalog->methods.items[method],
						      analysis->detail)
					 ? DETAIL_WANTED
					 : DETAIL_UNWANTED;
	return totals && totals->detail == DETAIL_WANTED;
}

static int count_edge(struct analysis *analysis, const struct call *call)
{
	uint64_t key = (uint64_t)call->caller_method << 32 | call->method;
	uint32_t index = (uint32_t)analysis->edges.count;

	if (wants_detail(analysis, call->method) + wants_detail(analysis, call->caller_method) == 0)
		return 0;
	if (!idmap_find(&analysis->edge_of, key, &index)) {
		TRY(vec_push(&analysis->edges, (struct call_edge){ .caller = call->caller_method,
								   .callee = call->method }));
		TRY(idmap_add(&analysis->edge_of, key, index));
	}
	analysis->edges.items[index].calls++;
	analysis->edges.items[index].total_ns += call->flags & CALL_RECURSIVE ? 0 : call->duration;
	return 0;
}

static int count_call(void *context, const struct call *call)
{
	struct analysis *analysis = context;

	if (analysis->catalog->methods.items[call->method].kind == METHOD_GAP)
		return call->depth ? offer_call(analysis, call) : 0;
	TRY(vec_cover(&analysis->functions, MAX(call->method, call->caller_method + 1)));
	TRY(analysis->detail ? count_edge(analysis, call) : 0);

	struct function_totals *totals = &analysis->functions.items[call->method];

	totals->method = call->method;
	totals->calls++;
	totals->inexact_calls += !!(call->flags & CALL_INEXACT);
	totals->total_ns += call->flags & CALL_RECURSIVE ? 0 : call->duration;
	totals->self_ns += call_self_ns(call);
	totals->cpu_ns += call->flags & CALL_RECURSIVE ? 0 : call->cpu;
	analysis->has_measured |= !(call->flags & CALL_INFERRED);
	totals->max_ns = MAX(totals->max_ns, call->duration);
	TRY(durations_add(&totals->durations, call->duration, &analysis->durations_held));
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
	vec_for_each(totals, &analysis->functions)
		durations_deinit(&totals->durations);
	vec_free(&analysis->functions);
	vec_free(&analysis->edges);
	idmap_deinit(&analysis->edge_of);
	vec_free(&analysis->longest);
}

struct trace_sink analysis_sink(struct analysis *analysis)
{
	return call_builder_sink(&analysis->builder);
}

const char *sort_key_name(enum sort_key key)
{
	static const char *const names[SORT_KEYS] = { "total", "self", "calls", "median",
						      "p99",   "max",  "name" };

	return names[key];
}

static uint64_t sorted_value(const struct function_totals *totals, enum sort_key key)
{
	const uint64_t values[SORT_KEYS] = { totals->total_ns,	totals->self_ns, totals->calls,
					     totals->median_ns, totals->p99_ns,	 totals->max_ns };

	return values[key];
}

static int compare_totals(const void *left, const void *right, void *context)
{
	const struct analysis *analysis = context;
	const struct trace_method *methods = analysis->catalog->methods.items;
	const struct function_totals *a = left, *b = right;

	if (analysis->sort_key == SORT_NAME)
		return strcmp(methods[a->method].text.name, methods[b->method].text.name)
			       ?: COMPARE(a->method, b->method);
	return COMPARE(sorted_value(b, analysis->sort_key), sorted_value(a, analysis->sort_key))
		       ?: COMPARE(a->method, b->method);
}

static int compare_edges(const void *left, const void *right)
{
	const struct call_edge *a = left, *b = right;

	return COMPARE(b->total_ns, a->total_ns) ?: COMPARE(b->calls, a->calls) ?: COMPARE(a->caller, b->caller) ?: COMPARE(a->callee, b->callee);
}

int analysis_finish(struct analysis *analysis)
{
	size_t called = 0;

	TRY(call_builder_finish(&analysis->builder));
	analysis_keep_longest(analysis);
	vec_for_each(totals, &analysis->functions) {
		totals->median_ns =
			MIN(durations_quantile(&totals->durations, 0.5), totals->max_ns);
		totals->p99_ns = MIN(durations_quantile(&totals->durations, 0.99), totals->max_ns);
		if (totals->calls)
			analysis->functions.items[called++] = *totals;
	}
	analysis->functions.count = called;
	if (analysis->catalog->clock == CLOCK_IS_NONE && analysis->sort_key != SORT_NAME)
		analysis->sort_key = SORT_CALLS;
	if (called)
		qsort_r(analysis->functions.items, called, sizeof(struct function_totals),
			compare_totals, analysis);
	vec_sort(&analysis->edges, compare_edges);
	return 0;
}

bool analysis_is_only_samples(const struct analysis *analysis)
{
	const char *mode = trace_catalog_text(analysis->catalog, KEY_MODE);

	return mode ? strcmp(mode, MODE_NAME_SAMPLE) == 0 : !analysis->has_measured;
}
