#include "watch/baseline.h"

#include "base/error.h"

#define FEWEST_WINDOWS 3
#define MAX_KINDS 2048
#define PLACES (BASELINE_WINDOWS + 1)

void baseline_deinit(struct baseline *baseline)
{
	vec_free(&baseline->kinds);
	idmap_deinit(&baseline->index_of_kind);
}

static int compare_recency(const void *left, const void *right)
{
	return COMPARE(((const struct work_history *)right)->last_window,
		       ((const struct work_history *)left)->last_window);
}

static int forget_older_half(struct baseline *baseline)
{
	vec_sort(&baseline->kinds, compare_recency);
	baseline->kinds.count /= 2;
	idmap_deinit(&baseline->index_of_kind);
	for (uint32_t i = 0; i < baseline->kinds.count; i++)
		TRY(idmap_add(&baseline->index_of_kind, baseline->kinds.items[i].kind, i));
	return 0;
}

int baseline_add(struct baseline *baseline, uint64_t kind, uint64_t age, uint64_t duration)
{
	uint64_t window = age / BASELINE_WINDOW;
	uint32_t index;

	if (!idmap_find(&baseline->index_of_kind, kind, &index)) {
		if (baseline->kinds.count == MAX_KINDS)
			TRY(forget_older_half(baseline));
		index = (uint32_t)baseline->kinds.count;
		TRY(vec_push(&baseline->kinds, (struct work_history){ kind, window, { 0 } }));
		TRY(idmap_add(&baseline->index_of_kind, kind, index));
	}

	struct work_history *history = &baseline->kinds.items[index];

	for (uint64_t i = 0; i < MIN(window - history->last_window, PLACES); i++)
		history->longest[(window - i) % PLACES] = 0;
	history->last_window = window;
	history->longest[window % PLACES] = MAX(history->longest[window % PLACES], duration);
	return 0;
}

static int compare_times(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

uint64_t baseline_usual(const struct baseline *baseline, uint64_t kind, uint64_t age)
{
	uint64_t window = age / BASELINE_WINDOW, longest[BASELINE_WINDOWS];
	size_t count = MIN(window, BASELINE_WINDOWS);
	uint32_t index;

	if (count < FEWEST_WINDOWS || !idmap_find(&baseline->index_of_kind, kind, &index))
		return 0;

	const struct work_history *history = &baseline->kinds.items[index];

	for (size_t i = 0; i < count; i++)
		longest[i] = window - 1 - i <= history->last_window
				     ? history->longest[(window - 1 - i) % PLACES]
				     : 0;
	qsort(longest, count, sizeof(*longest), compare_times);
	return longest[(count - 1) / 2];
}
