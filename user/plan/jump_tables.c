#include "plan/jump_tables.h"

#include "base/cursor.h"
#include "base/error.h"

#define MAX_TABLE_ENTRIES 4096
#define MAX_TARGETS (1U << 20)
#define LOOK_BACK 12

static bool may_be_cold_code(const struct module *module, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(&module->symbols, address);

	return symbol ? symbol_is_cold_part(symbol)
		      : eh_frame_find(&module->eh_frame, address) != NULL;
}

/* Nothing records a table's length: it ends where an entry stops making sense. */
static int read_table(const struct flow_graph *graph, uint64_t table, int format,
		      struct addresses *targets)
{
	size_t available, count_before = targets->list.count;
	const uint8_t *bytes = elf_file_bytes(&graph->module->file, table, &available);
	struct cursor cursor = cursor_over(bytes, available);
	struct address_range body = graph->parts.items[0].range;
	bool any_inside = false;

	for (int i = 0; i < MAX_TABLE_ENTRIES && targets->list.count < MAX_TARGETS; i++) {
		uint64_t target = graph->cpu->read_jump_table(&cursor, table, format);

		if (cursor.overrun || target == body.start)
			break;
		if (flow_graph_node(graph, target) != NO_NODE)
			any_inside = true;
		else if (target == body.start + body.size) /* a case that cannot happen */
			continue;
		else if (flow_graph_part(graph, target) || !may_be_cold_code(graph->module, target))
			break;
		TRY(vec_push(&targets->list, target));
	}
	if (!any_inside)
		targets->list.count = count_before;
	return 0;
}

/* A jump through one fixed pointer, as a call to another library is. */
static bool jumps_through_slot(const struct instruction *jump)
{
	return jump->jump.in_memory && jump->reference && jump->jump.index == NO_REGISTER;
}

static bool may_use_table(const struct instruction *instruction)
{
	return instruction->flow == FLOW_INDIRECT_JUMP && !jumps_through_slot(instruction);
}

int jump_tables_find_targets(const struct flow_graph *graph, struct addresses *targets)
{
	bool any_jump = false;

	vec_for_each(node, &graph->nodes)
		any_jump |= node->reached && may_use_table(&node->instruction);
	if (!any_jump)
		return 0;
	vec_for_each(node, &graph->nodes) {
		uint64_t reference = node->instruction.reference;

		if (!reference || flow_graph_part(graph, reference))
			continue;
		for (int format = 0; format < graph->cpu->jump_table_formats; format++)
			TRY(read_table(graph, reference, format, targets));
	}
	return 0;
}

static bool points_at_own_code(const struct flow_graph *graph, uint64_t table)
{
	uint64_t first = elf_file_number(&graph->module->file, table, sizeof(uint64_t));

	return first != graph->parts.items[0].range.start && flow_graph_part(graph, first);
}

/* The shapes that compilers give a switch: a table's entry, or that added to the table. */
static bool looks_like_switch(const struct flow_graph *graph, uint32_t index, bool found_tables)
{
	const struct instruction *jump = &graph->nodes.items[index].instruction;

	if (jump->jump.in_memory)
		return points_at_own_code(graph, jump->reference);
	for (uint32_t back = 1; back <= LOOK_BACK && back <= index; back++) {
		const struct instruction *earlier = &graph->nodes.items[index - back].instruction;

		if (earlier->flow != FLOW_NEXT)
			break;
		if (earlier->written_register == jump->jump.base)
			return earlier->flags & ADDS_REGISTERS ||
			       (earlier->flags & READS_TABLE && found_tables) ||
			       points_at_own_code(graph, earlier->reference);
	}
	return false;
}

bool jump_tables_classify(struct flow_graph *graph, bool found_tables)
{
	bool any_inside = false;

	for (uint32_t i = 0; i < graph->nodes.count; i++) {
		struct node *node = &graph->nodes.items[i];

		if (!node->reached || node->instruction.flow != FLOW_INDIRECT_JUMP)
			continue;

		bool is_switch = may_use_table(&node->instruction) &&
				 looks_like_switch(graph, i, found_tables);

		node->leaves = !is_switch && !(node->instruction.flags & JUMP_STAYS_INSIDE) &&
			       !(may_use_table(&node->instruction) &&
				 stack_is_in_use(graph->module, node->instruction.address));
		any_inside |= !node->leaves;
		graph->has_unknown_jumps |= !node->leaves && !(is_switch && found_tables);
	}
	return any_inside;
}
