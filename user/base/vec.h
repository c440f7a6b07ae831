/* Growable arrays. A zeroed one is empty; growing moves the items. */
#pragma once

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/cleanup.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

/* `items` comes first, so freeing the first pointer frees a local vector. */
#define AUTO_VEC AUTO_FREE

/* Returns `items` with room for `wanted`, or unchanged, with the error set, if memory is out. */
void *vec_grown(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* These yield 0 or -ENOMEM. Room that was never used is zeroed. */
#define vec_reserve(vec, wanted)                                                                   \
	({                                                                                         \
		size_t wanted_ = (wanted);                                                         \
		if (wanted_ > (vec)->capacity)                                                     \
			(vec)->items = vec_grown((vec)->items, &(vec)->capacity, wanted_,          \
						 sizeof(*(vec)->items));                           \
		wanted_ > (vec)->capacity ? -ENOMEM : 0;                                           \
	})

#define vec_push(vec, ...)                                                                         \
	({                                                                                         \
		int reserved_ = vec_reserve(vec, (vec)->count + 1);                                \
		if (reserved_ == 0) {                                                              \
			(vec)->items[(vec)->count] = __VA_ARGS__;                                  \
			(vec)->count++;                                                            \
		}                                                                                  \
		reserved_;                                                                         \
	})

/* Makes `index` valid in a vector that never shrinks; new items are zeroed. */
#define vec_cover(vec, index)                                                                      \
	({                                                                                         \
		size_t covered_ = (size_t)(index) + 1;                                             \
		int reserved_ = vec_reserve(vec, covered_);                                        \
		if (reserved_ == 0 && covered_ > (vec)->count)                                     \
			(vec)->count = covered_;                                                   \
		reserved_;                                                                         \
	})

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_for_each(item, vec)                                                                    \
	for (__typeof__(*(vec)->items) *item = (vec)->items;                                       \
	     item && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, compare)                                                                     \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

/* Binary search: how many items pass `test`, given that all those come first. */
#define vec_partition(vec, item, test)                                                             \
	({                                                                                         \
		size_t low_ = 0, high_ = (vec)->count;                                             \
		while (low_ < high_) {                                                             \
			size_t middle_ = low_ + (high_ - low_) / 2;                                \
			__typeof__(*(vec)->items) *item = &(vec)->items[middle_];                  \
			if (test)                                                                  \
				low_ = middle_ + 1;                                                \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
		low_;                                                                              \
	})

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* -1, 0 or 1, for sorting. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
