/* Branches, exceptions and system instructions. */
#include "arch/arm64/operations.h"

#define ALWAYS 14 /* the condition, which 15 is too */

static void set_target(struct instruction *out, enum flow flow, int64_t instructions)
{
	out->flow = flow;
	out->target = out->address + (uint64_t)instructions * A64_SIZE;
	out->flags |= IS_RELATIVE;
	out->probing = PROBING_EMULATED;
}

/* bc.cond, which has bit 4 set, is newer than the kernel's decoder. */
static void describe_conditional(uint32_t word, struct instruction *out)
{
	uint8_t condition = (uint8_t)a64_bits(word, 0, 4);

	set_target(out, condition < ALWAYS ? FLOW_BRANCH : FLOW_JUMP, a64_signed_bits(word, 5, 19));
	if (condition < ALWAYS)
		out->condition = condition;
	if (a64_bits(word, 4, 1))
		out->probing = PROBING_NEVER;
}

/* The forms that authenticate their pointer are neither simulated nor safe to step. */
static void describe_register_branch(uint32_t word, struct instruction *out)
{
	static const uint8_t flows[] = { FLOW_INDIRECT_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_STOP };
	bool is_plain = (word & 0xff9ffc1f) == 0xd61f0000;

	out->flow = a64_bits(word, 23, 1) ? FLOW_STOP : flows[a64_bits(word, 21, 2)];
	if (!is_plain || out->flow == FLOW_STOP)
		return;
	out->probing = PROBING_EMULATED;
	if (out->flow != FLOW_RETURN) {
		out->jump = (struct jump_operand){ .base = A64_RN(word), .index = NO_REGISTER };
		out->flags |= JUMP_IS_COMPUTABLE;
	}
}

/*
 * A breakpoint is a valid target of an indirect branch, but a stepped copy of bti or paciasp is
 * not where the branch went. A nop is stepped before Linux 6.13.
 */
static void describe_hint(uint32_t word, struct instruction *out)
{
	uint32_t number = a64_bits(word, 5, 7);
	bool is_bti = (number & ~6U) == 32, signs_return_address = (number & ~2U) == 25;
	bool waits = number == 2 || number == 3;

	if (word == A64_NOP) {
		out->flags |= IS_PADDING;
		out->probing = PROBING_STEPPED;
	} else if (is_bti || signs_return_address) {
		out->flags |= IS_LANDING_MARK;
	} else if (waits) {
		out->flow = FLOW_SLOW;
	}
}

void a64_describe_branch(uint32_t word, struct instruction *out)
{
	out->probing = PROBING_NEVER;
	if (A64_IS_DIRECT_JUMP_OR_CALL(word)) {
		set_target(out, word >> 31 ? FLOW_CALL : FLOW_JUMP, a64_signed_bits(word, 0, 26));
	} else if ((word & 0x7c000000) == 0x34000000) { /* cbz and tbz, and their opposites */
		set_target(out, FLOW_BRANCH,
			   a64_signed_bits(word, 5, a64_bits(word, 25, 1) ? 14 : 19));
		out->condition = CONDITION_UNKNOWN;
	} else if ((word & 0xff000000) == 0x54000000) {
		describe_conditional(word, out);
	} else if ((word & 0xfe1f0000) == 0xd61f0000) {
		describe_register_branch(word, out);
	} else if ((word & 0xffe0001f) == 0xd4000001) { /* svc */
		out->flow = FLOW_SLOW;
		out->flags |= IS_SYSTEM_CALL;
	} else if ((word & 0xff000000) == 0xd4000000) { /* brk and the like */
		out->flow = FLOW_STOP;
	} else if (A64_IS_HINT(word)) {
		describe_hint(word, out);
	} else if ((word & 0xffe00000) == 0xd5200000 && A64_RD(word) != A64_SP) { /* mrs */
		a64_note_write(A64_RD(word), out);
	} else if ((word & 0xff000000) != 0xd5000000) {
		out->flow = FLOW_INVALID;
	}
}
