/* Which instructions the kernel emulates, steps or refuses, after arch/x86/kernel/uprobes.c. */
#include "arch/x86_64/decoded.h"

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

enum probing x86_probing_of(const ZydisDecodedInstruction *head, const uint8_t *bytes,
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
