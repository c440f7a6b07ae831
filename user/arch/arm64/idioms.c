/* Recognises the fixed sequences that compilers and linkers emit. */
#include "arch/arm64/operations.h"

static size_t first_aligned(uint64_t address)
{
	return -address % A64_SIZE;
}

size_t a64_skip_to_stack_load(const uint8_t *bytes, size_t size, uint64_t address)
{
	for (size_t at = first_aligned(address); at + A64_SIZE <= size; at += A64_SIZE) {
		uint32_t word = a64_word(bytes + at);
		struct instruction instruction;

		if (A64_RD(word) != A64_SP ||
		    ((word & 0xfffffc00) != 0x91000000 && word >> 24 != 0x8b))
			continue;
		a64_decode(bytes + at, A64_SIZE, address + at, false, &instruction);
		if (instruction.flags & LOADS_STACK_POINTER)
			return at;
	}
	return size;
}

size_t a64_skip_to_call(const uint8_t *bytes, size_t size, uint64_t address, uint64_t *target)
{
	for (size_t at = first_aligned(address); at + A64_SIZE <= size; at += A64_SIZE) {
		uint32_t word = a64_word(bytes + at);

		if (A64_IS_DIRECT_JUMP_OR_CALL(word)) {
			*target = address + at + (uint64_t)a64_signed_bits(word, 0, 26) * A64_SIZE;
			return at;
		}
		/* Without a PLT, the callee is loaded from its slot, perhaps long before the call.
		 */
		if (A64_IS_ADRP(word)) {
			struct instruction instruction;

			a64_decode(bytes + at, size - at, address + at, false, &instruction);
			*target = instruction.reference;
			return at;
		}
	}
	return size;
}

/* A stub is adrp x16 and a load of x17 from that page, after a bti if the file was built for it. */
uint64_t a64_find_stub_slot(const uint8_t *bytes, size_t available, uint64_t address)
{
	size_t at =
		available >= A64_SIZE && A64_IS_HINT(a64_word(bytes)) && a64_word(bytes) != A64_NOP
			? A64_SIZE
			: 0;

	if (available < at + 2 * A64_SIZE)
		return 0;

	uint32_t page = a64_word(bytes + at), load = a64_word(bytes + at + A64_SIZE);

	if (!A64_IS_ADRP(page) || A64_RD(page) != 16 || !A64_IS_LOAD_WORD(load) ||
	    A64_RN(load) != 16 || A64_RD(load) != 17)
		return 0;
	return a64_relative_address(page, address + at) + a64_load_offset(load);
}

/* Only tables of addresses, as Go has. The offsets of a C switch count from somewhere else. */
uint64_t a64_read_jump_table(struct cursor *entries, uint64_t table, int format)
{
	(void)table;
	(void)format;
	return cursor_unsigned(entries, sizeof(uint64_t));
}

/* mov x8, #139; svc #0 */
bool a64_is_signal_return(const uint8_t *bytes, size_t available)
{
	return available >= 2 * A64_SIZE && a64_word(bytes) == 0xd2801168 &&
	       a64_word(bytes + A64_SIZE) == 0xd4000001;
}
