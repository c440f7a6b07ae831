#include "plan/sites.h"

#include "base/error.h"

/* Instructions between a site and the true entry or exit go untimed, so they are few. */
#define LONGEST_SLIDE 32
/* Passing this many emulated sites still costs less than stepping one return. */
#define MAX_EXIT_SITES 6
#define LONGEST_STACK_CHECK 8
#define LONGEST_EPILOGUE 12
#define MAX_SITES 4096

/* The frame's address, seen from one instruction. */
struct frame_rule {
	bool from_frame_pointer;
	int64_t offset;
};

struct exit_edge {
	uint32_t node;
	bool taken;
	struct frame_rule rule;
};

struct exit_cover {
	struct exit_edge edges[MAX_EXIT_SITES];
	size_t count;
};

struct chooser {
	const struct flow_graph *graph;
	const struct site_rules *rules;
	struct site_choice *choice;
	uint32_t entry;
	enum probing dearest_exit; /* of the sites that may stand in for a return */
};

static const struct node *node_at(const struct chooser *chooser, uint32_t index)
{
	return &chooser->graph->nodes.items[index];
}

static bool can_probe(const struct chooser *chooser, const struct instruction *instruction)
{
	const struct flow_graph *graph = chooser->graph;

	if (graph->module->file.is_go && instruction->written_register != NO_REGISTER &&
	    instruction->written_register == graph->cpu->go_temporary_register)
		return false;
	return instruction->probing != PROBING_NEVER &&
	       !(chooser->rules->avoid_calls && instruction->flow == FLOW_CALL);
}

static bool agrees_with_unwind_table(const struct chooser *chooser, uint32_t index,
				     struct frame_rule rule)
{
	const struct cpu *cpu = chooser->graph->cpu;
	unsigned base =
		rule.from_frame_pointer ? cpu->dwarf_frame_pointer : cpu->dwarf_stack_pointer;
	struct cfa_rule cfa;

	/* For arm64, clang before 15 describes no epilogue. Counting from the entry is proof too.
	 */
	if (cpu_has_link_register(cpu) && !rule.from_frame_pointer &&
	    node_at(chooser, index)->position.stack == -rule.offset)
		return true;
	if (!eh_frame_cfa(&chooser->graph->module->eh_frame,
			  node_at(chooser, index)->instruction.address, &cfa))
		return true;
	return cfa.dwarf_register != base || cfa.offset == rule.offset + cpu->return_address_size;
}

static struct chosen_site new_site(const struct chooser *chooser, uint32_t index,
				   struct frame_rule rule)
{
	const struct instruction *instruction = &node_at(chooser, index)->instruction;

	return (struct chosen_site){
		.address = instruction->address,
		.probe = { .callee = NO_FUNCTION,
			   .frame_offset = (int32_t)rule.offset,
			   .function_offset = (int32_t)(instruction->address -
							node_at(chooser, 0)->instruction.address),
			   .flags = rule.from_frame_pointer ? SITE_FROM_FRAME_POINTER : 0,
			   .kind = instruction->probing,
			   .condition = instruction->condition },
	};
}

/* One instruction gets one site, whatever it serves for. */
static int site_for(struct chooser *chooser, uint32_t index, struct frame_rule rule,
		    struct chosen_site **out)
{
	vec_for_each(site, &chooser->choice->sites) {
		if (site->address == node_at(chooser, index)->instruction.address) {
			*out = site;
			return 0;
		}
	}
	TRY(vec_push(&chooser->choice->sites, new_site(chooser, index, rule)));
	*out = vec_last(&chooser->choice->sites);
	return 0;
}

static int give_up(struct chooser *chooser, enum skip skip)
{
	chooser->choice->skip = chooser->choice->skip ?: skip;
	return 0;
}

static bool has_one_way_in(const struct chooser *chooser, uint32_t index)
{
	const struct node *node = node_at(chooser, index);

	return !node->entered_indirectly && node->first_in != NO_EDGE &&
	       chooser->graph->edges.items[node->first_in].next_in == NO_EDGE;
}

/* Whether the code at `index` calls something and then starts the function again. */
static bool grows_stack_and_restarts(const struct flow_graph *graph, uint32_t index)
{
	bool has_called = false;

	for (uint32_t i = index; i < graph->nodes.count && i < index + 2 * LONGEST_SLIDE; i++) {
		const struct instruction *instruction = &graph->nodes.items[i].instruction;

		has_called |= instruction->flow == FLOW_CALL;
		if (instruction->flow != FLOW_NEXT && instruction->flow != FLOW_CALL)
			return has_called && instruction->flow == FLOW_JUMP &&
			       instruction->target == graph->parts.items[0].range.start;
	}
	return false;
}

