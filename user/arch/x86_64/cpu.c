#include "arch/cpu.h"

#include <Zydis/Zydis.h>
#include <asm/ptrace.h>
#include <elf.h>
#include <emmintrin.h>
#include <string.h>

struct decoded {
	ZydisDecodedInstruction head;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode_bytes(const uint8_t *bytes, size_t available, struct decoded *out)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, bytes, available, &out->head, out->operands));
}

static ZydisRegister whole(ZydisRegister part)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister which)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == which;
}

#define WORD_OF(field) (offsetof(struct pt_regs, field) / sizeof(long))

static uint8_t saved_register(ZydisRegister which)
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

static bool is_conditional_jump(const ZydisDecodedInstruction *head)
{
	return (head->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && (head->opcode & 0xf0) == 0x70) ||
	       (head->opcode_map == ZYDIS_OPCODE_MAP_0F && (head->opcode & 0xf0) == 0x80);
}

static bool has_refused_prefix(const ZydisDecodedInstruction *head, enum flow flow)
{
	for (int i = 0; i < head->raw.prefix_count; i++) {
		uint8_t prefix = head->raw.prefixes[i].value;

		if (prefix == 0xf0 || prefix == 0x2e || prefix == 0x3e || prefix == 0x26 ||
		    prefix == 0x36 || (prefix == 0x66 && flow != FLOW_NEXT))
			return true;
	}
	return false;
}

/* The kernel would step these, but the program could tell, or they are too odd to trust it with. */
static bool is_unsafe_to_step(const ZydisDecodedInstruction *head)
{
	return head->meta.category == ZYDIS_CATEGORY_IO ||
	       head->meta.category == ZYDIS_CATEGORY_INTERRUPT ||
	       head->meta.category == ZYDIS_CATEGORY_SYSTEM ||
	       head->meta.category == ZYDIS_CATEGORY_X87_ALU ||
	       head->meta.category == ZYDIS_CATEGORY_COND_BR ||
	       /* Some kernels rewrite a long NOP into a call, which overwrites the red zone. */
	       head->mnemonic == ZYDIS_MNEMONIC_NOP || head->mnemonic == ZYDIS_MNEMONIC_PUSHFQ ||
	       head->mnemonic == ZYDIS_MNEMONIC_PUSHF || head->mnemonic == ZYDIS_MNEMONIC_POPFQ ||
	       head->mnemonic == ZYDIS_MNEMONIC_POPF;
}

static enum probing probing_of(const ZydisDecodedInstruction *head, const uint8_t *bytes,
			       enum flow flow)
{
	/* The kernel reads a VEX or EVEX opcode as a legacy one, and may emulate it as a jump. */
	if (head->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY || has_refused_prefix(head, flow) ||
	    flow == FLOW_SLOW || flow == FLOW_STOP)
		return PROBING_NEVER;
	if (is_conditional_jump(head))
		return PROBING_EMULATED;
	if (head->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT) {
		bool is_push = (head->opcode & 0xf8) == 0x50 &&
			       (head->length == 1 || (head->length == 2 && bytes[0] == 0x41));

		/* With a prefix, 0x90 can be an exchange, which the kernel would still skip. */
		if (head->opcode == 0x90)
			return head->length == 1 ? PROBING_EMULATED : PROBING_NEVER;
		if (is_push || head->opcode == 0xe8 || head->opcode == 0xe9 || head->opcode == 0xeb)
			return PROBING_EMULATED;
	}
	return is_unsafe_to_step(head) ? PROBING_NEVER : PROBING_STEPPED;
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
	ZydisRegister which = whole(operand->reg.value);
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
		out->written_register = saved_register(which);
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
		out->jump = (struct jump_operand){ .base = saved_register(operand->reg.value),
						   .index = NO_REGISTER };
		out->flags |= JUMP_IS_COMPUTABLE;
		return;
	}

	/* BPF sees the address of the probed instruction, not of the next. */
	bool from_here = operand->mem.base == ZYDIS_REGISTER_RIP;
	int64_t displacement = operand->mem.disp.value + (from_here ? out->length : 0);

	out->jump = (struct jump_operand){
		.displacement = (int32_t)displacement,
		.base = from_here ? WORD_OF(rip) : saved_register(operand->mem.base),
		.index = saved_register(operand->mem.index),
		.scale = operand->mem.scale,
		.in_memory = true,
	};
	if (!is_thread_local(operand) && decoded->head.address_width == 64 &&
	    displacement <= INT32_MAX)
		out->flags |= JUMP_IS_COMPUTABLE;
}

static uint16_t flags_of(const struct decoded *decoded)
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

static void decode(const uint8_t *bytes, size_t available, uint64_t address, bool fixed_address,
		   struct instruction *out)
{
	struct decoded decoded;

