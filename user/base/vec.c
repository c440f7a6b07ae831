#include "base/vec.h"

#include <string.h>

#include "base/error.h"

void *vec_grown(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = MAX(wanted, MAX(*capacity * 2, 8));
	char *moved = reallocarray(items, grown, item_size);

	if (!moved) {
		(void)fail_memory();
		return items;
	}
	memset(moved + *capacity * item_size, 0, (grown - *capacity) * item_size);
	*capacity = grown;
	return moved;
}