/* Go checks its stack first and may start again, so a call really begins after that check. */
static uint32_t skip_stack_check(const struct flow_graph *graph)
{
	uint32_t after = 0;

	for (uint32_t i = 0; graph->module->file.is_go && i < LONGEST_STACK_CHECK &&
			     !graph->nodes.items[i].ends_part;
	     i++) {
		const struct instruction *instruction = &graph->nodes.items[i].instruction;

		if (instruction->flow == FLOW_BRANCH &&
		    grows_stack_and_restarts(graph, flow_graph_node(graph, instruction->target)))
			after = i + 1;
		else if (instruction->flow != FLOW_NEXT || instruction->stack_change != CHANGE_NONE)
			break;
	}
	return after;
}

/* The first emulated instruction that runs exactly once per call, else the first probeable one. */
static uint32_t slide_entry(const struct chooser *chooser, uint32_t first, struct frame_rule *found)
{
	struct frame_rule rule = { 0 };
	uint32_t best = NO_NODE;

	for (uint32_t i = first; i < first + LONGEST_SLIDE; i++) {
		const struct instruction *instruction = &node_at(chooser, i)->instruction;
		bool is_emulated = instruction->probing == PROBING_EMULATED;

		if (can_probe(chooser, instruction) && (best == NO_NODE || is_emulated) &&
		    agrees_with_unwind_table(chooser, i, rule)) {
			best = i;
			*found = rule;
			if (is_emulated)
				break;
		}
		if (chooser->rules->reads_arguments && !(instruction->flags & IS_LANDING_MARK))
			break;
		if (instruction->flow != FLOW_NEXT || node_at(chooser, i)->ends_part ||
		    instruction->flags & WRITES_LINK_REGISTER || !has_one_way_in(chooser, i + 1) ||
		    (instruction->stack_change != CHANGE_NONE &&
		     instruction->stack_change != CHANGE_ADD))
			break;
		rule.offset -= instruction->stack_amount;
	}
	return best;
}

static int choose_entry(struct chooser *chooser)
{
	uint32_t first = skip_stack_check(chooser->graph);
	struct frame_rule rule = { 0 };
	struct chosen_site *site;

	chooser->entry = slide_entry(chooser, first, &rule);
	if (chooser->entry == NO_NODE)
		return give_up(chooser, SKIP_NO_PROBE_SITE);
	TRY(site_for(chooser, chooser->entry, rule, &site));
	site->probe.flags |= SITE_ENTRY;
	site->probe.return_slot = chooser->graph->return_slot;
	if (first ? !has_one_way_in(chooser, first)
		  : node_at(chooser, 0)->first_in != NO_EDGE ||
			    node_at(chooser, 0)->entered_indirectly)
		site->probe.flags |= SITE_REPEATS;
	return 0;
}

/* Turns the rule that holds after `instruction` into the one that holds before it. */
static bool step_back(const struct instruction *instruction, struct frame_rule *rule)
{
	enum register_change change =
		rule->from_frame_pointer ? instruction->frame_change : instruction->stack_change;

	if (!rule->from_frame_pointer)
		rule->offset += instruction->stack_amount;
	if (change == CHANGE_FROM_OTHER)
		rule->from_frame_pointer = !rule->from_frame_pointer;
	return change != CHANGE_UNKNOWN && rule->offset > INT32_MIN && rule->offset < INT32_MAX;
}

static bool add_exit_edge(const struct chooser *chooser, struct exit_cover *cover,
			  struct exit_edge edge)
{
	if (cover->count == MAX_EXIT_SITES ||
	    !agrees_with_unwind_table(chooser, edge.node, edge.rule))
		return false;
	cover->edges[cover->count++] = edge;
	return true;
}

/* The entry is probed anyway, so it costs nothing more. A site in a loop fires on every pass. */
static bool is_cheap_site(const struct chooser *chooser, uint32_t index)
{
	const struct node *node = node_at(chooser, index);
	enum probing probing = node->instruction.probing;

	if (node->instruction.condition == CONDITION_UNKNOWN ||
	    (chooser->graph->module->file.is_go && !can_probe(chooser, &node->instruction)))
		return false;
	if (node->instruction.flow == FLOW_RETURN && probing == PROBING_EMULATED)
		return true;
	return index == chooser->entry || (probing <= chooser->dearest_exit && !node->in_loop);
}

/*
 * Finds cheap sites that between them see every arrival at `index`, which runs straight to a
 * return.
 */