	*out = (struct instruction){ .address = address,
				     .length = 1,
				     .flow = FLOW_INVALID,
				     .probing = PROBING_NEVER,
				     .condition = CONDITION_ALWAYS,
				     .written_register = NO_REGISTER };
	if (!decode_bytes(bytes, available, &decoded))
		return;
	out->length = decoded.head.length;
	out->flow = flow_of(&decoded);
	out->probing = probing_of(&decoded.head, bytes, out->flow);
	out->flags = flags_of(&decoded) |
		     (decoded.head.attributes & ZYDIS_ATTRIB_IS_RELATIVE ? IS_RELATIVE : 0);
	if (out->flow == FLOW_BRANCH)
		out->condition = decoded.head.opcode & 0x0f;
	if (!(out->flags & IS_PADDING))
		describe_operands(&decoded, fixed_address, out);
	if (out->flow == FLOW_INDIRECT_JUMP)
		describe_destination(&decoded, &decoded.operands[0], out);
	if (decoded.head.mnemonic == ZYDIS_MNEMONIC_MOV && out->stack_change == CHANGE_UNKNOWN &&
	    is_register(&decoded.operands[0], ZYDIS_REGISTER_RSP) &&
	    decoded.operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE) {
		out->flags |= LOADS_STACK_POINTER;
		describe_destination(&decoded, &decoded.operands[1], out);
	}
}

typedef uint8_t byte_lanes __attribute__((vector_size(16), aligned(1), may_alias));

/* A 64-bit mov, in either direction, whose ModRM byte names rsp as the destination. */
#define IS_STACK_LOAD(prefix, opcode, modrm)                                                       \
	((((opcode) == 0x89) & (((prefix)&0xf9) == 0x48) & (((modrm)&0xc7) == 0xc4)) |             \
	 (((opcode) == 0x8b) & (((prefix)&0xfc) == 0x48) & (((modrm)&0x38) == 0x20)))

static bool any_lane_is_stack_load(const uint8_t *bytes)
{
	byte_lanes prefixes = *(const byte_lanes *)bytes,
		   opcodes = *(const byte_lanes *)(bytes + 1),
		   modrms = *(const byte_lanes *)(bytes + 2);

	return _mm_movemask_epi8((__m128i)IS_STACK_LOAD(prefixes, opcodes, modrms));
}

static size_t skip_to_stack_load(const uint8_t *bytes, size_t size)
{
	size_t at = 0;

	while (at + 2 + sizeof(byte_lanes) <= size && !any_lane_is_stack_load(bytes + at))
		at += sizeof(byte_lanes);
	for (; at + 2 < size; at++)
		if (IS_STACK_LOAD(bytes[at], bytes[at + 1], bytes[at + 2]))
			return at;
	return size;
}

/* The calls e8 and ff 15, and the jumps e9 and ff 25, all end with a distance from the end of the
 * instruction. */
static size_t skip_to_call(const uint8_t *bytes, size_t size, uint64_t address, uint64_t *target)
{
	int32_t distance;

	for (size_t at = 0; at + 2 + sizeof(distance) <= size; at++) {
		bool is_direct = (bytes[at] & 0xfe) == 0xe8;

		if (!is_direct &&
		    (bytes[at] != 0xff || (bytes[at + 1] != 0x15 && bytes[at + 1] != 0x25)))
			continue;

		size_t operand = at + (is_direct ? 1 : 2);

		memcpy(&distance, bytes + operand, sizeof(distance));
		*target = address + operand + sizeof(distance) + (uint64_t)(int64_t)distance;
		return at;
	}
	return size;
}

static const struct value unknown_value = { VALUE_UNKNOWN, 0 };

static struct value value_in(ZydisRegister which, const struct value *registers)
{
	uint8_t word = saved_register(whole(which));

	return word == NO_REGISTER ? unknown_value : registers[word];
}

static struct value value_near(struct value value)
{
	return value.kind == VALUE_UNKNOWN ? value
					   : (struct value){ VALUE_NEAR_ADDRESS, value.number };
}

/* What the instruction leaves in its first operand, a register. `next` is where it ends. */
static struct value value_written(const struct decoded *decoded, uint64_t next,
				  const struct value *registers)
{
	const ZydisDecodedOperand *to = &decoded->operands[0], *from = &decoded->operands[1];
	ZydisMnemonic mnemonic = decoded->head.mnemonic;
	bool is_constant = from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

	if (mnemonic == ZYDIS_MNEMONIC_MOV && is_constant)
		return (struct value){ VALUE_NUMBER, from->imm.value.u };
	if (mnemonic == ZYDIS_MNEMONIC_MOV && from->type == ZYDIS_OPERAND_TYPE_REGISTER)
		return value_in(from->reg.value, registers);
	if (mnemonic == ZYDIS_MNEMONIC_LEA && from->mem.base == ZYDIS_REGISTER_RIP)
		return (struct value){ VALUE_ADDRESS, next + (uint64_t)from->mem.disp.value };
	if (mnemonic == ZYDIS_MNEMONIC_LEA && from->mem.index == ZYDIS_REGISTER_NONE)
		return value_near(value_in(from->mem.base, registers));
	if ((mnemonic == ZYDIS_MNEMONIC_AND || mnemonic == ZYDIS_MNEMONIC_ADD) && is_constant)
		return value_near(value_in(to->reg.value, registers));
	return unknown_value;
}

