/*
 * Removes nodes with no incoming edge until there is none, then likewise those with no outgoing
 * edge. What remains is in a loop or between two. A jump through a table is taken to reach every
 * indirectly entered node, by way of one extra node, the hub.
 */
#include "plan/loops.h"

#include "base/error.h"

struct pruning {
	struct flow_graph *graph;
	bool forward;
	uint32_t hub;
	uint32_t *degrees; /* edges left for each node: incoming if forward, else outgoing */
	uint32_t *ready;
	size_t ready_count;
};

static bool jumps_to_hub(const struct node *node)
{
	return node->reached && node->instruction.flow == FLOW_INDIRECT_JUMP && !node->leaves;
}

static bool comes_before_hub(const struct pruning *pruning, const struct node *node)
{
	return pruning->forward ? jumps_to_hub(node) : node->entered_indirectly;
}

static bool comes_after_hub(const struct pruning *pruning, const struct node *node)
{
	return pruning->forward ? node->entered_indirectly : jumps_to_hub(node);
}

static void count_degrees(struct pruning *pruning)
{
	const struct flow_graph *graph = pruning->graph;

	pruning->degrees[pruning->hub] = 0;
	for (uint32_t i = 0; i < pruning->hub; i++) {
		pruning->degrees[i] = comes_after_hub(pruning, &graph->nodes.items[i]);
		pruning->degrees[pruning->hub] += comes_before_hub(pruning, &graph->nodes.items[i]);
	}
	vec_for_each(edge, &graph->edges)
		pruning->degrees[pruning->forward ? edge->to : edge->from]++;
}

static void remove_edge(struct pruning *pruning, uint32_t index)
{
	if (--pruning->degrees[index] == 0)
		pruning->ready[pruning->ready_count++] = index;
}

static void remove_hub(struct pruning *pruning)
{
	for (uint32_t i = 0; i < pruning->hub; i++)
		if (comes_after_hub(pruning, &pruning->graph->nodes.items[i]))
			remove_edge(pruning, i);
}

static void remove_node(struct pruning *pruning, struct node *node)
{
	node->in_loop = false;
	if (comes_before_hub(pruning, node))
		remove_edge(pruning, pruning->hub);
	for (uint32_t at = pruning->forward ? node->first_out : node->first_in; at != NO_EDGE;) {
		const struct edge *edge = &pruning->graph->edges.items[at];

		remove_edge(pruning, pruning->forward ? edge->to : edge->from);
		at = pruning->forward ? edge->next_out : edge->next_in;
	}
}

/* Returns whether any node is left. */
static bool prune(struct pruning *pruning)
{
	uint32_t left = pruning->hub + 1;

	count_degrees(pruning);
	for (uint32_t i = 0; i <= pruning->hub; i++)
		if (pruning->degrees[i] == 0)
			pruning->ready[pruning->ready_count++] = i;
	for (; pruning->ready_count; left--) {
		uint32_t index = pruning->ready[--pruning->ready_count];

		if (index == pruning->hub)
			remove_hub(pruning);
		else
			remove_node(pruning, &pruning->graph->nodes.items[index]);
	}
	return left;
}

int loops_mark(struct flow_graph *graph)
{
	uint32_t hub = (uint32_t)graph->nodes.count;
	AUTO_FREE uint32_t *degrees = calloc(hub + 1, sizeof(*degrees));
	AUTO_FREE uint32_t *ready = calloc(hub + 1, sizeof(*ready));

	if (!degrees || !ready)
		return fail_memory();
	vec_for_each(node, &graph->nodes)
		node->in_loop = true;
	if (prune(&(struct pruning){ graph, true, hub, degrees, ready, 0 }))
		prune(&(struct pruning){ graph, false, hub, degrees, ready, 0 });
	return 0;
}
