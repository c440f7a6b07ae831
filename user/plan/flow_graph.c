#include "plan/flow_graph.h"

#include <string.h>

#include "base/error.h"
#include "plan/jump_tables.h"
#include "plan/loops.h"
#include "plan/patches.h"

#define MAX_CODE (4U << 20)
#define MAX_PARTS 16
#define MAX_DECODINGS 8

void flow_graph_deinit(struct flow_graph *graph)
{
	vec_free(&graph->nodes);
	vec_free(&graph->edges);
	vec_free(&graph->parts);
	vec_free(&graph->pending);
	decoding_cache_destroy(graph->cache);
	graph->cache = NULL;
}

static int give_up(struct flow_graph *graph, enum skip skip)
{
	graph->skip = graph->skip ?: skip;
	return 0;
}

const struct part *flow_graph_part(const struct flow_graph *graph, uint64_t address)
{
	vec_for_each(part, &graph->parts)
		if (range_contains(part->range, address))
			return part;
	return NULL;
}

uint32_t flow_graph_node(const struct flow_graph *graph, uint64_t address)
{
	const struct part *part = flow_graph_part(graph, address);

	if (!part)
		return NO_NODE;

	VEC(struct node) nodes = { graph->nodes.items + part->first_node, part->node_count, 0 };
	size_t at = vec_partition(&nodes, node, node->instruction.address < address);

	if (at == nodes.count || nodes.items[at].instruction.address != address)
		return NO_NODE;
	return part->first_node + (uint32_t)at;
}

bool stack_is_in_use(const struct module *module, uint64_t address)
{
	struct cfa_rule rule;

	return eh_frame_cfa(&module->eh_frame, address, &rule) &&
	       (rule.dwarf_register != module->file.cpu->dwarf_stack_pointer ||
		rule.offset != module->file.cpu->return_address_size);
}

struct address_range function_around(const struct module *module, uint64_t address)
{
	const struct unwind_range *unwind = eh_frame_find(&module->eh_frame, address);
	const struct symbol *symbol = symbol_table_find(&module->symbols, address);

	if (symbol && symbol->size)
		return (struct address_range){ symbol->address, symbol->size };
	return unwind ? unwind->range : (struct address_range){ 0 };
}

/* Bounds the work on a file whose symbols overlap, and so cover the same code many times. */
static bool may_decode(struct module *module, uint64_t size)
{
	uint64_t most = 0;

	vec_for_each(segment, &module->file.segments)
		most += segment->is_code ? MAX_DECODINGS * segment->size : 0;
	if (__atomic_add_fetch(&module->decoded_bytes, size, __ATOMIC_RELAXED) <= most)
		return true;
	__atomic_sub_fetch(&module->decoded_bytes, size, __ATOMIC_RELAXED);
	return false;
}

/* Constants among the code may decode as anything, and may follow a call that never returns. */
static void mark_literals(struct flow_graph *graph, const struct part *part)
{
	for (uint32_t i = part->first_node; i < graph->nodes.count; i++) {
		const struct instruction load = graph->nodes.items[i].instruction;

		for (uint8_t at = 0; at < load.literal_size; at += load.length) {
			uint32_t index = flow_graph_node(graph, load.reference + at);

			if (index != NO_NODE)
				graph->nodes.items[index].instruction =
					(struct instruction){ .address = load.reference + at,
							      .length = load.length,
							      .flow = FLOW_STOP,
							      .probing = PROBING_NEVER,
							      .flags = IS_PADDING,
							      .written_register = NO_REGISTER };
		}
	}
}

/*
 * No probe goes from an exclusive load to the last exclusive store before the next such load. If
 * the store is elsewhere, as in a cold part, none goes in the rest of this one.
 */
static void mark_exclusives(struct flow_graph *graph, const struct part *part)
{
	bool store_follows = false;
	uint32_t end = (uint32_t)graph->nodes.count;

	for (uint32_t i = end; i-- > part->first_node;) {
		struct instruction *instruction = &graph->nodes.items[i].instruction;

		store_follows |= instruction->flags & ENDS_EXCLUSIVE;
		if (store_follows)
			instruction->probing = PROBING_NEVER;
		if (!(instruction->flags & BEGINS_EXCLUSIVE))
			continue;
		for (uint32_t later = i; !store_follows && later < end; later++)
			graph->nodes.items[later].instruction.probing = PROBING_NEVER;
		store_follows = false;
		end = i;
	}
}

