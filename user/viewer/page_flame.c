#include "viewer/page_flame.h"

#include "analysis/durations.h"
#include "base/cleanup.h"
#include "base/error.h"

#define MAX_HELD 1000000
#define MAX_WRITTEN 50000
/* Stacks are numbered from 1. */
#define NO_PARENT 0
#define NO_ROOM UINT32_MAX

void page_flame_deinit(struct page_flame *flame)
{
	vec_for_each(path, &flame->paths)
		vec_free(&path->steps);
	vec_free(&flame->paths);
	vec_free(&flame->stacks);
	vec_free(&flame->slots);
}

static struct flame_stack *stack_at(const struct page_flame *flame, uint32_t number)
{
	return &flame->stacks.items[number - 1];
}

/* Holds that stack's number, or 0 if it is new. */
static uint32_t *slot_of(const struct page_flame *flame, uint32_t parent, uint32_t method)
{
	uint64_t hash = ((uint64_t)method << 32 | parent) * UINT64_C(0x9e3779b97f4a7c15);

	for (size_t i = hash >> 40;; i++) {
		uint32_t *slot = &flame->slots.items[i & (flame->slots.count - 1)];

		if (!*slot || (stack_at(flame, *slot)->parent == parent &&
			       stack_at(flame, *slot)->method == method))
			return slot;
	}
}

static int make_room(struct page_flame *flame)
{
	size_t size = MAX(4 * flame->slots.count, 1024);

	if (2 * flame->stacks.count < flame->slots.count)
		return 0;
	vec_free(&flame->slots);
	TRY(vec_cover(&flame->slots, size - 1));
	vec_for_each(stack, &flame->stacks)
		*slot_of(flame, stack->parent, stack->method) =
			(uint32_t)(stack - flame->stacks.items) + 1;
	return 0;
}

/* Moves `stack` to its child. When the table is full, new stacks are dropped and known ones stay
 * exact. */
static int descend(struct page_flame *flame, uint32_t method, uint32_t *stack)
{
	TRY(make_room(flame));

	uint32_t *slot = slot_of(flame, *stack, method);

	if (!*slot && flame->stacks.count < MAX_HELD) {
		TRY(vec_push(&flame->stacks,
			     (struct flame_stack){ .parent = *stack, .method = method }));
		*slot = (uint32_t)flame->stacks.count;
	}
	*stack = *slot ?: NO_ROOM;
	return 0;
}

/* A call is seen when it ends, so its callers may be new. The path remembers those that are not. */
static int find_caller(struct page_flame *flame, const struct call *call, uint32_t *stack)
{
	const struct call *open = flame->builder->threads.items[call->thread].open.items;
	const struct trace_method *methods = flame->builder->catalog->methods.items;
	struct flame_path *path = &flame->paths.items[call->thread];
	size_t known = MIN(path->steps.count, call->depth);

	while (known && path->steps.items[known - 1].serial != open[known - 1].serial)
		known--;
	path->steps.count = known;
	*stack = known ? path->steps.items[known - 1].stack : NO_PARENT;
	if (!known)
		TRY(descend(flame, flame->is_by_thread ? call->thread : 0, stack));
	for (; known < call->depth; known++) {
		if (!trace_method_is_mark(&methods[open[known].method]))
			TRY(descend(flame, open[known].method, stack));
		TRY(vec_push(&path->steps, (struct flame_step){ open[known].serial, *stack }));
	}
	return 0;
}

static void count_in(struct flame_stack *stack, const struct call *call)
{
	stack->calls++;
	stack->inexact_calls += !!(call->flags & CALL_INEXACT);
	stack->total_ns += call->duration;
	stack->self_ns += call_self_ns(call);
}

int page_flame_add(struct page_flame *flame, const struct call *call)
{
	uint32_t stack;

	TRY(vec_cover(&flame->paths, call->thread));
	TRY(find_caller(flame, call, &stack));
	if (stack != NO_ROOM && stack_at(flame, stack)->parent == NO_PARENT)
		count_in(stack_at(flame, stack), call);
	TRY(descend(flame, call->method, &stack));
	flame->calls++;
	if (stack != NO_ROOM)
		count_in(stack_at(flame, stack), call);
	return 0;
}

/* A parent is no smaller than its child and has a lower number, so it stays ahead of it. */
static int compare_sizes(const void *left, const void *right, void *flame)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return COMPARE(stack_at(flame, b)->total_ns, stack_at(flame, a)->total_ns) ?: COMPARE(a, b);
}

static void write_stack(struct json_writer *json, uint32_t number, const struct flame_stack *stack)
{
	uint64_t values[] = { number,	     stack->parent,	   stack->method,
			      stack->calls,  stack->inexact_calls, stack->total_ns,
			      stack->self_ns };

	json_open(json, NULL, '[');
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		json_unsigned(json, NULL, values[i]);
	json_close(json, ']');
}

/* A lower bound on the totals of the stacks to be written, so that the rest need no sorting. */
static uint64_t least_written(const struct page_flame *flame)
{
	uint64_t by_octave[OCTAVES] = { 0 }, count = 0;
	size_t octave = OCTAVES;

	vec_for_each(stack, &flame->stacks)
		by_octave[stack->total_ns ? 64 - __builtin_clzll(stack->total_ns) : 0]++;
	while (octave && count < MAX_WRITTEN)
		count += by_octave[--octave];
	return octave_start(octave);
}

int page_flame_write(const struct page_flame *flame, struct json_writer *json, const char *key)
{
	AUTO_FREE uint32_t *order = calloc(flame->stacks.count + 1, sizeof(*order));
	uint64_t least = least_written(flame), omitted = flame->calls;
	size_t count = 0;

	if (!order)
		return fail_memory();
	for (uint32_t number = 1; number <= flame->stacks.count; number++)
		if (stack_at(flame, number)->total_ns >= least)
			order[count++] = number;
	qsort_r(order, count, sizeof(*order), compare_sizes, (void *)flame);
	json_open(json, key, '{');
	json_open(json, "stacks", '[');
	for (size_t i = 0; i < MIN(count, MAX_WRITTEN); i++) {
		const struct flame_stack *stack = stack_at(flame, order[i]);

		write_stack(json, order[i], stack);
		omitted -= stack->parent == NO_PARENT ? 0 : stack->calls;
	}
	json_close(json, ']');
	json_unsigned(json, "omitted", omitted);
	json_close(json, '}');
	return 0;
}