static bool cover_arrivals(const struct chooser *chooser, uint32_t index, struct frame_rule rule,
			   int distance, struct exit_cover *cover)
{
	const struct node *node = node_at(chooser, index);

	if (is_cheap_site(chooser, index))
		return add_exit_edge(chooser, cover, (struct exit_edge){ index, true, rule });
	if (index == 0 || node->entered_indirectly || distance == LONGEST_SLIDE ||
	    chooser->graph->has_unknown_jumps)
		return false;
	for (uint32_t at = node->first_in; at != NO_EDGE;
	     at = chooser->graph->edges.items[at].next_in) {
		const struct edge *edge = &chooser->graph->edges.items[at];
		const struct instruction *before = &node_at(chooser, edge->from)->instruction;
		struct frame_rule earlier = rule;
		bool covered;

		if (before->flow == FLOW_BRANCH)
			covered =
				is_cheap_site(chooser, edge->from) &&
				add_exit_edge(chooser, cover,
					      (struct exit_edge){ edge->from, edge->taken, rule });
		else
			covered = (before->flow == FLOW_NEXT || before->flow == FLOW_JUMP) &&
				  step_back(before, &earlier) &&
				  cover_arrivals(chooser, edge->from, earlier, distance + 1, cover);
		if (!covered)
			return false;
	}
	return true;
}

static int choose_exit(struct chooser *chooser, uint32_t index)
{
	struct frame_rule on_top = { 0 };
	struct exit_cover cover = { 0 };
	bool is_probeable = can_probe(chooser, &node_at(chooser, index)->instruction);

	if (!agrees_with_unwind_table(chooser, index, on_top))
		return give_up(chooser, SKIP_UNWIND_MISMATCH);
	/* A return that authenticates its address cannot be probed, but what leads to it can. */
	chooser->dearest_exit = is_probeable ? PROBING_EMULATED : PROBING_STEPPED;
	if (chooser->rules->reads_result || !cover_arrivals(chooser, index, on_top, 0, &cover)) {
		if (!is_probeable)
			return give_up(chooser, SKIP_NO_PROBE_SITE);
		cover = (struct exit_cover){ .edges = { { index, true, on_top } }, .count = 1 };
	}
	for (size_t i = 0; i < cover.count; i++) {
		struct chosen_site *site;

		TRY(site_for(chooser, cover.edges[i].node, cover.edges[i].rule, &site));
		*(cover.edges[i].taken ? &site->probe.if_taken : &site->probe.if_not_taken) =
			ACTION_EXIT;
	}
	return 0;
}

/*
 * arm64 cannot jump through memory, so with -fno-plt the slot is the last address that was formed
 * before the jump. That only suggests which callee to probe: BPF reads where the jump really goes.
 */
static uint64_t find_tail_slot(const struct chooser *chooser, uint32_t index)
{
	uint32_t earliest = cpu_has_link_register(chooser->graph->cpu)
				    ? index - MIN(index, LONGEST_EPILOGUE)
				    : index;

	while (index > earliest && !node_at(chooser, index)->instruction.reference)
		index--;
	return node_at(chooser, index)->instruction.reference;
}

static int choose_tail_call(struct chooser *chooser, uint32_t index)
{
	const struct instruction *jump = &node_at(chooser, index)->instruction;
	struct frame_rule on_top = { 0 };
	struct chosen_site *site;

	if (!agrees_with_unwind_table(chooser, index, on_top))
		return give_up(chooser, SKIP_SHARED_CODE);
	if (!can_probe(chooser, jump) || jump->condition == CONDITION_UNKNOWN)
		return give_up(chooser, SKIP_NO_PROBE_SITE);
	TRY(site_for(chooser, index, on_top, &site));
	site->probe.if_taken = ACTION_TAIL_CALL;
	site->tail_target = jump->target;
	if (jump->flags & JUMP_IS_COMPUTABLE) {
		site->probe.flags |= SITE_COMPUTED_JUMP;
		site->probe.jump = jump->jump;
		site->tail_slot =
			jump->jump.index == NO_REGISTER ? find_tail_slot(chooser, index) : 0;
	}
	return 0;
}

static int choose_exits(struct chooser *chooser)
{
	for (uint32_t i = 0; i < chooser->graph->nodes.count && !chooser->choice->skip; i++) {
		const struct node *node = node_at(chooser, i);

		if (chooser->choice->sites.count > MAX_SITES)
			return give_up(chooser, SKIP_TOO_MANY_EXITS);
		if (node->reached && node->instruction.flow == FLOW_RETURN)
			TRY(choose_exit(chooser, i));
		else if (node->reached && node->leaves)
			TRY(choose_tail_call(chooser, i));
	}
	return 0;
}

struct traits {
	bool calls_out, calls_itself, loops, makes_system_calls, touches_stack_addresses;
};

static struct traits find_traits(const struct flow_graph *graph)
{
	struct traits traits = { .loops = graph->has_unknown_jumps };

