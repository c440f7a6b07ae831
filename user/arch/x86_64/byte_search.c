/* Finds candidates for an instruction by its bytes, which is far quicker than decoding. */
#include <string.h>

#include "arch/x86_64/operations.h"

typedef uint8_t byte_lanes __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t word_lanes __attribute__((vector_size(16)));

/* A 64-bit mov, in either direction, whose ModRM byte names rsp as the destination. */
#define IS_STACK_LOAD(prefix, opcode, modrm)                                                       \
	((((opcode) == 0x89) & (((prefix)&0xf9) == 0x48) & (((modrm)&0xc7) == 0xc4)) |             \
	 (((opcode) == 0x8b) & (((prefix)&0xfc) == 0x48) & (((modrm)&0x38) == 0x20)))

static bool any_lane_is_stack_load(const uint8_t *bytes)
{
	byte_lanes prefixes = *(const byte_lanes *)bytes,
		   opcodes = *(const byte_lanes *)(bytes + 1),
		   modrms = *(const byte_lanes *)(bytes + 2);
	word_lanes matches = (word_lanes)IS_STACK_LOAD(prefixes, opcodes, modrms);

	return matches[0] | matches[1];
}

size_t x86_skip_to_stack_load(const uint8_t *bytes, size_t size, uint64_t address)
{
	size_t at = 0;

	(void)address;
	while (at + 2 + sizeof(byte_lanes) <= size && !any_lane_is_stack_load(bytes + at))
		at += sizeof(byte_lanes);
	for (; at + 2 < size; at++)
		if (IS_STACK_LOAD(bytes[at], bytes[at + 1], bytes[at + 2]))
			return at;
	return size;
}

/*
 * The calls e8 and ff 15, and the jumps e9 and ff 25, all end with a distance from the end of the
 * instruction.
 */
size_t x86_skip_to_call(const uint8_t *bytes, size_t size, uint64_t address, uint64_t *target)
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
