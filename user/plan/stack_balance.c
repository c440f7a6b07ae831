#include "plan/stack_balance.h"

#include <dwarf.h>

#include "base/error.h"

/* Any other value is a distance from the stack pointer at the entry. */
#define UNSEEN INT32_MIN
#define UNKNOWN (INT32_MIN + 1)
#define INHERITED (INT32_MIN + 2) /* from the frame pointer at the entry */

static int32_t moved(int32_t position, int32_t amount)
{
	int64_t sum = (int64_t)position + amount;

	if (position <= INHERITED)
		return position;
	return sum > INHERITED && sum <= INT32_MAX ? (int32_t)sum : UNKNOWN;
}

static struct stack_position position_after(const struct node *node)
{
	const struct instruction *instruction = &node->instruction;
	struct stack_position before = node->position, after = before;

	if (instruction->stack_change == CHANGE_ADD)
		after.stack = moved(before.stack, instruction->stack_amount);
	else if (instruction->stack_change == CHANGE_FROM_OTHER)
		after.stack = moved(before.frame, instruction->stack_amount);
	else if (instruction->stack_change == CHANGE_UNKNOWN)
		after.stack = UNKNOWN;
	if (instruction->frame_change != CHANGE_NONE)
		after.frame =
			instruction->frame_change == CHANGE_FROM_OTHER ? before.stack : UNKNOWN;
	return after;
}

/* Two ways in can disagree, as when one falls through from a call that never returns. */
static bool merge(int32_t *known, int32_t arriving)
{
	int32_t earlier = *known;

	*known = earlier == UNSEEN || earlier == arriving ? arriving : UNKNOWN;
	return *known != earlier;
}

static int arrive(struct flow_graph *graph, uint32_t index, struct stack_position position)
{
	struct stack_position *known = &graph->nodes.items[index].position;
	bool has_changed = merge(&known->stack, position.stack);

	has_changed |= merge(&known->frame, position.frame);
	return has_changed ? vec_push(&graph->pending, index) : 0;
}

static int find_positions(struct flow_graph *graph)
{
	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		graph->nodes.items[i].position = (struct stack_position){ UNSEEN, UNSEEN };
		if (graph->nodes.items[i].entered_indirectly)
			TRY(arrive(graph, i, (struct stack_position){ UNKNOWN, UNKNOWN }));
	}
	TRY(arrive(graph, 0, (struct stack_position){ 0, INHERITED }));
	while (graph->pending.count) {
		const struct node *node =
			&graph->nodes.items[graph->pending.items[--graph->pending.count]];
		struct stack_position after = position_after(node);

		for (uint32_t at = node->first_out; at != NO_EDGE;
		     at = graph->edges.items[at].next_out)
			TRY(arrive(graph, graph->edges.items[at].to, after));
	}
	return 0;
}

static enum skip check_way_out(const struct node *node)
{
	int32_t stack = node->position.stack;

	if ((node->instruction.flow != FLOW_RETURN && !node->leaves) || stack == UNSEEN ||
	    stack == UNKNOWN)
		return SKIP_NONE;
	if (stack > 0 || stack == INHERITED)
		return SKIP_NOT_CALLED;
	/* An indirect jump from within a frame may be a switch. */
	return stack < 0 && node->instruction.flow != FLOW_INDIRECT_JUMP ? SKIP_UNBALANCED_STACK
									 : SKIP_NONE;
}

/*
 * If there are rules, sites are checked against them instead. Assembly often has an unwind entry
 * with no rules in it.
 */
static bool has_unwind_rules(const struct unwind_range *unwind)
{
	for (uint32_t i = 0; unwind && i < unwind->instruction_bytes; i++)
		if (unwind->instructions[i] != DW_CFA_nop)
			return true;
	return false;
}

/* A compiler may also use the register for other values, so all its stores have to agree. */
static uint16_t find_return_slot(const struct flow_graph *graph)
{
	int64_t found = 0;

	vec_for_each(node, &graph->nodes) {
		if (!node->reached || !(node->instruction.flags & SAVES_RETURN_ADDRESS))
			continue;

		int64_t slot =
			-((int64_t)node->position.stack + node->instruction.stack_displacement);

		if (slot <= 0 || slot > UINT16_MAX || (found && slot != found))
			return 0;
		found = slot;
	}
	return (uint16_t)found;
}

int stack_balance_check(struct flow_graph *graph)
{
	bool has_link_register = cpu_has_link_register(graph->cpu);
	bool has_rules = !graph->skip && has_unwind_rules(graph->parts.items[0].unwind);

	if (graph->skip || (has_rules && !has_link_register))
		return 0;
	TRY(find_positions(graph));
	graph->return_slot = has_link_register ? find_return_slot(graph) : 0;
	if (has_rules)
		return 0;
	vec_for_each(node, &graph->nodes)
		graph->skip = graph->skip ?: check_way_out(node);
	return 0;
}
