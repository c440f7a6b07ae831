/* The distinct call stacks of a trace, as a tree, with the time spent at the top of each. */
#pragma once

#include "trace/calls.h"

#define MAX_STACKS 10000000
#define ROOT_STACK 0

struct stack_node {
	uint32_t parent, method; /* a parent comes before its children */
	uint64_t calls, self_ns, self_cpu_ns;
};

struct stack_cursor {
	uint32_t node;
	uint32_t marks_open;
	uint64_t time, cpu;
};

struct stack_tree {
	const struct trace_catalog *catalog;
	VEC(struct stack_node) nodes;
	VEC(struct stack_cursor) threads;
	struct idmap children;
	uint64_t latest;

	/* If set, it is given the tree whenever that is large, and at the end. The sums then start
	 * again from 0, with only the stacks that are open. */
	int (*drain)(void *context, const struct stack_tree *tree);
	void *context;
	size_t kept; /* nodes that the last drain left */
};

struct trace_sink stack_tree_sink(struct stack_tree *tree);
/* Counts the calls that are open at the end. */
int stack_tree_finish(struct stack_tree *tree);
void stack_tree_deinit(struct stack_tree *tree);
