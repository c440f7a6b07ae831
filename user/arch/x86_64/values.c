/* Follows constants and addresses through the registers, to see the arguments of a call. */
#include "arch/x86_64/decoded.h"

static const struct value unknown_value = { .kind = VALUE_UNKNOWN };

static struct value value_in(ZydisRegister which, const struct value *registers)
{
	uint8_t word = x86_saved_register(full_register(which));

	return word == NO_REGISTER ? unknown_value : registers[word];
}

/* What the instruction leaves in its first operand, a register. `next` is where it ends. */
static struct value value_written(const struct decoded *decoded, uint64_t next,
				  const struct value *registers)
{
	const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
	ZydisMnemonic mnemonic = decoded->head.mnemonic;
	bool is_constant = from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	if (mnemonic == ZYDIS_MNEMONIC_MOV && is_constant)
		return value_of(VALUE_NUMBER, from->imm.value.u);
	if (mnemonic == ZYDIS_MNEMONIC_MOV && from->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return value_in(from->reg.value, registers);
	if (mnemonic == ZYDIS_MNEMONIC_LEA && from->mem.base == ZYDIS_REGISTER_RIP)
		return value_of(VALUE_ADDRESS, next + (uint64_t)from->mem.disp.value);
	if (mnemonic == ZYDIS_MNEMONIC_MOV && from->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	    from->mem.base == ZYDIS_REGISTER_RIP && from->size == 64)
		return value_stored_at(next + (uint64_t)from->mem.disp.value);
	if (mnemonic == ZYDIS_MNEMONIC_LEA && from->mem.index == ZYDIS_REGISTER_NONE)
		return value_near(value_in(from->mem.base, registers));
	if ((mnemonic == ZYDIS_MNEMONIC_AND || mnemonic == ZYDIS_MNEMONIC_ADD) && is_constant)
		return value_near(value_in(to->reg.value, registers));
	return unknown_value;
}

void x86_track_values(const uint8_t *bytes, size_t available, uint64_t address,
		      struct value registers[MAX_REGISTERS])
{
	static const uint8_t lost_in_calls[] = { WORD_OF(rax), WORD_OF(rcx), WORD_OF(rdx),
						 WORD_OF(rsi), WORD_OF(rdi), WORD_OF(r8),
						 WORD_OF(r9),  WORD_OF(r10), WORD_OF(r11) };
	struct decoded decoded;

	if (!x86_decode_bytes(bytes, available, &decoded))
		return;
	for (int i = 0; i < decoded.head.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded.operands[i];
		uint8_t word = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
				       ? x86_saved_register(full_register(operand->reg.value))
				       : NO_REGISTER;

		if (word != NO_REGISTER && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			registers[word] =
				i == 0 ? value_written(&decoded, address + decoded.head.length,
						       registers)
				       : unknown_value;
	}
	for (size_t i = 0;
	     decoded.head.mnemonic == ZYDIS_MNEMONIC_CALL && i < sizeof(lost_in_calls); i++)
		registers[lost_in_calls[i]] = unknown_value;
}
