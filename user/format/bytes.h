/* Little-endian and LEB128 writes. Each returns the end of what it wrote. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define LONGEST_LEB 10

static inline uint8_t *put_unsigned(uint8_t *at, uint64_t value, size_t size)
{
	for (size_t i = 0; i < size; i++)
		*at++ = (uint8_t)(value >> (8 * i));
	return at;
}

static inline uint8_t *put_sleb(uint8_t *at, int64_t value)
{
	for (; value < -0x40 || value >= 0x40; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)(value & 0x7f);
	return at;
}

static inline uint8_t *put_uleb(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = (uint8_t)(value | 0x80);
	*at++ = (uint8_t)value;
	return at;
}
