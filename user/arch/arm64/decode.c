/*
 * Describes an instruction in the planner's terms. No library is used: the planner needs only the
 * few classes that move control or the stack pointer, and each is a mask.
 */
#include "arch/arm64/operations.h"

/* How far after an adrp the rest of its address is looked for. */
#define LOOK_AHEAD 8

void a64_note_write(uint8_t which, struct instruction *out)
{
	out->written_register = which;
	if (which == A64_SP)
		out->stack_change = CHANGE_UNKNOWN;
	else if (which == A64_FP)
		out->frame_change = CHANGE_UNKNOWN;
	else if (which == A64_LR)
		out->flags |= WRITES_LINK_REGISTER;
}

static void set_stack_load(uint8_t base, uint8_t index, struct instruction *out)
{
	out->flags |= LOADS_STACK_POINTER | JUMP_IS_COMPUTABLE;
	out->jump = (struct jump_operand){ .base = base, .index = index, .scale = 1 };
}

/* Also mov to or from sp, which adds 0. */
static void describe_added_constant(uint32_t word, struct instruction *out)
{
	uint8_t to = A64_RD(word), from = A64_RN(word);
	int32_t amount = (int32_t)a64_added_constant(word);

	a64_note_write(to, out);
	if (to == A64_SP && (from == A64_SP || from == A64_FP)) {
		out->stack_change = from == A64_SP ? CHANGE_ADD : CHANGE_FROM_OTHER;
		out->stack_amount = amount;
	} else if (to == A64_SP && !amount) {
		set_stack_load(from, NO_REGISTER, out);
	} else if (to == A64_FP && from == A64_SP && !amount) {
		out->frame_change = CHANGE_FROM_OTHER;
	} else if (to != A64_FP && from == A64_SP) {
		out->flags |= COPIES_STACK_ADDRESS | COPIES_STACK_POINTER;
	}
}

/* In these, register 31 as the destination is sp, unless the instruction sets the flags. */
static bool can_write_stack_pointer(uint32_t word)
{
	bool adds = (word & 0x1f000000) == 0x11000000 || (word & 0x1fe00000) == 0x0b200000;
	bool is_logical = (word & 0x1f800000) == 0x12000000;

	return (adds && !a64_bits(word, 29, 1)) || (is_logical && a64_bits(word, 29, 2) != 3);
}

static void describe_computation(uint32_t word, struct instruction *out)
{
	bool only_compares = (word & 0x1fe00000) == 0x1a400000;

	if (A64_IS_ADD_CONSTANT(word) || A64_IS_SUB_CONSTANT(word)) {
		describe_added_constant(word, out);
		return;
	}
	if (!only_compares && (A64_RD(word) != A64_SP || can_write_stack_pointer(word)))
		a64_note_write(A64_RD(word), out);
	if ((word & 0xff000000) == 0x8b000000)
		out->flags |= ADDS_REGISTERS;
	/* gcc's __builtin_eh_return has its adjustment in x4, or in x5 from version 14. */
	if ((word & 0xfffeffff) == 0x8b2463ff) {
		set_stack_load(A64_SP, A64_RM(word), out);
		out->flags |= ENDS_UNWINDER;
	}
	if ((word & 0xffff0000) == 0xdac10000) /* signs or authenticates */
		out->probing = PROBING_NEVER;
}

/* The whole address of which an adrp has the page, or 0. */
static uint64_t complete_address(const uint8_t *bytes, size_t available, uint64_t address)
{
	uint32_t first = a64_word(bytes);

	for (size_t i = 1; i <= LOOK_AHEAD && (i + 1) * A64_SIZE <= available; i++) {
		uint32_t word = a64_word(bytes + i * A64_SIZE);

		if (A64_RN(word) == A64_RD(first) && A64_IS_ADD_CONSTANT(word))
			return a64_relative_address(first, address) +
			       (uint64_t)a64_added_constant(word);
		if (A64_RN(word) == A64_RD(first) && A64_IS_LOAD_WORD(word))
			return a64_relative_address(first, address) + a64_load_offset(word);
		if (A64_RD(word) == A64_RD(first))
			break;
	}
	return 0;
}

/* A switch adds an entry of its table to such an address, and jumps there. */
static bool is_base_of_switch(const uint8_t *bytes, size_t available)
{
	for (size_t i = 1; i <= 3 && (i + 1) * A64_SIZE <= available; i++)
		if (A64_IS_BR(a64_word(bytes + i * A64_SIZE)))
			return true;
	return false;
}

