/* Describes an instruction in the planner's terms: flow of control, stack changes, operands. */
#include "arch/x86_64/decoded.h"

bool x86_decode_bytes(const uint8_t *bytes, size_t available, struct decoded *out)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, bytes, available, &out->head, out->operands));
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister which)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == which;
}

uint8_t x86_saved_register(ZydisRegister which)
{
	static const uint8_t words[] = {
		WORD_OF(rax), WORD_OF(rcx), WORD_OF(rdx), WORD_OF(rbx), WORD_OF(rsp), WORD_OF(rbp),
		WORD_OF(rsi), WORD_OF(rdi), WORD_OF(r8),  WORD_OF(r9),	WORD_OF(r10), WORD_OF(r11),
		WORD_OF(r12), WORD_OF(r13), WORD_OF(r14), WORD_OF(r15),
	};

	if (which < ZYDIS_REGISTER_RAX || which > ZYDIS_REGISTER_R15)
		return NO_REGISTER;
	return words[which - ZYDIS_REGISTER_RAX];
}

static enum flow flow_of(const struct decoded *decoded)
{
	const ZydisDecodedInstruction *head = &decoded->head;
	bool is_direct = decoded->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	if (head->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return FLOW_STOP;
	switch (head->mnemonic) {
	case ZYDIS_MNEMONIC_CALL:
		return FLOW_CALL;
	case ZYDIS_MNEMONIC_JMP:
		return is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return FLOW_RETURN;
	case ZYDIS_MNEMONIC_UD0:
	case ZYDIS_MNEMONIC_UD1:
	case ZYDIS_MNEMONIC_UD2:
	case ZYDIS_MNEMONIC_HLT:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
		return FLOW_STOP;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_CPUID:
	case ZYDIS_MNEMONIC_MWAITX:
	case ZYDIS_MNEMONIC_UMWAIT:
	case ZYDIS_MNEMONIC_TPAUSE:
	case ZYDIS_MNEMONIC_XEND:
	case ZYDIS_MNEMONIC_XABORT:
		return FLOW_SLOW;
	default:
		break;
	}
	if (head->meta.category == ZYDIS_CATEGORY_COND_BR)
		return FLOW_BRANCH;
	if (head->attributes &
	    (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE))
		return FLOW_SLOW;
	return FLOW_NEXT;
}

static void set_stack_change(struct instruction *out, enum register_change change, int64_t amount)
{
	out->stack_change = change;
	out->stack_amount = (int32_t)amount;
}

/* Called for an instruction that writes the stack pointer. */
static void describe_stack_change(const struct decoded *decoded, struct instruction *out)
{
	const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
	ZydisMnemonic mnemonic = decoded->head.mnemonic;
	bool sets_it = is_register(to, ZYDIS_REGISTER_RSP);
	bool by_constant = sets_it && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
			   from->imm.value.s != INT32_MIN;
	bool by_address =
		sets_it && mnemonic == ZYDIS_MNEMONIC_LEA && from->mem.index == ZYDIS_REGISTER_NONE;

	if (mnemonic == ZYDIS_MNEMONIC_CALL || mnemonic == ZYDIS_MNEMONIC_RET)
		set_stack_change(out, CHANGE_NONE, 0);
	else if (mnemonic == ZYDIS_MNEMONIC_PUSH)
		set_stack_change(out, CHANGE_ADD, -(decoded->head.operand_width / 8));
	else if (mnemonic == ZYDIS_MNEMONIC_POP && !sets_it)
		set_stack_change(out, CHANGE_ADD, decoded->head.operand_width / 8);
	else if (mnemonic == ZYDIS_MNEMONIC_LEAVE)
		set_stack_change(out, CHANGE_FROM_OTHER, 8);
	else if (mnemonic == ZYDIS_MNEMONIC_ADD && by_constant)
		set_stack_change(out, CHANGE_ADD, from->imm.value.s);
	else if (mnemonic == ZYDIS_MNEMONIC_SUB && by_constant)
		set_stack_change(out, CHANGE_ADD, -from->imm.value.s);
	else if (mnemonic == ZYDIS_MNEMONIC_MOV && sets_it && is_register(from, ZYDIS_REGISTER_RBP))
		set_stack_change(out, CHANGE_FROM_OTHER, 0);
	else if (by_address && from->mem.base == ZYDIS_REGISTER_RSP)
		set_stack_change(out, CHANGE_ADD, from->mem.disp.value);
	else if (by_address && from->mem.base == ZYDIS_REGISTER_RBP)
		set_stack_change(out, CHANGE_FROM_OTHER, from->mem.disp.value);
	else
		set_stack_change(out, CHANGE_UNKNOWN, 0);
}

static void describe_register(const struct decoded *decoded, const ZydisDecodedOperand *operand,
			      struct instruction *out)
{
	ZydisRegister which = full_register(operand->reg.value);
	bool is_move = decoded->head.mnemonic == ZYDIS_MNEMONIC_MOV;
	bool sets_frame = is_move && is_register(&decoded->operands[0], ZYDIS_REGISTER_RBP) &&
			  is_register(&decoded->operands[1], ZYDIS_REGISTER_RSP);

