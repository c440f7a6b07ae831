/*
 * Finds the instructions that move execution to another frame or stack: the ends of longjmp and of
 * the unwinder, swapcontext, and hand-written switches. They are found by shape, not by name. In Go
 * there is one, where a goroutine ends.
 */
#pragma once

#include "plan/flow_graph.h"

struct transfer {
	struct address_range function;
	uint64_t address;
	struct probe_site probe;
};

struct transfers {
	VEC(struct transfer) list;
};

/* `graph` is scratch space. */
int transfers_find(struct module *module, struct flow_graph *graph, struct transfers *found);
