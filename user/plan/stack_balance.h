#pragma once

#include "plan/flow_graph.h"

/*
 * Skips a function that is seen to leave with the stack pointer elsewhere than it found it. Its
 * return address was then not on top at its start, as in a piece of assembly that is jumped to.
 * Also finds the graph's `return_slot`.
 */
int stack_balance_check(struct flow_graph *graph);
