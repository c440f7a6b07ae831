#include "trace/stacks.h"

#include "base/error.h"

#define STACKS_AT_A_TIME (1U << 18)

static void pass_time(struct stack_tree *tree, struct stack_cursor *thread, uint64_t time,
		      uint64_t cpu)
{
	struct stack_node *node = &tree->nodes.items[thread->node];

	node->self_ns += time - MIN(time, thread->time);
	node->self_cpu_ns += cpu - MIN(cpu, thread->cpu);
	thread->time = MAX(thread->time, time);
	thread->cpu = MAX(thread->cpu, cpu);
}

static uint64_t key_of(uint32_t parent, uint32_t method)
{
	return (uint64_t)parent << 32 | method;
}

static int keep_only_open(struct stack_tree *tree)
{
	AUTO_FREE uint32_t *moved_to = calloc(tree->nodes.count, sizeof(*moved_to));
	struct stack_node *nodes = tree->nodes.items;
	uint32_t count = ROOT_STACK + 1;

	if (!moved_to)
		return fail_memory();
	vec_for_each(thread, &tree->threads)
		for (uint32_t at = thread->node; at != ROOT_STACK && !moved_to[at];
		     at = nodes[at].parent)
			moved_to[at] = at;
	idmap_deinit(&tree->children);
	for (size_t i = count; i < tree->nodes.count; i++) {
		if (!moved_to[i])
			continue;
		nodes[count] = (struct stack_node){ .parent = moved_to[nodes[i].parent],
						    .method = nodes[i].method };
		TRY(idmap_add(&tree->children, key_of(nodes[count].parent, nodes[count].method),
			      count));
		moved_to[i] = count++;
	}
	vec_for_each(thread, &tree->threads)
		thread->node = moved_to[thread->node];
	tree->kept = tree->nodes.count = count;
	return 0;
}

static int drain(struct stack_tree *tree)
{
	tree->nodes.items[ROOT_STACK] = (struct stack_node){ 0 };
	return tree->drain ? tree->drain(tree->context, tree) : 0;
}

static int descend(struct stack_tree *tree, struct stack_cursor *thread, uint32_t method)
{
	if (tree->drain && tree->nodes.count >= MAX(STACKS_AT_A_TIME, 2 * tree->kept)) {
		TRY(drain(tree));
		TRY(keep_only_open(tree));
	}

	uint64_t key = key_of(thread->node, method);

	if (!idmap_find(&tree->children, key, &thread->node)) {
		if (tree->nodes.count == MAX_STACKS)
			return fail(E2BIG,
				    "the trace has over %d different stacks; choose part of it "
				    "with --thread, -x or --until",
				    MAX_STACKS);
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
	bool runs_on = trace_catalog_runs_to_its_end(tree->catalog);

	TRY(vec_cover(&tree->nodes, ROOT_STACK));
	vec_for_each(thread, &tree->threads)
		if (runs_on)
			pass_time(tree, thread, end, 0);
	return drain(tree);
}

void stack_tree_deinit(struct stack_tree *tree)
{
	vec_free(&tree->nodes);
	vec_free(&tree->threads);
	idmap_deinit(&tree->children);
}
