/* Where a function's indirect jumps can go. */
#pragma once

#include "plan/flow_graph.h"

struct addresses {
	VEC(uint64_t) list;
};

/*
 * Reads each piece of data that the function refers to as if it were a jump table. That finds a
 * few targets too many, which only rules out some cheap exits.
 */
int jump_tables_find_targets(const struct flow_graph *graph, struct addresses *targets);

/*
 * Sets `leaves` on the indirect jumps that may be tail calls, and `has_unknown_jumps`. Returns
 * whether any stays in the function.
 */
bool jump_tables_classify(struct flow_graph *graph, bool found_tables);
