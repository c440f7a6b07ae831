/* The distinct stacks of a recording, as a tree, so that one number stands for a whole stack. */
#pragma once

#include "base/idmap.h"
#include "explain/merger.h"

#define EMPTY_STACK 0

struct sampled_stack {
	uint32_t parent, depth;
	uint32_t label, function;
	uint8_t owner;
	uint8_t traits; /* its own and its callers' */
	bool is_idle;	/* threads have been seen to wait here for their next request */
	uint64_t weight;
};

struct sampled_stacks {
	VEC(struct sampled_stack) nodes;
	struct idmap children;
	VEC(uint32_t) weighed;
};

void sampled_stacks_deinit(struct sampled_stacks *tree);
/* Moves `*stack` to its callee `frame`. Once the tree is full, it stays with the caller. */
int sampled_stacks_descend(struct sampled_stacks *tree, const struct seen_frame *frame,
			   uint32_t *stack);

/* The same in a tree that also tells frames apart by their lines. Its labels are positions. */
int sampled_stacks_descend_line(struct sampled_stacks *lines, const struct seen_frame *frame,
				uint32_t *stack);
/* The innermost frame among those that are most the program's own, or EMPTY_STACK. */
uint32_t sampled_stacks_own_frame(const struct sampled_stacks *tree, uint32_t stack);
/* The part of the stack that has so many frames. */
uint32_t sampled_stacks_cut(const struct sampled_stacks *tree, uint32_t stack, uint32_t depth);

/* Weigh some stacks, ask about them, and clear the weights before weighing others. */
int sampled_stacks_weigh(struct sampled_stacks *tree, uint32_t stack, uint64_t weight);
void sampled_stacks_clear_weights(struct sampled_stacks *tree);
/* The heaviest callee of `stack` that comes after the callee `after`, or EMPTY_STACK. */
uint32_t sampled_stacks_next_callee(const struct sampled_stacks *tree, uint32_t stack,
				    uint32_t after);
/* The same among the other callees of its callers. */
uint32_t sampled_stacks_next_side_branch(const struct sampled_stacks *tree, uint32_t stack,
					 uint32_t after);
/* The deepest stack below `from` that holds more than half of its weight. */
uint32_t sampled_stacks_follow_heaviest(const struct sampled_stacks *tree, uint32_t from);
/* The same from the heaviest root: stacks that were not wholly unwound have roots of their own. */
uint32_t sampled_stacks_heaviest(const struct sampled_stacks *tree);
