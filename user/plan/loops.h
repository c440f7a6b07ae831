#pragma once

#include "plan/flow_graph.h"

/* Sets `in_loop` on every node that can run twice in one call, and on those between two loops. */
int loops_mark(struct flow_graph *graph);