	vec_for_each(node, &graph->nodes) {
		const struct instruction *instruction = &node->instruction;
		enum flow flow = instruction->flow;

		if (!node->reached)
			continue;
		traits.calls_out |=
			flow == FLOW_CALL || flow == FLOW_STOP || node->leaves ||
			(node->ends_part && (flow == FLOW_NEXT || flow == FLOW_BRANCH) &&
			 !(instruction->flags & IS_PADDING));
		traits.calls_itself |= flow == FLOW_CALL &&
				       instruction->target == graph->parts.items[0].range.start;
		traits.loops |= node->in_loop || flow == FLOW_SLOW;
		traits.makes_system_calls |= instruction->flags & IS_SYSTEM_CALL;
		traits.touches_stack_addresses |= instruction->flags & COPIES_STACK_ADDRESS ||
						  instruction->stack_change == CHANGE_UNKNOWN;
	}
	return traits;
}

static bool accesses_return_address(const struct flow_graph *graph,
				    const struct instruction *instruction)
{
	bool from_frame = instruction->flags & ACCESSES_FROM_FRAME_POINTER;
	struct cfa_rule cfa;

	if (!(instruction->flags & (ACCESSES_FROM_FRAME_POINTER | ACCESSES_FROM_STACK_POINTER)) ||
	    instruction->stack_displacement < 0 ||
	    !eh_frame_cfa(&graph->module->eh_frame, instruction->address, &cfa))
		return false;
	return cfa.dwarf_register == (from_frame ? graph->cpu->dwarf_frame_pointer
						 : graph->cpu->dwarf_stack_pointer) &&
	       cfa.offset == instruction->stack_displacement + graph->cpu->return_address_size;
}

static bool return_probe_is_safe(const struct chooser *chooser, const struct traits *traits)
{
	const struct flow_graph *graph = chooser->graph;
	bool is_plain_leaf = graph->parts.items[0].unwind && !traits->calls_out &&
			     !traits->makes_system_calls && !traits->touches_stack_addresses;

	/* The kernel holds only 64 pending returns, so recursion would lose the rest. */
	if (traits->calls_itself ||
	    (chooser->rules->return_probes == RETURN_PROBES_ON_LEAVES && !is_plain_leaf))
		return false;
	vec_for_each(node, &graph->nodes)
		if (node->reached && accesses_return_address(graph, &node->instruction))
			return false;
	return true;
}

static bool return_probe_is_better(const struct chooser *chooser)
{
	const struct site_choice *choice = chooser->choice;
	bool steps_exit = false, tail_calls = false;

	vec_for_each(site, &choice->sites) {
		steps_exit |= site != choice->sites.items && site->probe.kind == SITE_STEPPED;
		tail_calls |= site->probe.if_taken == ACTION_TAIL_CALL;
	}

	/*
	 * A return probe needs the return address on top of the stack, so an entry site that comes
	 * after a push would have to move back to the first instruction.
	 */
	bool entry_stays = choice->sites.items[0].probe.frame_offset == 0;

	if (chooser->rules->return_probes == RETURN_PROBES_ON_LEAVES)
		return entry_stays && steps_exit;
	return tail_calls || (entry_stays ? choice->sites.count > 1 : steps_exit);
}

static int use_return_probe(struct chooser *chooser)
{
	struct site_choice *choice = chooser->choice;
	uint32_t index = choice->sites.items[0].probe.frame_offset == 0 ? chooser->entry : 0;
	struct chosen_site entry = new_site(chooser, index, (struct frame_rule){ 0 }), exit = entry;

	if (!can_probe(chooser, &node_at(chooser, index)->instruction))
		return 0;
	entry.probe.flags = SITE_ENTRY;
	exit.probe.kind = SITE_RETURN_PROBE;
	exit.probe.frame_offset = -chooser->graph->cpu->return_address_size;
	exit.probe.condition = CONDITION_ALWAYS;
	exit.probe.if_taken = ACTION_EXIT;
	choice->sites.items[0] = entry;
	choice->sites.count = 1;
	return vec_push(&choice->sites, exit);
}

int sites_choose(const struct flow_graph *graph, const struct site_rules *rules,
		 struct site_choice *choice)
{
	struct chooser chooser = { .graph = graph, .rules = rules, .choice = choice };
	struct traits traits = find_traits(graph);

	choice->skip = graph->skip;
	choice->sites.count = 0;
	choice->is_brief = !graph->skip && !traits.calls_out && !traits.loops;
	if (!choice->skip)
		TRY(choose_entry(&chooser));
	TRY(choose_exits(&chooser));
	if (choice->skip || rules->return_probes == RETURN_PROBES_NEVER ||
	    choice->sites.items[0].probe.flags & SITE_REPEATS ||
	    !return_probe_is_better(&chooser) || !return_probe_is_safe(&chooser, &traits))
		return 0;
	return use_return_probe(&chooser);
}