	if (!(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
		if (is_move && !sets_frame &&
		    (which == ZYDIS_REGISTER_RSP || which == ZYDIS_REGISTER_RBP))
			out->flags |= COPIES_STACK_ADDRESS |
				      (which == ZYDIS_REGISTER_RSP ? COPIES_STACK_POINTER : 0);
		return;
	}
	if (operand == &decoded->operands[0])
		out->written_register = x86_saved_register(which);
	if (which == ZYDIS_REGISTER_RSP)
		describe_stack_change(decoded, out);
	else if (which == ZYDIS_REGISTER_RBP)
		out->frame_change = sets_frame ? CHANGE_FROM_OTHER : CHANGE_UNKNOWN;
}

static bool is_thread_local(const ZydisDecodedOperand *operand)
{
	return operand->mem.segment == ZYDIS_REGISTER_FS ||
	       operand->mem.segment == ZYDIS_REGISTER_GS;
}

static void describe_memory(const ZydisDecodedOperand *operand, bool fixed_address,
			    struct instruction *out)
{
	int64_t displacement = operand->mem.disp.value;

	if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN || is_thread_local(operand))
		return;
	if (operand->mem.base == ZYDIS_REGISTER_RIP)
		out->reference = out->address + out->length + (uint64_t)displacement;
	else if (operand->mem.base == ZYDIS_REGISTER_RSP)
		out->flags |=
			ACCESSES_FROM_STACK_POINTER |
			(operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ? COPIES_STACK_POINTER : 0);
	else if (operand->mem.base == ZYDIS_REGISTER_RBP)
		out->flags |= ACCESSES_FROM_FRAME_POINTER;
	else if (fixed_address && displacement > 0)
		out->reference = (uint64_t)displacement;
	out->stack_displacement = (int32_t)displacement;
}

static void describe_operands(const struct decoded *decoded, bool fixed_address,
			      struct instruction *out)
{
	for (int i = 0; i < decoded->head.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
			describe_register(decoded, operand, out);
		else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
			describe_memory(operand, fixed_address, out);
		else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative)
			out->target = out->address + out->length + operand->imm.value.u;
		else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && fixed_address &&
			 !out->reference && decoded->head.mnemonic == ZYDIS_MNEMONIC_MOV)
			out->reference = operand->imm.value.u;
	}
}

static void describe_destination(const struct decoded *decoded, const ZydisDecodedOperand *operand,
				 struct instruction *out)
{
	if (decoded->head.attributes & ZYDIS_ATTRIB_HAS_NOTRACK)
		out->flags |= JUMP_STAYS_INSIDE;
	if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
		out->jump = (struct jump_operand){ .base = x86_saved_register(operand->reg.value),
						   .index = NO_REGISTER };
		out->flags |= JUMP_IS_COMPUTABLE;
		return;
	}

	/* BPF sees the address of the probed instruction, not of the next. */
	bool from_here = operand->mem.base == ZYDIS_REGISTER_RIP;
	int64_t displacement = operand->mem.disp.value + (from_here ? out->length : 0);

	out->jump = (struct jump_operand){
		.displacement = (int32_t)displacement,
		.base = from_here ? WORD_OF(rip) : x86_saved_register(operand->mem.base),
		.index = x86_saved_register(operand->mem.index),
		.scale = operand->mem.scale,
		.in_memory = true,
	};
	if (!is_thread_local(operand) && decoded->head.address_width == 64 &&
	    displacement <= INT32_MAX)
		out->flags |= JUMP_IS_COMPUTABLE;
}

static uint32_t flags_of(const struct decoded *decoded)
{
	switch (decoded->head.mnemonic) {
	case ZYDIS_MNEMONIC_NOP:
	case ZYDIS_MNEMONIC_INT3:
		return IS_PADDING;
	case ZYDIS_MNEMONIC_ENDBR64:
		return IS_LANDING_MARK;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_INT:
		return IS_SYSTEM_CALL;
	case ZYDIS_MNEMONIC_ADD:
		return decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER ? ADDS_REGISTERS
										: 0;
	default:
		return 0;
	}
}

void x86_decode(const uint8_t *bytes, size_t available, uint64_t address, bool fixed_address,
		struct instruction *out)
{
	struct decoded decoded;

	*out = (struct instruction){ .address = address,
				     .length = 1,
				     .flow = FLOW_INVALID,
				     .probing = PROBING_NEVER,
				     .condition = CONDITION_ALWAYS,
				     .written_register = NO_REGISTER };
	if (!x86_decode_bytes(bytes, available, &decoded))
		return;
	out->length = decoded.head.length;
	out->flow = flow_of(&decoded);
	out->probing = x86_probing_of(&decoded.head, bytes, out->flow);
	out->flags = flags_of(&decoded) |
		     (decoded.head.attributes & ZYDIS_ATTRIB_IS_RELATIVE ? IS_RELATIVE : 0);
	if (out->flow == FLOW_BRANCH)
		out->condition = decoded.head.opcode & 0x0f;
	if (!(out->flags & IS_PADDING))
		describe_operands(&decoded, fixed_address, out);
	if (out->flow == FLOW_INDIRECT_JUMP ||
	    (out->flow == FLOW_CALL && decoded.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER))
		describe_destination(&decoded, &decoded.operands[0], out);
	if (decoded.head.mnemonic == ZYDIS_MNEMONIC_MOV && out->stack_change == CHANGE_UNKNOWN &&
	    is_register(&decoded.operands[0], ZYDIS_REGISTER_RSP) &&
	    decoded.operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		out->flags |= LOADS_STACK_POINTER;
		describe_destination(&decoded, &decoded.operands[1], out);
	}
}

const char *x86_mnemonic(const uint8_t *bytes, size_t available)
{
	struct decoded decoded;

	return x86_decode_bytes(bytes, available, &decoded)
		       ? ZydisMnemonicGetString(decoded.head.mnemonic)
		       : "?";
}
