/* Follows constants and addresses through the registers, to see the arguments of a call. */
#include "arch/arm64/operations.h"

#define LAST_LOST_IN_CALLS 18

static const struct value unknown_value = { .kind = VALUE_UNKNOWN };

/* What the instruction leaves in the register that it writes. */
static struct value value_written(uint32_t word, uint64_t address, const struct value *registers)
{
	struct value source = registers[A64_RN(word)];

	if (A64_IS_ADR(word) || A64_IS_ADRP(word))
		return value_of(VALUE_ADDRESS, a64_relative_address(word, address));
	if ((word & 0x7f800000) == 0x52800000) /* movz */
		return value_of(VALUE_NUMBER, (uint64_t)a64_bits(word, 5, 16)
						      << 16 * a64_bits(word, 21, 2));
	if ((word & 0x7fe0ffe0) == 0x2a0003e0) /* mov */
		return A64_RM(word) == A64_SP ? value_of(VALUE_NUMBER, 0) : registers[A64_RM(word)];

	bool is_in_file = source.kind == VALUE_ADDRESS && !source.is_loaded;

	if (is_in_file && A64_IS_ADD_CONSTANT(word))
		return value_of(VALUE_ADDRESS, source.number + (uint64_t)a64_added_constant(word));
	if (is_in_file && A64_IS_LOAD_WORD(word))
		return value_stored_at(source.number + a64_load_offset(word));
	if (A64_IS_ADD_CONSTANT(word) || A64_IS_SUB_CONSTANT(word) ||
	    (word & 0xff800000) == 0x92000000) /* and */
		return value_near(source);
	return unknown_value;
}

void a64_track_values(const uint8_t *bytes, size_t available, uint64_t address,
		      struct value registers[MAX_REGISTERS])
{
	struct instruction instruction;

	a64_decode(bytes, available, address, false, &instruction);
	if (instruction.flow == FLOW_INVALID)
		return;

	uint32_t word = a64_word(bytes);

	if ((word & 0x3e400000) == 0x28400000) /* ldp writes a second one */
		registers[a64_bits(word, 10, 5)] = unknown_value;
	if (instruction.written_register != NO_REGISTER)
		registers[instruction.written_register] = value_written(word, address, registers);
	for (int i = 0; instruction.flow == FLOW_CALL && i <= LAST_LOST_IN_CALLS; i++)
		registers[i] = unknown_value;
}
