/*
 * Peels off nodes with no way in until none is left, then likewise those with no way out. What
 * survives both is in a loop or between two. A jump through a table is taken to reach every
 * indirectly entered node, by way of one extra node, the hub.
 */
#include "plan/loops.h"

#include "base/error.h"

struct peeling {
	struct flow_graph *graph;
	bool forward;
	uint32_t hub;
	uint32_t *ways; /* in if forward, else out, that have not been peeled */
	uint32_t *ready;
	size_t ready_count;
};

static bool jumps_to_hub(const struct node *node)
{
	return node->reached && node->instruction.flow == FLOW_INDIRECT_JUMP && !node->leaves;
}

static bool comes_before_hub(const struct peeling *peeling, const struct node *node)
{
	return peeling->forward ? jumps_to_hub(node) : node->entered_indirectly;
}

static bool comes_after_hub(const struct peeling *peeling, const struct node *node)
{
	return peeling->forward ? node->entered_indirectly : jumps_to_hub(node);
}

static void count_ways(struct peeling *peeling)
{
	const struct flow_graph *graph = peeling->graph;

	peeling->ways[peeling->hub] = 0;
	for (uint32_t i = 0; i < peeling->hub; i++) {
		peeling->ways[i] = comes_after_hub(peeling, &graph->nodes.items[i]);
		peeling->ways[peeling->hub] += comes_before_hub(peeling, &graph->nodes.items[i]);
	}
	vec_for_each(edge, &graph->edges)
		peeling->ways[peeling->forward ? edge->to : edge->from]++;
}

static void remove_way(struct peeling *peeling, uint32_t index)
{
	if (--peeling->ways[index] == 0)
		peeling->ready[peeling->ready_count++] = index;
}

static void peel_hub(struct peeling *peeling)
{
	for (uint32_t i = 0; i < peeling->hub; i++)
		if (comes_after_hub(peeling, &peeling->graph->nodes.items[i]))
			remove_way(peeling, i);
}

static void peel_node(struct peeling *peeling, struct node *node)
{
	node->in_loop = false;
	if (comes_before_hub(peeling, node))
		remove_way(peeling, peeling->hub);
	for (uint32_t at = peeling->forward ? node->first_out : node->first_in; at != NO_EDGE;) {
		const struct edge *edge = &peeling->graph->edges.items[at];

		remove_way(peeling, peeling->forward ? edge->to : edge->from);
		at = peeling->forward ? edge->next_out : edge->next_in;
	}
}

/* Returns whether any node is left. */
static bool peel(struct peeling *peeling)
{
	uint32_t left = peeling->hub + 1;

	count_ways(peeling);
	for (uint32_t i = 0; i <= peeling->hub; i++)
		if (peeling->ways[i] == 0)
			peeling->ready[peeling->ready_count++] = i;
	for (; peeling->ready_count; left--) {
		uint32_t index = peeling->ready[--peeling->ready_count];

		if (index == peeling->hub)
			peel_hub(peeling);
		else
			peel_node(peeling, &peeling->graph->nodes.items[index]);
	}
	return left;
}

int loops_mark(struct flow_graph *graph)
{
	uint32_t hub = (uint32_t)graph->nodes.count;
	AUTO_FREE uint32_t *ways = calloc(hub + 1, sizeof(*ways));
	AUTO_FREE uint32_t *ready = calloc(hub + 1, sizeof(*ready));

	if (!ways || !ready)
		return fail_memory();
	vec_for_each(node, &graph->nodes)
		node->in_loop = true;
	if (peel(&(struct peeling){ graph, true, hub, ways, ready, 0 }))
		peel(&(struct peeling){ graph, false, hub, ways, ready, 0 });
	return 0;
}
