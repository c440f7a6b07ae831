#include "analysis/analysis.h"

#include <string.h>

#include "base/error.h"
#include "trace/vocabulary.h"

/* Bounds the memory used. A report shows a few hundred calls at most. */
#define MAX_LONGEST 65536

static inline int compare_length(const void *left, const void *right)
{
	const struct call *a = left, *b = right;

	if (a->duration != b->duration)
		return COMPARE(b->duration, a->duration);
	return COMPARE(a->depth, b->depth) ?: COMPARE(a->serial, b->serial);
}

static void swap_calls(struct call *a, struct call *b)
{
	struct call first = *a;

	*a = *b;
	*b = first;
}

/* Quickselect: puts the call of this rank in its place, with the longer ones before it. */
static void select_rank(struct call *calls, ssize_t count, ssize_t rank)
{
	uint64_t scatter = (uint64_t)count;

	for (ssize_t low = 0, high = count - 1; low < high;) {
		/* Pivots are scattered, so that no usual order of calls is a slow one. */
		scatter = scatter * 6364136223846793005 + 1;

		struct call pivot = calls[low + (ssize_t)(scatter >> 33) % (high - low + 1)];
		ssize_t left = low, right = high;

		while (left <= right) {
			while (compare_length(&calls[left], &pivot) < 0)
				left++;
			while (compare_length(&calls[right], &pivot) > 0)
				right--;
			if (left <= right)
				swap_calls(&calls[left++], &calls[right--]);
		}
		low = right < rank ? left : low;
		high = rank < left ? right : high;
	}
}

__attribute__((cold, noinline)) static void cut_back(struct analysis *analysis)
{
	select_rank(analysis->longest.items, (ssize_t)analysis->longest.count, MAX_LONGEST - 1);
	analysis->longest.count = MAX_LONGEST;
	analysis->was_cut_back = true;
}

void analysis_keep_longest(struct analysis *analysis)
{
	if (analysis->longest.count > MAX_LONGEST)
		cut_back(analysis);
	vec_sort(&analysis->longest, compare_length);
}

/* The list grows to twice the limit and is then cut back. After that, a call that is shorter than
 * the last one kept can be dropped at once. */
static inline int offer_call(struct analysis *analysis, const struct call *call)
{
	if (analysis->longest.count == 2 * (size_t)MAX_LONGEST)
		cut_back(analysis);
	if (analysis->was_cut_back &&
	    compare_length(call, &analysis->longest.items[MAX_LONGEST - 1]) > 0)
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

__attribute__((noinline)) static int count_edge(struct analysis *analysis, const struct call *call)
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

	struct call_edge *edge = &analysis->edges.items[index];

	edge->calls++;
	edge->recursive_calls += !!(call->flags & CALL_RECURSIVE);
	edge->total_ns += call->flags & CALL_RECURSIVE ? 0 : call->duration;
	edge->is_inexact |= !!(call->flags & CALL_INEXACT);
	return 0;
}

static int add_duration(struct analysis *analysis, struct waiting_duration waiting)
{
	return durations_add(&analysis->functions.items[waiting.method].durations, waiting.ns,
			     &analysis->durations_held);
}

static int queue_duration(struct analysis *analysis, const struct call *call)
{
	struct waiting_duration
		*place = &analysis->waiting[analysis->durations_seen % WAITING_DURATIONS],
		oldest = *place;

	*place = (struct waiting_duration){ call->method, call->duration };
	durations_expect(&analysis->functions.items[call->method].durations, call->duration);
	return analysis->durations_seen++ < WAITING_DURATIONS ? 0 : add_duration(analysis, oldest);
}

static int count_call(void *context, const struct call *call)
{
	struct analysis *analysis = context;

	if (trace_method_role(&analysis->catalog->methods.items[call->method]) == ROLE_GAP)
		return call->depth ? offer_call(analysis, call) : 0;
	TRY(vec_cover(&analysis->functions, MAX(call->method, call->caller_method + 1)));
	if (analysis->detail)
		TRY(count_edge(analysis, call));

	struct function_totals *totals = &analysis->functions.items[call->method];

	totals->method = call->method;
	totals->calls++;
	if (call->flags & CALL_INEXACT)
		totals->shortest_inexact_ns =
			totals->inexact_calls++ ? MIN(totals->shortest_inexact_ns, call->duration)
						: call->duration;
	totals->total_ns += call->flags & CALL_RECURSIVE ? 0 : call->duration;
	totals->self_ns += call_self_ns(call);
	totals->cpu_ns += call->flags & CALL_RECURSIVE ? 0 : call->cpu;
	analysis->has_measured |= !(call->flags & CALL_INFERRED);
	totals->max_ns = MAX(totals->max_ns, call->duration);
	TRY(queue_duration(analysis, call));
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
	incidents_deinit(&analysis->incidents);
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

static const char *shown_class(const struct method_text *text)
{
	if (!method_text_is_java(text))
		return "";
	return java_simple_name(text->module, strchr(text->module, '\0'));
}

static int compare_names(const struct trace_method *left, const struct trace_method *right)
{
	const struct method_text *a = trace_method_as_read(left), *b = trace_method_as_read(right);

	return strcmp(shown_class(a), shown_class(b)) ?: strcmp(a->name, b->name);
}

static int compare_totals(const void *left, const void *right, void *context)
{
	const struct analysis *analysis = context;
	const struct trace_method *methods = analysis->catalog->methods.items;
	const struct function_totals *a = left, *b = right;

	if (analysis->sort_key == SORT_NAME)
		return compare_names(&methods[a->method], &methods[b->method])
			       ?: COMPARE(a->method, b->method);
	return COMPARE(sorted_value(b, analysis->sort_key), sorted_value(a, analysis->sort_key))
		       ?: COMPARE(a->method, b->method);
}

static int compare_edges(const void *left, const void *right)
{
	const struct call_edge *a = left, *b = right;

	if (a->total_ns != b->total_ns)
		return COMPARE(b->total_ns, a->total_ns);
	if (a->calls != b->calls)
		return COMPARE(b->calls, a->calls);
	return COMPARE(a->caller, b->caller) ?: COMPARE(a->callee, b->callee);
}

int analysis_finish(struct analysis *analysis)
{
	size_t called = 0;

	TRY(call_builder_finish(&analysis->builder));
	for (size_t i = 0; i < MIN(analysis->durations_seen, WAITING_DURATIONS); i++)
		TRY(add_duration(analysis, analysis->waiting[i]));
	analysis_keep_longest(analysis);
	vec_for_each(totals, &analysis->functions) {
		durations_finish(&totals->durations);
		totals->median_ns =
			MIN(durations_percentile(&totals->durations, 50), totals->max_ns);
		totals->p99_ns = MIN(durations_percentile(&totals->durations, 99), totals->max_ns);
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
	return incidents_read_notes(analysis->catalog, &analysis->incidents);
}

bool analysis_has_detail(const struct analysis *analysis)
{
	vec_for_each(totals, &analysis->functions)
		if (totals->detail == DETAIL_WANTED)
			return true;
	return false;
}

bool analysis_is_only_samples(const struct analysis *analysis)
{
	const char *mode = trace_catalog_text(analysis->catalog, KEY_MODE);

	return mode ? strcmp(mode, MODE_NAME_SAMPLE) == 0 : !analysis->has_measured;
}