static void track_values(const uint8_t *bytes, size_t available, uint64_t address,
			 struct value registers[MAX_REGISTERS])
{
	static const uint8_t lost_in_calls[] = { WORD_OF(rax), WORD_OF(rcx), WORD_OF(rdx),
						 WORD_OF(rsi), WORD_OF(rdi), WORD_OF(r8),
						 WORD_OF(r9),  WORD_OF(r10), WORD_OF(r11) };
	struct decoded decoded;

	if (!decode_bytes(bytes, available, &decoded))
		return;
	for (int i = 0; i < decoded.head.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded.operands[i];
		uint8_t word = operand->type == ZYDIS_OPERAND_TYPE_REGISTER
				       ? saved_register(whole(operand->reg.value))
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

static bool stores_register(const struct decoded *decoded, ZydisRegister base)
{
	const ZydisDecodedOperand *to = &decoded->operands[0];

	return decoded->head.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       to->type == ZYDIS_OPERAND_TYPE_MEMORY && to->mem.segment == ZYDIS_REGISTER_FS &&
	       to->mem.base == base && to->mem.index == ZYDIS_REGISTER_NONE &&
	       decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
}

/* The offset is in the store itself, or one move before it fetches a constant or reads a slot. */
static bool find_thread_local_store(const uint8_t *bytes, size_t size, uint64_t address,
				    struct thread_local *variable)
{
	struct decoded first, second;
	const ZydisDecodedOperand *to = &first.operands[0], *from = &first.operands[1];

	*variable = (struct thread_local){ 0 };
	if (!decode_bytes(bytes, size, &first))
		return false;
	if (stores_register(&first, ZYDIS_REGISTER_NONE)) {
		variable->offset = to->mem.disp.value;
		return true;
	}
	if (first.head.mnemonic != ZYDIS_MNEMONIC_MOV || to->type != ZYDIS_OPERAND_TYPE_REGISTER ||
	    !decode_bytes(bytes + first.head.length, size - first.head.length, &second) ||
	    !stores_register(&second, to->reg.value) || second.operands[0].mem.disp.value)
		return false;
	if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		variable->offset = from->imm.value.s;
	else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY && from->mem.base == ZYDIS_REGISTER_RIP)
		variable->slot = address + first.head.length + (uint64_t)from->mem.disp.value;
	return variable->offset || variable->slot;
}

static const char *mnemonic(const uint8_t *bytes, size_t available)
{
	struct decoded decoded;

	return decode_bytes(bytes, available, &decoded)
		       ? ZydisMnemonicGetString(decoded.head.mnemonic)
		       : "?";
}

void calibrate_emulated(void);
void calibrate_stepped(void);
void calibrate_return(void);

__asm__(".pushsection .text\n"
	"calibrate_emulated: push %rbx; pop %rbx; ret\n"
	"calibrate_stepped: mov %rdi, %rax; ret\n"
	"calibrate_return: push %rbx; pop %rbx; ret\n"
	".popsection");

static const struct cpu cpu_x86_64 = {
	.name = "x86-64",
	.elf_machine = EM_X86_64,
	.dwarf_stack_pointer = 7,
	.dwarf_frame_pointer = 6,
	.argument_registers = { WORD_OF(rdi), WORD_OF(rsi), WORD_OF(rdx), WORD_OF(rcx),
				WORD_OF(r8) },
	.dwarf_registers = { WORD_OF(rax), WORD_OF(rdx), WORD_OF(rcx), WORD_OF(rbx), WORD_OF(rsi),
			     WORD_OF(rdi), WORD_OF(rbp), WORD_OF(rsp), WORD_OF(r8), WORD_OF(r9),
			     WORD_OF(r10), WORD_OF(r11), WORD_OF(r12), WORD_OF(r13), WORD_OF(r14),
			     WORD_OF(r15), WORD_OF(rip) },
	.system_call_register = WORD_OF(orig_rax),
	.direct_call_size = 5,
	.return_address_size = 8,
	.features_field = "flags",
	.shadow_stack_feature = "user_shstk",
	.breakpoint = 0xcc,
	.ptrace_program_counter = offsetof(struct pt_regs, rip),
	.calibration_code = { calibrate_emulated, calibrate_stepped, calibrate_return },
	.decode = decode,
	.skip_to_stack_load = skip_to_stack_load,
	.skip_to_call = skip_to_call,
	.track_values = track_values,
	.find_thread_local_store = find_thread_local_store,
	.mnemonic = mnemonic,
};

const struct cpu *const native_cpu = &cpu_x86_64;
