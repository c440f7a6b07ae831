#include "format/short_times.h"

#include "base/clock.h"
#include "base/error.h"

#define PERIOD (UINT64_C(1) << 32)
/* A step back by less than this is jitter, and not a wrap. */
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

/* Infers wraps from the other threads' times, since a thread can be quiet through one or start
 * after it. Its records may also just be written late, so a time past the trace's end gives 0. */
static uint64_t infer_from_other_threads(const struct short_times *times, uint64_t low)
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
		 by_others = infer_from_other_threads(times, record->time);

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
