#include "explain/activity.h"

#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "base/clock.h"
#include "base/error.h"

#define MAX_THREADS 1024
#define MAX_TIMES 64

struct activity_entry {
	uint64_t key;
	struct activity activity;
	UT_hash_handle hh;
};

static void entry_destroy(struct activity_entry *entry)
{
	vec_free(&entry->activity.times);
	free(entry);
}

void activities_deinit(struct activities *activities)
{
	struct activity_entry *entry = activities->entries;

	HASH_CLEAR(hh, activities->entries);
	for (struct activity_entry *next; entry; entry = next) {
		next = entry->hh.next;
		entry_destroy(entry);
	}
}

static struct activity_entry *find_entry(const struct activities *activities, uint64_t key)
{
	struct activity_entry *entry;

	HASH_FIND(hh, activities->entries, &key, sizeof(key), entry);
	return entry;
}

const struct activity *activities_find(const struct activities *activities,
				       const struct other_thread *thread)
{
	const struct activity_entry *entry = find_entry(activities, thread_key(thread));

	return entry ? &entry->activity : NULL;
}

/* Takes the thread's entry out of the table, or if it has none and that is full, the stalest. */
static struct activity_entry *take_entry(struct activities *activities, uint64_t key)
{
	struct activity_entry *entry = find_entry(activities, key);

	if (!entry && HASH_COUNT(activities->entries) == MAX_THREADS)
		entry = activities->entries;
	if (entry)
		HASH_DEL(activities->entries, entry);
	return entry;
}

/* The table keeps the order of adding. */
struct activity *activities_touch(struct activities *activities, const struct other_thread *thread)
{
	uint64_t key = thread_key(thread);
	struct activity_entry *entry = take_entry(activities, key) ?: calloc(1, sizeof(*entry));

	if (!entry)
		return NULL;
	if (entry->key != key) {
		vec_free(&entry->activity.times);
		*entry = (struct activity_entry){ .key = key };
	}
	HASH_ADD(hh, activities->entries, key, sizeof(key), entry);
	if (entry->hh.tbl)
		return &entry->activity;
	entry_destroy(entry);
	return NULL;
}

/* The two neighbours that span the least time for their age. */
static struct sampled_time *find_finest_pair(struct activity *activity, uint64_t now)
{
	struct sampled_time *finest = activity->times.items;
	double least = 2;

	for (struct sampled_time *first = finest; first < vec_last(&activity->times); first++) {
		double share = (double)(first[1].end - first->start) /
			       (double)(MAX(now, first[1].end) - first->start + 1);

		if (share < least) {
			least = share;
			finest = first;
		}
	}
	return finest;
}

/* The longer of the two stands for both. */
static void merge_finest_pair(struct activity *activity, uint64_t now)
{
	struct sampled_time *first = find_finest_pair(activity, now), *second = first + 1;
	uint64_t first_ns = first->end - first->start, second_ns = second->end - second->start;

	if (first_ns >= second_ns) {
		first->end += second_ns;
	} else {
		*first = *second;
		first->start -= first_ns;
	}
	memmove(second, second + 1,
		(size_t)(vec_last(&activity->times) - second) * sizeof(*second));
	activity->times.count--;
}

int activity_add(struct activity *activity, const struct sampled_time *time)
{
	if (activity->times.count && vec_last(&activity->times)->end == FOREVER)
		activity->times.count--;
	if (activity->times.count == MAX_TIMES)
		merge_finest_pair(activity, time->start);
	return vec_push(&activity->times, *time);
}

void activity_add_release(struct activity *activity, struct release release)
{
	memmove(activity->releases + 1, activity->releases, (KEPT_RELEASES - 1) * sizeof(release));
	activity->releases[0] = release;
}
