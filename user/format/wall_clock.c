/*
 * Android 16 at first wrote wall times 1000 times too small. Such a file gives itself away by
 * threads that use more CPU time than wall time.
 */
#include "base/clock.h"
#include "format/reader.h"
#include "trace/vocabulary.h"

#define EVENTS_TO_COMPARE 200000
#define SCALE 1000
/* Allows for coarse clocks. */
#define LEAST_CPU_TIME MILLISECOND
#define LEAST_LEAD 4

struct span {
	bool has_begun;
	struct trace_event first, last;
};

struct comparison {
	VEC(struct span) threads;
	uint64_t events;
};

static int take_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	struct comparison *comparison = context;

	TRY(vec_cover(&comparison->threads, thread));

	struct span *span = &comparison->threads.items[thread];

	*span = (struct span){ true, span->has_begun ? span->first : events[0], events[count - 1] };
	return (comparison->events += count) < EVENTS_TO_COMPARE ? 0 : -ECANCELED;
}

/* Thread by thread, since idle ones would hide it in a sum. */
static bool cpu_runs_ahead(const struct comparison *comparison)
{
	uint64_t all = 0, ahead = 0;

	vec_for_each(span, &comparison->threads) {
		uint64_t wall = span->last.time - MIN(span->last.time, span->first.time),
			 cpu = span->last.cpu - MIN(span->last.cpu, span->first.cpu);

		all += cpu;
		ahead += cpu / LEAST_LEAD > wall ? cpu : 0;
	}
	return ahead >= LEAST_CPU_TIME && ahead > all / 2;
}

static bool may_be_wrong(const struct trace_file *file)
{
	return file->catalog->clock == CLOCK_IS_DUAL &&
	       (file->record_size || file->reader == &v2c_reader) &&
	       !trace_catalog_text(file->catalog, KEY_FORMAT) &&
	       strcmp(trace_catalog_text(file->catalog, KEY_VM) ?: "", "dalvik") != 0;
}

int wall_clock_correct(struct trace_file *file)
{
	AUTO_VEC struct comparison comparison = { 0 };
	uint64_t elapsed = trace_catalog_elapsed(file->catalog);

	if (!may_be_wrong(file))
		return 0;

	int result = trace_file_read(
		file, (struct trace_sink){ .take = take_events, .context = &comparison });

	/* Damage is reported when the reading gets there. */
	if (result < 0 && result != -ECANCELED && result != -EBADMSG)
		return result;
	if (!cpu_runs_ahead(&comparison))
		return 0;
	reader_remark(file,
		      "has CPU time running ahead of wall time, as from Android 16; wall times are "
		      "multiplied by %d",
		      SCALE);
	file->wall_unit *= SCALE;
	TRY(trace_catalog_set_text(file->catalog, KEY_ELAPSED_MICROSECONDS, NULL));
	return elapsed ? trace_catalog_set_number(file->catalog, KEY_ELAPSED, elapsed * SCALE) : 0;
}
