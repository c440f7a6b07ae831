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
				      .owner = frame->owner,
				      .traits = frame->traits };

	TRY(vec_push(&tree->nodes, node));
	*stack = (uint32_t)tree->nodes.count - 1;
	return idmap_add(&tree->children, key, *stack);
}

int sampled_stacks_descend_line(struct sampled_stacks *lines, const struct seen_frame *frame,
				uint32_t *stack)
{
	return sampled_stacks_descend(lines, &(struct seen_frame){ .label = frame->position },
				      stack);
}

uint32_t sampled_stacks_own_frame(const struct sampled_stacks *tree, uint32_t stack)
{
	uint32_t best = stack;

	for (; stack != EMPTY_STACK; stack = tree->nodes.items[stack].parent)
		if (tree->nodes.items[stack].owner < tree->nodes.items[best].owner)
			best = stack;
	return best;
}

uint32_t sampled_stacks_cut(const struct sampled_stacks *tree, uint32_t stack, uint32_t depth)
{
	while (stack != EMPTY_STACK && tree->nodes.items[stack].depth > depth)
		stack = tree->nodes.items[stack].parent;
	return stack;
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

void sampled_stacks_clear_weights(struct sampled_stacks *tree)
{
	vec_for_each(each, &tree->weighed)
		tree->nodes.items[*each].weight = 0;
	tree->weighed.count = 0;
}

static bool comes_before(const struct sampled_stacks *tree, uint32_t a, uint32_t b)
{
	return (COMPARE(tree->nodes.items[b].weight, tree->nodes.items[a].weight)
			?: COMPARE(a, b)) < 0;
}

/* Either bound may be EMPTY_STACK, for none. */
static bool comes_between(const struct sampled_stacks *tree, uint32_t after, uint32_t stack,
			  uint32_t before)
{
	return (after == EMPTY_STACK || comes_before(tree, after, stack)) &&
	       (before == EMPTY_STACK || comes_before(tree, stack, before));
}

uint32_t sampled_stacks_next_callee(const struct sampled_stacks *tree, uint32_t stack,
				    uint32_t after)
{
	uint32_t next = EMPTY_STACK;

	vec_for_each(each, &tree->weighed)
		if (tree->nodes.items[*each].parent == stack &&
		    comes_between(tree, after, *each, next))
			next = *each;
	return next;
}

static bool is_side_branch(const struct sampled_stacks *tree, uint32_t stack, uint32_t branch)
{
	const struct sampled_stack *node = &tree->nodes.items[branch];
	uint32_t sibling = sampled_stacks_cut(tree, stack, node->depth);

	return node->parent != EMPTY_STACK && sibling != branch &&
	       tree->nodes.items[sibling].parent == node->parent;
}

uint32_t sampled_stacks_next_side_branch(const struct sampled_stacks *tree, uint32_t stack,
					 uint32_t after)
{
	uint32_t next = EMPTY_STACK;

	vec_for_each(each, &tree->weighed)
		if (comes_between(tree, after, *each, next) && is_side_branch(tree, stack, *each))
			next = *each;
	return next;
}

/* Those with more than half of the weight lie on one path. */
uint32_t sampled_stacks_follow_heaviest(const struct sampled_stacks *tree, uint32_t from)
{
	const struct sampled_stack *nodes = tree->nodes.items;
	uint32_t heaviest = from;

	for (bool has_grown = from != EMPTY_STACK; has_grown;) {
		has_grown = false;
		/* Callers were pushed after their callees, so one pass mostly does. */
		for (size_t i = tree->weighed.count; i-- > 0;) {
			uint32_t each = tree->weighed.items[i];

			if (nodes[each].parent == heaviest &&
			    nodes[each].weight > nodes[from].weight / 2) {
				heaviest = each;
				has_grown = true;
			}
		}
	}
	return heaviest;
}

uint32_t sampled_stacks_heaviest(const struct sampled_stacks *tree)
{
	return sampled_stacks_follow_heaviest(
		tree, sampled_stacks_next_callee(tree, EMPTY_STACK, EMPTY_STACK));
}
