/* Recognises the fixed sequences that compilers and linkers emit. */
#include "arch/x86_64/decoded.h"

static bool stores_register(const struct decoded *decoded, ZydisRegister base)
{
	const ZydisDecodedOperand *to = &decoded->operands[0];

	return decoded->head.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       to->type == ZYDIS_OPERAND_TYPE_MEMORY && to->mem.segment == ZYDIS_REGISTER_FS &&
	       to->mem.base == base && to->mem.index == ZYDIS_REGISTER_NONE &&
	       decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
}

/* The offset is in the store itself, or one move before it fetches a constant or reads a slot. */
bool x86_find_thread_local_store(const uint8_t *bytes, size_t size, uint64_t address,
				 struct thread_local *variable)
{
	struct decoded first, second;
	const ZydisDecodedOperand *to = &first.operands[0], *from = &first.operands[1];

	*variable = (struct thread_local){ 0 };
	if (!x86_decode_bytes(bytes, size, &first))
		return false;
	if (stores_register(&first, ZYDIS_REGISTER_NONE)) {
		variable->offset = to->mem.disp.value;
		return true;
	}
	if (first.head.mnemonic != ZYDIS_MNEMONIC_MOV || to->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    !x86_decode_bytes(bytes + first.head.length, size - first.head.length, &second) ||
	    !stores_register(&second, to->reg.value) || second.operands[0].mem.disp.value)
		return false;
	if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		variable->offset = from->imm.value.s;
	else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY && from->mem.base == ZYDIS_REGISTER_RIP)
		variable->slot = address + first.head.length + (uint64_t)from->mem.disp.value;
	return variable->offset || variable->slot;
}

/* A stub is a jump through the slot, after an endbr64 if the file was built for CET. */
uint64_t x86_find_stub_slot(const uint8_t *bytes, size_t available, uint64_t address)
{
	struct instruction instruction;

	x86_decode(bytes, available, address, false, &instruction);
	if (instruction.flags & IS_LANDING_MARK) {
		size_t skipped = instruction.length;

		x86_decode(bytes + skipped, available - skipped, address + skipped, false,
			   &instruction);
	}
	return instruction.flow == FLOW_INDIRECT_JUMP ? instruction.reference : 0;
}

uint64_t x86_read_jump_table(struct cursor *entries, uint64_t table, int format)
{
	if (format == X86_TABLE_OF_ADDRESSES)
		return cursor_unsigned(entries, 8);
	return table + (uint64_t)(int32_t)cursor_unsigned(entries, 4);
}
