#include "explain/unwind_rules.h"

#include <dwarf.h>
#include <string.h>

#define MAX_OPERANDS 8

static uint64_t unprobed_word(const struct uprobe_changes *uprobes, uint64_t location,
			      uint64_t word)
{
	if (!uprobes || word != uprobes->trampoline)
		return word;
	for (size_t i = 0; i < uprobes->return_count && i < MAX_PROBED_RETURNS; i++)
		if (uprobes->returns[i].location == location)
			return uprobes->returns[i].address;
	return word;
}

bool frame_state_read(const struct frame_state *state, uint64_t address, uint64_t *word)
{
	uint64_t offset = address - state->stack_start, size = cursor_left(&state->stack);

	if (offset > size || size - offset < sizeof(*word))
		return false;
	memcpy(word, state->stack.at + offset, sizeof(*word));
	*word = unprobed_word(state->uprobes, address, *word);
	return true;
}

static bool combine(uint8_t operation, uint64_t *left, uint64_t right)
{
	switch (operation) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right % 64;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

static bool read_value(uint8_t operation, struct cursor *code, const struct frame_state *state,
		       uint64_t *value)
{
	unsigned which = operation - DW_OP_breg0 - state->cpu->first_dwarf_register;

	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
		*value = operation - DW_OP_lit0;
	else if (operation <= DW_OP_breg31 && which < UNWOUND_REGISTERS)
		*value = state->registers[which] + cursor_leb(code, true);
	else if (operation == DW_OP_constu || operation == DW_OP_consts)
		*value = cursor_leb(code, operation == DW_OP_consts);
	else
		return false;
	return true;
}

/* The operations of the PLT, signal frames, realigned stacks and OpenSSL's assembly. */
static bool evaluate(const struct register_rule *rule, struct frame_state *state, uint64_t *value)
{
	struct cursor code = cursor_over(rule->expression, (size_t)rule->value);
	uint64_t stack[MAX_OPERANDS] = { *value }, *top = stack;

	for (bool is_sound = true; cursor_left(&code);) {
		uint8_t operation = (uint8_t)cursor_unsigned(&code, 1);

		if (top + 1 < stack + MAX_OPERANDS && read_value(operation, &code, state, top + 1))
			top++;
		else if (operation == DW_OP_deref)
			is_sound = frame_state_read(state, *top, top);
		else if (operation == DW_OP_plus_uconst)
			*top += cursor_leb(&code, false);
		else if (top > stack && combine(operation, top - 1, *top))
			top--;
		else
			is_sound = false;
		if (!is_sound || code.overrun)
			return false;
	}
	*value = *top;
	return true;
}

static bool apply(const struct register_rule *rule, struct frame_state *state, uint64_t cfa,
		  uint64_t *value)
{
	switch (rule->kind) {
	case RULE_SAVED_AT_CFA:
		return frame_state_read(state, cfa + (uint64_t)rule->value, value);
	case RULE_CFA:
		*value = cfa + (uint64_t)rule->value;
		return true;
	case RULE_REGISTER:
		*value = state->registers[(uint32_t)rule->value % UNWOUND_REGISTERS];
		return (uint32_t)rule->value < UNWOUND_REGISTERS;
	case RULE_SAVED_AT_EXPRESSION:
		return evaluate(rule, state, &cfa) && frame_state_read(state, cfa, value);
	case RULE_EXPRESSION:
		*value = cfa;
		return evaluate(rule, state, value);
	default:
		return false;
	}
}

bool rules_find_cfa(const struct unwind_row *row, struct frame_state *state, uint64_t *cfa)
{
	if (!apply(&row->cfa, state, 0, cfa))
		return false;
	*cfa += row->cfa.kind == RULE_REGISTER ? (uint64_t)row->cfa_offset : 0;
	return true;
}

/*
 * A register whose saved copy cannot be read keeps its value. That is right in an epilogue, where
 * it has been popped and the copy is below the stack pointer.
 */
bool rules_restore(const struct unwind_row *row, struct frame_state *state, uint64_t cfa)
{
	unsigned program_counter = state->cpu->dwarf_program_counter;
	unsigned link = state->cpu->dwarf_return_address;
	uint64_t restored[UNWOUND_REGISTERS];

	memcpy(restored, state->registers, sizeof(restored));
	restored[program_counter] = state->registers[link];
	if (!(state->link_is_live && row->registers[link].kind == RULE_SAME) &&
	    !apply(&row->registers[link], state, cfa, &restored[program_counter]))
		return false;
	for (unsigned i = 0; i < UNWOUND_REGISTERS; i++)
		if (i != program_counter && row->registers[i].kind != RULE_SAME)
			apply(&row->registers[i], state, cfa, &restored[i]);
	memcpy(state->registers, restored, sizeof(restored));
	return true;
}
