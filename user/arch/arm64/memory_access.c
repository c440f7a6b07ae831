/* Loads and stores. Only the plain kinds are stepped: the rest get no probe. */
#include "arch/arm64/operations.h"

#define IS_VECTOR(word) a64_bits(word, 26, 1)
#define SECOND_REGISTER(word) ((uint8_t)a64_bits(word, 10, 5))

struct access {
	bool is_load, is_word; /* the second: of 64-bit general registers */
	bool writes_back, adds_afterwards;
	int64_t offset;
};

static void describe_base(uint32_t word, struct access access, struct instruction *out)
{
	uint8_t base = A64_RN(word);

	out->probing = PROBING_STEPPED;
	out->stack_displacement = access.adds_afterwards ? 0 : (int32_t)access.offset;
	if (base == A64_SP)
		out->flags |= ACCESSES_FROM_STACK_POINTER;
	else if (base == A64_FP)
		out->flags |= ACCESSES_FROM_FRAME_POINTER;
	if (access.writes_back && base == A64_SP) {
		out->stack_change = CHANGE_ADD;
		out->stack_amount = (int32_t)access.offset;
	} else if (access.writes_back) {
		a64_note_write(base, out);
	}
}

/* `position` is the register's among those that the instruction moves. */
static void describe_moved(uint32_t word, struct access access, uint8_t which, int position,
			   struct instruction *out)
{
	if (IS_VECTOR(word) || which == A64_SP)
		return;
	if (access.is_load) {
		a64_note_write(which, out);
	} else if (which == A64_LR && access.is_word && A64_RN(word) == A64_SP) {
		out->flags |= SAVES_RETURN_ADDRESS;
		out->stack_displacement += position * (int)sizeof(uint64_t);
	}
}

static void describe_pair(uint32_t word, struct instruction *out)
{
	uint32_t size = a64_bits(word, 30, 2), indexing = a64_bits(word, 23, 2);
	bool is_load = a64_bits(word, 22, 1), stores_tags = size == 1 && !is_load;
	int bytes = IS_VECTOR(word) ? 4 << size : stores_tags ? 16 : size == 2 ? 8 : 4;
	struct access access = { .is_load = is_load,
				 .is_word = size == 2,
				 .writes_back = indexing & 1,
				 .adds_afterwards = indexing == 1,
				 .offset = a64_signed_bits(word, 15, 7) * bytes };

	describe_base(word, access, out);
	describe_moved(word, access, SECOND_REGISTER(word), 1, out);
	describe_moved(word, access, A64_RD(word), 0, out);
}

static void describe_single(uint32_t word, struct instruction *out)
{
	uint32_t size = a64_bits(word, 30, 2), operation = a64_bits(word, 22, 2);
	uint32_t indexing = a64_bits(word, 10, 2);
	bool has_index = !a64_bits(word, 24, 1) && a64_bits(word, 21, 1);
	bool prefetches = !IS_VECTOR(word) && size == 3 && operation == 2;
	struct access access = { .is_load = operation != 0, .is_word = size == 3 && !has_index };

	if (a64_bits(word, 24, 1)) {
		access.offset = (int64_t)a64_bits(word, 10, 12)
				<< (IS_VECTOR(word) && operation & 2 ? 4 : size);
	} else if (!has_index) {
		access.offset = a64_signed_bits(word, 12, 9);
		access.writes_back = indexing & 1;
		access.adds_afterwards = indexing == 1;
	} else if (indexing != 2) { /* an atomic operation, or a load that authenticates */
		describe_moved(word, (struct access){ .is_load = true }, A64_RD(word), 0, out);
		return;
	}
	describe_base(word, access, out);
	if (!prefetches)
		describe_moved(word, access, A64_RD(word), 0, out);
	if ((word & 0xffe01c00) == 0xf8601800) /* ldr xD, [xN, xM, lsl 3] */
		out->flags |= READS_TABLE;
}

/* Exclusives, and what shares their encodings: acquiring loads, releasing stores and cas. */
static void describe_ordered(uint32_t word, struct instruction *out)
{
	bool is_load = a64_bits(word, 22, 1), is_pair = a64_bits(word, 21, 1);
	bool is_exclusive = !a64_bits(word, 23, 1) && (!is_pair || a64_bits(word, 31, 1));

	if (is_exclusive)
		out->flags |= is_load ? BEGINS_EXCLUSIVE : ENDS_EXCLUSIVE;
	if (is_load && A64_RD(word) != A64_SP)
		a64_note_write(A64_RD(word), out);
	if (A64_RM(word) != A64_SP)
		a64_note_write(A64_RM(word), out);
}

/* Linux simulates these with a plain read of the target's memory, which can bring it down. */
static void describe_literal(uint32_t word, struct instruction *out)
{
	uint32_t size = a64_bits(word, 30, 2);

	if (size == 3) /* a prefetch */
		return;
	out->reference = out->address + (uint64_t)a64_signed_bits(word, 5, 19) * A64_SIZE;
	out->flags |= IS_RELATIVE;
	out->literal_size = size == 2 && !IS_VECTOR(word) ? 4 : 4 << size;
	describe_moved(word, (struct access){ .is_load = true }, A64_RD(word), 0, out);
}

void a64_describe_access(uint32_t word, struct instruction *out)
{
	out->probing = PROBING_NEVER;
	if ((word & 0x3a000000) == 0x28000000)
		describe_pair(word, out);
	else if ((word & 0x3a000000) == 0x38000000)
		describe_single(word, out);
	else if ((word & 0x3f000000) == 0x08000000)
		describe_ordered(word, out);
	else if ((word & 0x3b000000) == 0x18000000)
		describe_literal(word, out);
	/* Vectors or tags, with the base written back. */
	else if ((word & 0xbe800000) == 0x0c800000 || (word & 0xff200400) == 0xd9200400)
		a64_note_write(A64_RN(word), out);
	else if ((word & 0x3b200c00) == 0x19000400) /* the steps of a copy or a fill */
		out->flow = FLOW_SLOW;
}
