#include "trace/stacks.h"

#include "base/error.h"

static void pass_time(struct stack_tree *tree, struct stack_cursor *thread, uint64_t time,
		      uint64_t cpu)
{
	struct stack_node *node = &tree->nodes.items[thread->node];

	node->self_ns += time - MIN(time, thread->time);
	node->self_cpu_ns += cpu - MIN(cpu, thread->cpu);
	thread->time = MAX(thread->time, time);
	thread->cpu = MAX(thread->cpu, cpu);
}

static int descend(struct stack_tree *tree, struct stack_cursor *thread, uint32_t method)
{
	uint64_t key = (uint64_t)thread->node << 32 | method;

	if (!idmap_find(&tree->children, key, &thread->node)) {
		if (tree->nodes.count == MOST_STACKS)
			return fail(E2BIG,
				    "the trace has over %d different stacks; choose part of it "
				    "with --thread, -x or --until",
				    MOST_STACKS);
		TRY(vec_push(&tree->nodes,
			     (struct stack_node){ .parent = thread->node, .method = method }));
		thread->node = (uint32_t)tree->nodes.count - 1;
		TRY(idmap_add(&tree->children, key, thread->node));
	}
	tree->nodes.items[thread->node].calls++;
	return 0;
}

static int take_events(void *context, uint32_t index, const struct trace_event *events,
		       size_t count)
{
	struct stack_tree *tree = context;

	TRY(vec_cover(&tree->nodes, ROOT_STACK));
	TRY(vec_cover(&tree->threads, index));

	struct stack_cursor *thread = &tree->threads.items[index];

	for (const struct trace_event *event = events; event < events + count; event++) {
		pass_time(tree, thread, event->time, event->cpu);
		if (event->action != TRACE_ENTER && thread->marks_open)
			thread->marks_open--;
		else if (event->action != TRACE_ENTER)
			thread->node = tree->nodes.items[thread->node].parent;
		else if (thread->marks_open ||
			 trace_method_is_mark(&tree->catalog->methods.items[event->method]))
			thread->marks_open++;
		else
			TRY(descend(tree, thread, event->method));
	}
	tree->latest = MAX(tree->latest, thread->time);
	return 0;
}

struct trace_sink stack_tree_sink(struct stack_tree *tree)
{
	return (struct trace_sink){ .take = take_events, .context = tree };
}

int stack_tree_finish(struct stack_tree *tree)
{
	uint64_t end = MAX(tree->latest, trace_catalog_elapsed(tree->catalog));

	TRY(vec_cover(&tree->nodes, ROOT_STACK));
	vec_for_each(thread, &tree->threads)
		if (trace_catalog_runs_to_its_end(tree->catalog))
			pass_time(tree, thread, end, 0);
	tree->nodes.items[ROOT_STACK] = (struct stack_node){ 0 };
	return 0;
}

void stack_tree_deinit(struct stack_tree *tree)
{
	vec_free(&tree->nodes);
	vec_free(&tree->threads);
	idmap_deinit(&tree->children);
}