static int add_part(struct flow_graph *graph, struct address_range range)
{
	struct elf_file *file = &graph->module->file;
	struct part part = { .range = range,
			     .first_node = (uint32_t)graph->nodes.count,
			     .unwind = eh_frame_find(&graph->module->eh_frame, range.start) };
	size_t available;
	const uint8_t *bytes = elf_file_bytes(file, range.start, &available);

	if (!range.size || range.size > available || !elf_file_is_code(file, range.start))
		return give_up(graph, SKIP_NO_SIZE);
	if (graph->nodes.count + range.size > MAX_CODE || graph->parts.count == MAX_PARTS)
		return give_up(graph, SKIP_TOO_LARGE);
	if (patches_touch(graph->patches, graph->module, range))
		return give_up(graph, SKIP_PATCHED);
	if (!may_decode(graph->module, range.size))
		return give_up(graph, SKIP_SHARED_CODE);
	for (uint64_t at = 0; at < range.size; part.node_count++) {
		TRY(vec_push(&graph->nodes,
			     (struct node){ .first_in = NO_EDGE, .first_out = NO_EDGE }));

		struct node *node = vec_last(&graph->nodes);

		decoding_cache_decode(graph->cache, bytes + at, range.size - at, range.start + at,
				      file->is_fixed_address, &node->instruction);
		at += node->instruction.length;
		node->ends_part = at == range.size;
	}
	TRY(vec_push(&graph->parts, part));
	mark_literals(graph, &part);
	mark_exclusives(graph, &part);
	return 0;
}

/*
 * Whether a jump to `target` goes to a cold part of this function, not to another function. In a
 * stripped file a cold part is known by being entered mid-frame, in its middle, or on a condition.
 */
static bool find_cold_part(const struct flow_graph *graph, const struct instruction *jump,
			   struct address_range *range)
{
	const struct module *module = graph->module;
	const struct symbol *symbol = symbol_table_find(&module->symbols, jump->target);

	if (symbol) {
		*range = (struct address_range){ symbol->address, symbol->size };
		return symbol_is_cold_part(symbol);
	}

	const struct unwind_range *unwind = eh_frame_find(&module->eh_frame, jump->target);

	if (!unwind || elf_file_is_stub(&module->file, jump->target) ||
	    symbol_table_find(&module->symbols, unwind->range.start))
		return false;
	*range = unwind->range;
	return jump->target != range->start || stack_is_in_use(module, jump->target) ||
	       (jump->flow == FLOW_BRANCH && range->start < graph->parts.items[0].range.start);
}

static int reach(struct flow_graph *graph, uint32_t index)
{
	if (graph->nodes.items[index].reached)
		return 0;
	graph->nodes.items[index].reached = true;
	return vec_push(&graph->pending, index);
}

static int add_edge(struct flow_graph *graph, uint32_t from, uint32_t to, bool taken)
{
	struct node *nodes = graph->nodes.items;

	TRY(vec_push(&graph->edges,
		     (struct edge){ from, to, nodes[to].first_in, nodes[from].first_out, taken }));
	nodes[to].first_in = nodes[from].first_out = (uint32_t)graph->edges.count - 1;
	return reach(graph, to);
}

static int follow_jump(struct flow_graph *graph, uint32_t index)
{
	struct instruction jump = graph->nodes.items[index].instruction;
	struct address_range cold;

	if (!flow_graph_part(graph, jump.target)) {
		if (!find_cold_part(graph, &jump, &cold)) {
			graph->nodes.items[index].leaves = true;
			return 0;
		}
		TRY(add_part(graph, cold));
	}

	uint32_t target = flow_graph_node(graph, jump.target);

	return target == NO_NODE ? give_up(graph, SKIP_DATA_IN_CODE)
				 : add_edge(graph, index, target, true);
}

static int follow_node(struct flow_graph *graph, uint32_t index)
{
	const struct node node = graph->nodes.items[index];
	uint64_t target = node.instruction.target;
	enum flow flow = node.instruction.flow;

	if (flow == FLOW_INVALID)
		return give_up(graph, SKIP_DATA_IN_CODE);
	if (flow == FLOW_CALL && target != graph->parts.items[0].range.start &&
	    flow_graph_part(graph, target))
		return give_up(graph, SKIP_CALLS_INTO_ITSELF);
	if (flow == FLOW_JUMP || flow == FLOW_BRANCH)
		TRY(follow_jump(graph, index));
	if (node.ends_part ||
	    (flow != FLOW_NEXT && flow != FLOW_CALL && flow != FLOW_SLOW && flow != FLOW_BRANCH))
		return 0;
	return add_edge(graph, index, index + 1, false);
}

