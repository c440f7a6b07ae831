#include "base/intervals.h"

#include <string.h>

#include "base/error.h"

void intervals_init(struct intervals *intervals)
{
	*intervals = (struct intervals){ .lock = PTHREAD_MUTEX_INITIALIZER };
}

void intervals_deinit(struct intervals *intervals)
{
	vec_free(&intervals->list);
}

static int merge(struct intervals *intervals, struct interval added)
{
	TRY(vec_reserve(&intervals->list, intervals->list.count + 1));

	struct interval *items = intervals->list.items;
	size_t first = vec_partition(&intervals->list, each, each->end < added.start);
	size_t after = vec_partition(&intervals->list, each, each->start <= added.end);

	if (first < after)
		added = (struct interval){ MIN(added.start, items[first].start),
					   MAX(added.end, items[after - 1].end) };
	memmove(items + first + 1, items + after, (intervals->list.count - after) * sizeof(*items));
	items[first] = added;
	intervals->list.count = intervals->list.count + first + 1 - after;
	return 0;
}

int intervals_add(struct intervals *intervals, struct interval interval)
{
	pthread_mutex_lock(&intervals->lock);

	int result = interval.start < interval.end ? merge(intervals, interval) : 0;

	pthread_mutex_unlock(&intervals->lock);
	return result;
}

uint64_t intervals_cover(struct intervals *intervals, struct interval within)
{
	uint64_t covered = 0;

	pthread_mutex_lock(&intervals->lock);
	vec_for_each(each, &intervals->list) {
		uint64_t start = MAX(each->start, within.start), end = MIN(each->end, within.end);

		covered += end - MIN(start, end);
	}
	pthread_mutex_unlock(&intervals->lock);
	return covered;
}
