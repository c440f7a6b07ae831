#include "symbols/cfa_program.h"

#include <dwarf.h>
#include <limits.h>

#define MOST_REMEMBERED 32
#define NO_RULE UINT_MAX

struct machine {
	const struct cfa_program *program;
	struct cursor code;
	uint64_t distance;
	struct cfa_rule rule, remembered[MOST_REMEMBERED];
	size_t depth;
};

static uint64_t operand(struct machine *machine)
{
	return cursor_leb(&machine->code, false);
}

static int64_t factored_operand(struct machine *machine)
{
	return (int64_t)(cursor_leb(&machine->code, true) * machine->program->data_alignment);
}

static bool skip_expression(struct machine *machine)
{
	uint64_t size = operand(machine);

	if (size > cursor_left(&machine->code))
		return false;
	machine->code.at += size;
	return true;
}

/* Those that say where a register is saved. False for one that is not known. */
static bool skip_instruction(struct machine *machine, uint8_t opcode)
{
	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_GNU_negative_offset_extended:
	case DW_CFA_register:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		operand(machine);
		__attribute__((fallthrough));
	case DW_CFA_offset:
	case DW_CFA_restore_extended:
	case DW_CFA_undefined:
	case DW_CFA_same_value:
	case DW_CFA_GNU_args_size:
		operand(machine);
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		operand(machine);
		return skip_expression(machine);
	default:
		return opcode == DW_CFA_nop || opcode == DW_CFA_restore;
	}
}

static bool change_rule(struct machine *machine, uint8_t opcode)
{
	struct cfa_rule *rule = &machine->rule;

	switch (opcode) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		rule->dwarf_register = (unsigned)operand(machine);
		__attribute__((fallthrough));
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		rule->offset = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset
				       ? (int64_t)operand(machine)
				       : factored_operand(machine);
		return true;
	case DW_CFA_def_cfa_register:
		if (rule->dwarf_register == NO_RULE)
			return false;
		rule->dwarf_register = (unsigned)operand(machine);
		return true;
	case DW_CFA_def_cfa_expression:
		rule->dwarf_register = NO_RULE;
		return skip_expression(machine);
	case DW_CFA_remember_state:
		if (machine->depth == MOST_REMEMBERED)
			return false;
		machine->remembered[machine->depth++] = *rule;
		return true;
	case DW_CFA_restore_state:
		if (!machine->depth)
			return false;
		*rule = machine->remembered[--machine->depth];
		return true;
	default:
		return skip_instruction(machine, opcode);
	}
}

static bool step(struct machine *machine)
{
	uint8_t byte = (uint8_t)cursor_unsigned(&machine->code, 1), opcode = byte & 0xc0 ?: byte;
	uint64_t advance;

	if (opcode == DW_CFA_advance_loc)
		advance = byte & 0x3f;
	else if (opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4)
		advance = cursor_unsigned(&machine->code, 1U << (opcode - DW_CFA_advance_loc1));
	else
		return change_rule(machine, opcode);
	machine->distance += advance * machine->program->code_alignment;
	return true;
}

static bool run_until(struct machine *machine, struct cursor code, uint64_t distance)
{
	for (machine->code = code; cursor_left(&machine->code) && machine->distance <= distance;)
		if (!step(machine) || machine->code.overrun)
			return false;
	return true;
}

bool cfa_program_run(const struct cfa_program *program, uint64_t distance, struct cfa_rule *rule)
{
	struct machine machine = { .program = program, .rule.dwarf_register = NO_RULE };

	if (!run_until(&machine, program->initial, distance) ||
	    !run_until(&machine, program->instructions, distance))
		return false;
	*rule = machine.rule;
	return rule->dwarf_register != NO_RULE;
}
