#include "format/short_times.h"

#include "base/clock.h"
#include "base/error.h"

#define PERIOD (UINT64_C(1) << 32)
/* A clock that steps back by less has stumbled, and not wrapped. */
#define SLACK (16 * SECOND / MICROSECOND)
/* Keeps the times below what the formats can hold. */
#define MAX_WRAPS 500000

void short_times_init(struct short_times *times, const struct trace_catalog *catalog)
{
	uint64_t elapsed = trace_catalog_elapsed(catalog) / MICROSECOND;

	*times = (struct short_times){ .may_wrap = !elapsed || elapsed >= PERIOD,
				       .is_shared = catalog->clock != CLOCK_IS_CPU,
				       .elapsed = elapsed };
}

void short_times_deinit(struct short_times *times)
{
	vec_free(&times->threads);
}

void short_times_rewind(struct short_times *times)
{
	short_times_deinit(times);
	times->latest = 0;
}

/* The first value with these low bits that is not before `last - back`. */
static uint64_t next_after(uint64_t last, uint64_t back, uint64_t low)
{
	uint64_t from = last - MIN(last, back);

	return from + (low - from) % PERIOD;
}

/* A thread can be quiet for longer than a wrap takes, or start after one. But its records can also
 * be written long after those of others, so this is believed only up to the known end. */
static uint64_t judge_by_others(const struct short_times *times, uint64_t low)
{
	uint64_t nearest = next_after(times->latest, PERIOD / 2, low);

	return times->is_shared && nearest <= MAX(times->elapsed, times->latest) + SLACK ? nearest
											 : 0;
}

int short_times_carry(struct short_times *times, uint32_t thread, struct thread_times *record)
{
	TRY(vec_cover(&times->threads, thread));

	struct thread_times *last = &times->threads.items[thread];
	uint64_t by_itself = next_after(last->time, SLACK, record->time),
		 by_others = judge_by_others(times, record->time);

	record->time = MAX(by_itself, by_others);
	record->cpu = next_after(last->cpu, SLACK, record->cpu);
	*last = *record;
	times->latest = MAX(times->latest, record->time);
	times->has_wrapped |= MAX(record->time, record->cpu) >= PERIOD;
	if (MAX(record->time, record->cpu) / PERIOD > MAX_WRAPS)
		return fail(EBADMSG, "times keep stepping back, so the file is damaged; copy it "
				     "again as a binary file");
	return 0;
}
