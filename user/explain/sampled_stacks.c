#include "explain/sampled_stacks.h"

#include "base/error.h"

#define MAX_NODES 500000

void sampled_stacks_deinit(struct sampled_stacks *tree)
{
	vec_free(&tree->nodes);
	vec_free(&tree->weighed);
	idmap_deinit(&tree->children);
}

int sampled_stacks_descend(struct sampled_stacks *tree, const struct seen_frame *frame,
			   uint32_t *stack)
{
	uint64_t key = (uint64_t)*stack << 32 | frame->label;

	TRY(vec_cover(&tree->nodes, EMPTY_STACK));
	if (idmap_find(&tree->children, key, stack) || tree->nodes.count == MAX_NODES)
		return 0;

	struct sampled_stack node = { .parent = *stack,
				      .depth = tree->nodes.items[*stack].depth + 1,
				      .label = frame->label,
				      .function = frame->function,
				      .owner = frame->owner };

	TRY(vec_push(&tree->nodes, node));
	*stack = (uint32_t)tree->nodes.count - 1;
	return idmap_add(&tree->children, key, *stack);
}

int sampled_stacks_weigh(struct sampled_stacks *tree, uint32_t stack, uint64_t weight)
{
	for (; weight && stack != EMPTY_STACK; stack = tree->nodes.items[stack].parent) {
		if (!tree->nodes.items[stack].weight)
			TRY(vec_push(&tree->weighed, stack));
		tree->nodes.items[stack].weight += weight;
	}
	return 0;
}

/* Stacks that were not wholly unwound have roots of their own, so only the heaviest root counts. */
uint32_t sampled_stacks_take_heaviest(struct sampled_stacks *tree)
{
	struct sampled_stack *nodes = tree->nodes.items;
	uint32_t heaviest = EMPTY_STACK;

	vec_for_each(each, &tree->weighed)
		if (nodes[*each].depth == 1 && nodes[*each].weight > nodes[heaviest].weight)
			heaviest = *each;

	uint64_t half = heaviest ? nodes[heaviest].weight / 2 : 0;

	for (bool has_grown = heaviest; has_grown;) {
		has_grown = false;
		/* Callers were pushed after their callees, so one pass mostly does. */
		for (size_t i = tree->weighed.count; i-- > 0;) {
			uint32_t each = tree->weighed.items[i];

			if (nodes[each].parent == heaviest && nodes[each].weight > half) {
				heaviest = each;
				has_grown = true;
			}
		}
	}
	vec_for_each(each, &tree->weighed)
		nodes[*each].weight = 0;
	tree->weighed.count = 0;
	return heaviest;
}