static void describe_address(const uint8_t *bytes, size_t available, struct instruction *out)
{
	uint32_t word = a64_word(bytes);

	out->flags |= IS_RELATIVE;
	out->probing = PROBING_EMULATED;
	if (A64_RD(word) != A64_SP)
		a64_note_write(A64_RD(word), out);
	if (A64_IS_ADRP(word))
		out->reference = complete_address(bytes, available, out->address);
	else if (!is_base_of_switch(bytes, available))
		out->reference = a64_relative_address(word, out->address);
}

/* Few of these write a general register, and only addvl, addpl and the like write sp. */
static void describe_vector(uint32_t word, struct instruction *out)
{
	out->probing = PROBING_NEVER;
	if ((word & 0xffa0f000) == 0x04205000 ||
	    ((word & 0x7f20fc00) == 0x1e200000 && A64_RD(word) != A64_SP &&
	     !(a64_bits(word, 16, 3) == 2 || a64_bits(word, 16, 3) == 3 ||
	       a64_bits(word, 16, 3) == 7)))
		a64_note_write(A64_RD(word), out);
	if ((word & 0x1e000000) == 0x1e000000)
		out->probing = PROBING_STEPPED;
}

void a64_decode(const uint8_t *bytes, size_t available, uint64_t address, bool fixed_address,
		struct instruction *out)
{
	(void)fixed_address;
	*out = (struct instruction){ .address = address,
				     .length = 1,
				     .flow = FLOW_INVALID,
				     .probing = PROBING_NEVER,
				     .condition = CONDITION_ALWAYS,
				     .written_register = NO_REGISTER };
	if (available < A64_SIZE || address % A64_SIZE)
		return;

	uint32_t word = a64_word(bytes);

	out->length = A64_SIZE;
	out->flow = FLOW_NEXT;
	out->probing = PROBING_STEPPED;
	if (A64_IS_ADR(word) || A64_IS_ADRP(word)) {
		describe_address(bytes, available, out);
	} else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000) {
		describe_computation(word, out);
	} else if ((word & 0x1c000000) == 0x14000000) {
		a64_describe_branch(word, out);
	} else if ((word & 0x0a000000) == 0x08000000) {
		a64_describe_access(word, out);
	} else if ((word & 0x0e000000) == 0x0e000000 || (word & 0x1e000000) == 0x04000000 ||
		   (word & 0x9e000000) == 0x80000000) {
		describe_vector(word, out);
	} else { /* udf, or no instruction */
		out->flow = word >> 16 ? FLOW_INVALID : FLOW_STOP;
		out->probing = PROBING_NEVER;
		out->flags = word ? 0 : IS_PADDING;
	}
}

/* Of the instructions that commonly get a probe. */
const char *a64_mnemonic(const uint8_t *bytes, size_t available)
{
	static const struct {
		uint32_t mask, bits;
		const char *name;
	} known[] = {
		{ 0xfc000000, 0x14000000, "b" },      { 0xfc000000, 0x94000000, "bl" },
		{ 0xff000010, 0x54000000, "b.cond" }, { 0x7f000000, 0x34000000, "cbz" },
		{ 0x7f000000, 0x35000000, "cbnz" },   { 0x7f000000, 0x36000000, "tbz" },
		{ 0x7f000000, 0x37000000, "tbnz" },   { 0xfffffc1f, 0xd61f0000, "br" },
		{ 0xfffffc1f, 0xd63f0000, "blr" },    { 0xfffffc1f, 0xd65f0000, "ret" },
		{ 0x9f000000, 0x10000000, "adr" },    { 0x9f000000, 0x90000000, "adrp" },
		{ 0xffffffff, A64_NOP, "nop" },	      { 0xfec00000, 0xa8800000, "stp" },
		{ 0xfec00000, 0xa8c00000, "ldp" },    { 0x7fe0ffe0, 0x2a0003e0, "mov" },
		{ 0xff800000, 0xd1000000, "sub" },    { 0xbfc00000, 0xb9400000, "ldr" },
		{ 0xbfe00c00, 0xb8000c00, "str" },
	};

	for (size_t i = 0; available >= A64_SIZE && i < sizeof(known) / sizeof(*known); i++)
		if ((a64_word(bytes) & known[i].mask) == known[i].bits)
			return known[i].name;
	return "?";
}