static int follow_pending(struct flow_graph *graph)
{
	while (graph->pending.count && !graph->skip)
		TRY(follow_node(graph, graph->pending.items[--graph->pending.count]));
	return 0;
}

static int enter_indirectly(struct flow_graph *graph, uint32_t index)
{
	graph->nodes.items[index].entered_indirectly = true;
	TRY(reach(graph, index));
	return follow_pending(graph);
}

static bool is_own_cold_part(const struct flow_graph *graph, const struct symbol *symbol)
{
	size_t length = graph->name ? strlen(graph->name) : 0;

	return symbol && length && symbol_is_cold_part(symbol) &&
	       strncmp(symbol->name, graph->name, length) == 0 &&
	       strncmp(symbol->name + length, ".cold", 5) == 0;
}

static int enter_from_table(struct flow_graph *graph, uint64_t target)
{
	const struct symbol *symbol = symbol_table_find(&graph->module->symbols, target);

	if (!flow_graph_part(graph, target) && is_own_cold_part(graph, symbol))
		TRY(add_part(graph, (struct address_range){ symbol->address, symbol->size }));

	uint32_t index = flow_graph_node(graph, target);

	return index == NO_NODE ? 0 : enter_indirectly(graph, index);
}

/* A function that reads or points into its own code may keep data there. */
static void check_references(struct flow_graph *graph)
{
	vec_for_each(node, &graph->nodes) {
		uint64_t reference = node->instruction.reference;

		if (node->reached && !node->instruction.literal_size &&
		    reference != graph->parts.items[0].range.start &&
		    flow_graph_part(graph, reference))
			give_up(graph, SKIP_DATA_IN_CODE);
	}
}

/*
 * Code that only the unwinder or an unreadable jump table leads to. It is trusted only inside an
 * unwind entry, and it has to decode and branch cleanly like the rest.
 */
static int enter_remaining_code(struct flow_graph *graph, bool has_switch)
{
	for (uint32_t i = 0; i < graph->nodes.count && !graph->skip; i++) {
		const struct node *node = &graph->nodes.items[i];

		if (node->reached || node->instruction.flags & IS_PADDING)
			continue;

		const struct part *part = flow_graph_part(graph, node->instruction.address);
		bool has_landing_pads = part->unwind && part->unwind->has_landing_pads;

		if (!has_landing_pads && !has_switch)
			continue;
		if (!part->unwind && graph->has_unknown_jumps)
			return give_up(graph, SKIP_UNKNOWN_JUMPS);
		if (part->unwind)
			TRY(enter_indirectly(graph, i));
	}
	return 0;
}

static int follow_indirect_jumps(struct flow_graph *graph)
{
	AUTO_VEC struct addresses targets = { 0 };
	bool has_switch = false;

	if (graph->skip)
		return 0;
	TRY(jump_tables_find_targets(graph, &targets));
	vec_for_each(target, &targets.list)
		TRY(enter_from_table(graph, *target));
	has_switch = jump_tables_classify(graph, targets.list.count > 0);
	TRY(enter_remaining_code(graph, has_switch));
	/* Again, for the jumps in code that was just found. */
	jump_tables_classify(graph, targets.list.count > 0);
	return 0;
}

int flow_graph_build(struct flow_graph *graph, struct module *module, struct address_range range,
		     const char *name)
{
	graph->module = module;
	graph->cpu = module->file.cpu;
	graph->name = name;
	graph->skip = SKIP_NONE;
	graph->has_unknown_jumps = false;
	graph->return_slot = 0;
	graph->nodes.count = graph->edges.count = graph->parts.count = graph->pending.count = 0;

	if (!graph->cache)
		TRY(decoding_cache_create(graph->cpu, &graph->cache));
	TRY(add_part(graph, range));
	if (graph->skip)
		return 0;
	TRY(reach(graph, 0));
	TRY(follow_pending(graph));
	check_references(graph);
	TRY(follow_indirect_jumps(graph));
	check_references(graph);
	return graph->skip ? 0 : loops_mark(graph);
}
