/* Chooses which of the longest calls a report shows, and arranges them as trees. */
#pragma once

#include "report/analysis.h"

struct tree_row {
	const struct call *call;
	uint64_t hidden_callees, hidden_ns; /* direct callees that have no row */
};

/* Rows are in the order in which the calls began, from the thread's outermost call on. */
struct call_tree {
	const struct call *subject; /* the rows before it are its callers */
	VEC(struct tree_row) rows;
};

struct call_trees {
	VEC(struct call_tree) finished; /* slowest first */
	VEC(struct call_tree) running;	/* one for each thread that was in a call at the end */
	size_t more_running;		/* threads beyond the limit */
};

int call_trees_init(struct call_trees *trees, const struct analysis *analysis, size_t most);
void call_trees_deinit(struct call_trees *trees);
