/* Chooses which of the longest calls a report shows, and arranges them as trees. */
#pragma once

#include "analysis/analysis.h"

#define NO_ROW UINT32_MAX

/* A measured call, or all the inferred frames of one name in the same row. */
struct tree_row {
	const struct call *call; /* the longest, or the one that is still running */
	uint64_t start, duration, times;
	uint64_t callee_ns;
	uint64_t hidden_callees, hidden_ns; /* measured ones that have no row */
	uint32_t parent;
};

/* Each row follows its parent, and rows of one parent are in the order in which they began. */
struct call_tree {
	const struct call *subject; /* the rows before its own are its callers */
	VEC(struct tree_row) rows;
	VEC(uint32_t) alike_threads; /* other threads that are waiting in the same calls */
};

struct tree_list {
	VEC(struct call_tree) list;
};

struct call_trees {
	struct tree_list finished; /* slowest first */
	struct tree_list waits;	   /* that lie in no finished, measured call */
	struct tree_list running;  /* one for each thread that was in a call at the end */
	struct tree_list busy;	   /* unbroken runs of samples in processes without probes */
	size_t more_running;	   /* threads beyond the limit */
	bool first_wait_is_in_muted;
};

struct tree_limits {
	size_t trees;
	bool any_repeats; /* otherwise one function gets only a few trees */
};

int call_trees_init(struct call_trees *trees, const struct analysis *analysis,
		    struct tree_limits limits);
void call_trees_deinit(struct call_trees *trees);

static inline const struct tree_row *tree_subject_row(const struct call_tree *tree)
{
	return &tree->rows.items[tree->subject->depth - tree->rows.items[0].call->depth];
}

/* The innermost row that is still running, or NULL. */
const struct tree_row *tree_last_running(const struct call_tree *tree);
