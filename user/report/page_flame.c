#include "report/page_flame.h"

#include "base/cleanup.h"
#include "base/error.h"

#define MOST_HELD 1000000
#define MOST_WRITTEN 50000
/* Stacks are numbered from 1. */
#define NO_PARENT 0
#define NO_ROOM UINT32_MAX

void page_flame_deinit(struct page_flame *flame)
{
	vec_for_each(path, &flame->paths)
		vec_free(&path->steps);
	vec_free(&flame->paths);
	vec_free(&flame->stacks);
	idmap_deinit(&flame->children);
}

static struct flame_stack *stack_at(const struct page_flame *flame, uint32_t number)
{
	return &flame->stacks.items[number - 1];
}

/* Moves `stack` to its child. Those that are held stay exact when there is no room for more. */
static int descend(struct page_flame *flame, uint32_t method, uint32_t *stack)
{
	uint64_t key = (uint64_t)*stack << 32 | method;

	if (idmap_find(&flame->children, key, stack))
		return 0;
	if (flame->stacks.count == MOST_HELD) {
		*stack = NO_ROOM;
		return 0;
	}
	TRY(vec_push(&flame->stacks, (struct flame_stack){ .parent = *stack, .method = method }));
	*stack = (uint32_t)flame->stacks.count;
	return idmap_add(&flame->children, key, *stack);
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
	TRY(known ? 0 : descend(flame, flame->is_by_thread ? call->thread : 0, stack));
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
	if (stack == NO_ROOM)
		flame->calls_without_room++;
	else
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

int page_flame_write(const struct page_flame *flame, struct json_writer *json, const char *key)
{
	AUTO_FREE uint32_t *order = calloc(flame->stacks.count + 1, sizeof(*order));
	uint64_t omitted = flame->calls_without_room;

	if (!order)
		return fail_memory();
	for (uint32_t i = 0; i < flame->stacks.count; i++)
		order[i] = i + 1;
	qsort_r(order, flame->stacks.count, sizeof(*order), compare_sizes, (void *)flame);
	json_open(json, key, '{');
	json_open(json, "stacks", '[');
	for (size_t i = 0; i < flame->stacks.count; i++) {
		const struct flame_stack *stack = stack_at(flame, order[i]);

		if (i < MOST_WRITTEN)
			write_stack(json, order[i], stack);
		else if (stack->parent != NO_PARENT)
			omitted += stack->calls;
	}
	json_close(json, ']');
	json_unsigned(json, "omitted", omitted);
	json_close(json, '}');
	return 0;
}
