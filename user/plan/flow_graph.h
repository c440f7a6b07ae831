/*
 * A function's instructions and the ways between them. An instruction counts as code only if a
 * straight decode from the start of its part and the flow of control both arrive at it.
 */
#pragma once

#include "binary/module.h"
#include "plan/decoding_cache.h"
#include "plan/skip.h"

#define NO_NODE UINT32_MAX
#define NO_EDGE UINT32_MAX

/* Where the two pointers are before an instruction. stack_balance.c works it out. */
struct stack_position {
	int32_t stack, frame;
};

struct node {
	struct instruction instruction;
	struct stack_position position;
	uint32_t first_in, first_out; /* edges */
	bool ends_part;
	bool reached;
	bool entered_indirectly; /* from a jump table or the unwinder */
	bool leaves;		 /* a jump that may go to another function */
	bool in_loop;
};

struct edge {
	uint32_t from, to;
	uint32_t next_in, next_out;
	bool taken; /* by a jump, as against falling through */
};

/* The function proper, or a cold part of it. */
struct part {
	struct address_range range;
	uint32_t first_node, node_count;
	const struct unwind_range *unwind; /* or NULL */
};

struct flow_graph {
	const struct patches *patches; /* set by the owner */
	struct module *module;
	const struct cpu *cpu; /* the same for all modules that one graph is used for */
	const char *name;      /* or NULL */
	enum skip skip;
	uint16_t return_slot;	/* as in struct probe_site; stack_balance.c finds it */
	bool has_unknown_jumps; /* so any instruction could be a jump's target */
	VEC(struct node) nodes; /* the entry is first */
	VEC(struct edge) edges;
	VEC(struct part) parts;
	VEC(uint32_t) pending;
	struct decoding_cache *cache;
};

/* Reuses the graph's memory. A function that cannot be followed sets `skip` and is no error. */
int flow_graph_build(struct flow_graph *graph, struct module *module, struct address_range range,
		     const char *name);
void flow_graph_deinit(struct flow_graph *graph);

/* For the steps of the build. */
const struct part *flow_graph_part(const struct flow_graph *graph, uint64_t address);
uint32_t flow_graph_node(const struct flow_graph *graph, uint64_t address);

/* Whether the unwind table says that more than a return address is on the stack there. */
bool stack_is_in_use(const struct module *module, uint64_t address);
/* By its symbol or its unwind entry. Empty if it has neither. */
struct address_range function_around(const struct module *module, uint64_t address);
