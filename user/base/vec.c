#include "base/vec.h"

#include <string.h>

#include "base/error.h"
#include <stdbool.h>

/* Fresh memory of this size comes zeroed, and costs nothing until it is used. */
#define LARGE_GROWTH (1U << 20)

static char *grow_zeroed(void *items, size_t old_count, size_t count, size_t item_size)
{
	bool is_mostly_new = count > 2 * old_count && count > LARGE_GROWTH / item_size;
	char *grown =
		is_mostly_new ? calloc(count, item_size) : reallocarray(items, count, item_size);

	if (grown && !is_mostly_new) {
		memset(grown + old_count * item_size, 0, (count - old_count) * item_size);
	} else if (grown && items) {
		memcpy(grown, items, old_count * item_size);
		free(items);
	}
	return grown;
}

void *vec_grown(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t count = MAX(wanted, MAX(*capacity * 2, 8));
	char *grown = grow_zeroed(items, *capacity, count, item_size);

	if (!grown) {
		(void)fail_memory();
		return items;
	}
	*capacity = count;
	return grown;
}
