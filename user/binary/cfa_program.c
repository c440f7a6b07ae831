#include "binary/cfa_program.h"

#include <dwarf.h>

#define MAX_REMEMBERED 32
#define NEGATE_RA_STATE_WITH_PC 0x2c

struct machine {
	const struct cfa_program *program;
	struct cursor code;
	uint64_t distance;
	struct unwind_row *row, initial, remembered[MAX_REMEMBERED];
	struct register_rule ignored;
	size_t depth;
};

static uint64_t operand(struct machine *machine)
{
	return cursor_leb(&machine->code, false);
}

static uint64_t register_operand(struct machine *machine)
{
	return operand(machine) - machine->program->first_register;
}

static int64_t factored_operand(struct machine *machine)
{
	return (int64_t)(cursor_leb(&machine->code, true) * machine->program->data_alignment);
}

static bool read_expression(struct machine *machine, enum rule_kind kind,
			    struct register_rule *rule)
{
	uint64_t size = operand(machine);

	if (size > cursor_left(&machine->code) || size > INT32_MAX)
		return false;
	*rule = (struct register_rule){ kind, (int32_t)size, machine->code.at };
	machine->code.at += size;
	return true;
}

static bool set_rule(struct register_rule *rule, enum rule_kind kind, uint64_t value)
{
	*rule = (struct register_rule){ kind, (int32_t)value, NULL };
	return true;
}

/* False for an instruction that is not known. */
static bool change_register(struct machine *machine, uint8_t opcode, uint64_t number)
{
	bool is_unwound = number < UNWOUND_REGISTERS;
	struct register_rule *rule =
		is_unwound ? &machine->row->registers[number] : &machine->ignored;
	uint64_t alignment = machine->program->data_alignment;

	switch (opcode) {
	case DW_CFA_offset:
	case DW_CFA_offset_extended:
		return set_rule(rule, RULE_SAVED_AT_CFA, operand(machine) * alignment);
	case DW_CFA_offset_extended_sf:
		return set_rule(rule, RULE_SAVED_AT_CFA, (uint64_t)factored_operand(machine));
	case DW_CFA_GNU_negative_offset_extended:
		return set_rule(rule, RULE_SAVED_AT_CFA, -operand(machine) * alignment);
	case DW_CFA_val_offset:
		return set_rule(rule, RULE_CFA, operand(machine) * alignment);
	case DW_CFA_val_offset_sf:
		return set_rule(rule, RULE_CFA, (uint64_t)factored_operand(machine));
	case DW_CFA_register:
		return set_rule(rule, RULE_REGISTER, register_operand(machine));
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		return set_rule(rule, opcode == DW_CFA_undefined ? RULE_UNDEFINED : RULE_SAME, 0);
	case DW_CFA_restore:
	case DW_CFA_restore_extended:
		if (is_unwound)
			*rule = machine->initial.registers[number];
		return true;
	case DW_CFA_expression:
		return read_expression(machine, RULE_SAVED_AT_EXPRESSION, rule);
	case DW_CFA_val_expression:
		return read_expression(machine, RULE_EXPRESSION, rule);
	default:
		return false;
	}
}

static bool change_row(struct machine *machine, uint8_t opcode)
{
	struct unwind_row *row = machine->row;

	switch (opcode) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		set_rule(&row->cfa, RULE_REGISTER, register_operand(machine));
		__attribute__((fallthrough));
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		row->cfa_offset = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset
					  ? (int64_t)operand(machine)
					  : factored_operand(machine);
		return true;
	case DW_CFA_def_cfa_register:
		return row->cfa.kind == RULE_REGISTER &&
		       set_rule(&row->cfa, RULE_REGISTER, register_operand(machine));
	case DW_CFA_def_cfa_expression:
		return read_expression(machine, RULE_EXPRESSION, &row->cfa);
	case DW_CFA_remember_state:
		if (machine->depth == MAX_REMEMBERED)
			return false;
		machine->remembered[machine->depth++] = *row;
		return true;
	case DW_CFA_restore_state:
		if (!machine->depth)
			return false;
		*row = machine->remembered[--machine->depth];
		return true;
	/* The unwinder strips a signature whether or not these say that there is one. */
	case DW_CFA_AARCH64_negate_ra_state:
	case NEGATE_RA_STATE_WITH_PC:
	case DW_CFA_nop:
		return true;
	case DW_CFA_GNU_args_size:
		operand(machine);
		return true;
	default:
		return change_register(machine, opcode, register_operand(machine));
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
		return byte & 0xc0 ? change_register(machine, opcode,
						     (uint64_t)(byte & 0x3f) -
							     machine->program->first_register)
				   : change_row(machine, opcode);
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

bool cfa_program_run(const struct cfa_program *program, uint64_t distance, struct unwind_row *row)
{
	struct machine machine; /* not cleared, as it is large and the planner runs very many */

	machine.program = program;
	machine.distance = machine.depth = 0;
	machine.row = row;
	machine.initial = *row = (struct unwind_row){ 0 };
	if (!run_until(&machine, program->initial, distance))
		return false;
	machine.initial = *row;
	return run_until(&machine, program->instructions, distance) && row->cfa.kind != RULE_SAME;
}
