/* Two libraries of one size, whose one function triples its argument in different ways. */
#include "traced.h"

#ifdef ONE
TRACED long t_one(long value)
{
	volatile long total = 0;

	for (int i = 0; i < 3; i++)
		total += value;
	return total;
}
#else
/* Long instructions, so that the other's probe sites fall inside them. */
TRACED long t_two(long value)
{
	volatile long total = value;

#pragma GCC unroll 8
	for (int i = 0; i < 8; i++)
		total ^= 0x1122334455667788 + i / 2;
	return 3 * total;
}
#endif
