#include "plan/transfers.h"

#include <string.h>

#include "base/error.h"
#include "runtime/go.h"

/* The unwinder's functions are about 1 kB, and switches are far smaller. */
#define LARGEST_FUNCTION 4096
#define LARGEST_SWITCH 200
#define LONGEST_RUN 40

struct landing {
	bool is_found;
	bool ends_unwinder; /* a pop and a jump, as a compiler ends _Unwind_Resume */
	int32_t stack_growth;
};

/*
 * Follows the few instructions from a load of the stack pointer to where they leave the function.
 */
static struct landing find_landing(const struct flow_graph *graph, uint32_t index)
{
	/* A frame's address is below its caller's stack pointer only if a call pushes something. */
	struct landing landing = { .stack_growth = cpu_has_link_register(graph->cpu)
							   ? sizeof(uint64_t)
							   : 0 };

	for (uint32_t i = index + 1;
	     i <= index + LONGEST_RUN && !graph->nodes.items[i - 1].ends_part; i++) {
		const struct instruction *instruction = &graph->nodes.items[i].instruction;
		enum flow flow = instruction->flow;

		if (instruction->stack_change != CHANGE_NONE &&
		    instruction->stack_change != CHANGE_ADD)
			break;
		landing.stack_growth += instruction->stack_amount +
					(flow == FLOW_RETURN ? graph->cpu->return_address_size : 0);
		if (flow == FLOW_RETURN || flow == FLOW_INDIRECT_JUMP) {
			landing.is_found = true;
			landing.ends_unwinder = !cpu_has_link_register(graph->cpu) &&
						flow == FLOW_INDIRECT_JUMP && i == index + 2 &&
						landing.stack_growth > 0;
		}
		if ((flow != FLOW_NEXT && flow != FLOW_BRANCH) ||
		    abs(landing.stack_growth) > LARGEST_FUNCTION)
			break;
	}
	return landing;
}

static bool reads_stack_pointer(const struct instruction *instruction)
{
	return instruction->flags & (COPIES_STACK_POINTER | ACCESSES_FROM_STACK_POINTER);
}

/*
 * Whether the load only restores the stack pointer, as after aligning it or making room for an
 * array.
 */
static bool only_restores(const struct flow_graph *graph, const struct instruction *load)
{
	struct cfa_rule cfa;

	if (load->flags & (ACCESSES_FROM_STACK_POINTER | ACCESSES_FROM_FRAME_POINTER) ||
	    (eh_frame_cfa(&graph->module->eh_frame, load->address + load->length, &cfa) &&
	     cfa.dwarf_register == graph->cpu->dwarf_frame_pointer))
		return true;
	vec_for_each(node, &graph->nodes)
		if (!load->jump.in_memory && node->instruction.address < load->address &&
		    node->instruction.written_register == load->jump.base &&
		    reads_stack_pointer(&node->instruction))
			return true;
	return false;
}

/* A switch saves the stack pointer before it loads another, so that it can come back. */
static enum site_action action_of_load(const struct flow_graph *graph, uint32_t index)
{
	const struct symbol *symbol =
		symbol_table_find(&graph->module->symbols, graph->parts.items[0].range.start);

	/* On arm64 glibc's swapcontext saves it, and calls this for the rest. */
	if (cpu_has_link_register(graph->cpu) && symbol && strstr(symbol->name, "setcontext"))
		return ACTION_SET_CONTEXT;
	for (uint32_t i = 0; i < index; i++)
		if (graph->nodes.items[i].instruction.flags & COPIES_STACK_POINTER)
			return ACTION_SWITCH;
	return ACTION_UNWIND;
}

static bool is_end_of_unwinder(const struct flow_graph *graph, const struct instruction *load,
			       struct landing landing)
{
	return load->flags & ENDS_UNWINDER || (landing.ends_unwinder && !load->jump.in_memory &&
					       graph->nodes.count > LARGEST_SWITCH / 2 &&
					       stack_is_in_use(graph->module, load->address));
}

static int search_function(const struct flow_graph *graph, struct transfers *found)
{
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		const struct node *node = &graph->nodes.items[i];
		const struct instruction *load = &node->instruction;

		if (!node->reached || !(load->flags & LOADS_STACK_POINTER) ||
		    !(load->flags & JUMP_IS_COMPUTABLE) || load->probing == PROBING_NEVER)
			continue;

		struct landing landing = find_landing(graph, i);
		bool ends_unwinder = is_end_of_unwinder(graph, load, landing);

		if (!landing.is_found || (!ends_unwinder && (graph->nodes.count > LARGEST_SWITCH ||
							     only_restores(graph, load))))
			continue;

		struct probe_site probe = { .callee = NO_FUNCTION,
					    .frame_offset = landing.stack_growth,
					    .jump = load->jump,
					    .flags = SITE_HIDDEN,
					    .kind = load->probing,
					    .condition = CONDITION_ALWAYS,
					    .if_taken = ends_unwinder ? ACTION_UNWIND
								      : action_of_load(graph, i) };

		TRY(vec_push(&found->list, (struct transfer){ graph->parts.items[0].range,
							      load->address, probe }));
	}
	return 0;
}

/* A goroutine is over once its exit function hands the thread to the scheduler. */
static int find_goroutine_end(struct module *module, struct flow_graph *graph,
			      struct transfers *found)
{
	const struct symbol *leave = go_find_goroutine_exit(module);
	struct thread_local pointer;

	if (!leave || !go_find_goroutine_pointer(module, &pointer))
		return 0;
	TRY(flow_graph_build(graph, module, (struct address_range){ leave->address, leave->size },
			     NULL));
	vec_for_each(node, &graph->nodes) {
		const struct instruction *call = &node->instruction;
		struct probe_site probe = { .callee = NO_FUNCTION,
					    .flags = SITE_HIDDEN,
					    .kind = call->probing,
					    .condition = CONDITION_ALWAYS,
					    .if_taken = ACTION_END_GOROUTINE };

		if (!graph->skip && node->reached && call->flow == FLOW_CALL &&
		    call->probing != PROBING_NEVER &&
		    go_switches_to_scheduler(module, call->target) &&
		    go_mark_site(&pointer, call->address, &probe))
			return vec_push(&found->list,
					(struct transfer){ graph->parts.items[0].range,
							   call->address, probe });
	}
	return 0;
}

/* Decoding everything would take seconds, so only functions with the right bytes in them are. */
int transfers_find(struct module *module, struct flow_graph *graph, struct transfers *found)
{
	/* Go's own switches are between goroutines, which are told apart without them. */
	if (module->file.is_go)
		return find_goroutine_end(module, graph, found);
	vec_for_each(segment, &module->file.segments) {
		size_t size = 0;
		const uint8_t *bytes =
			segment->is_code ? elf_file_bytes(&module->file, segment->address, &size)
					 : NULL;

		for (size_t at = 0;
		     bytes && (at += module->file.cpu->skip_to_stack_load(
				       bytes + at, size - at, segment->address + at)) < size;
		     at++) {
			struct address_range range = function_around(module, segment->address + at);

			if (!range.size || range.size > LARGEST_FUNCTION)
				continue;
			TRY(flow_graph_build(graph, module, range, NULL));
			TRY(search_function(graph, found));
			at = MIN(range.start + range.size - segment->address, size) - 1;
		}
	}
	return 0;
}
