#include "format/convert.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "format/v2.h"
#include "trace/vocabulary.h"

#define MOST_GROUPED (1U << 18)
#define LONGEST_IN_32_BITS (UINT32_MAX * MICROSECOND)

int writer_find(const char *name, const struct writer **found)
{
	static const struct writer *const writers[] = { &v2d_writer,	 &v2a_writer,
							&classic_writer, &streaming_writer,
							&chrome_writer,	 &pprof_writer,
							&folded_writer };

	for (size_t i = 0; i < ARRAY_SIZE(writers); i++) {
		*found = writers[i];
		if (strcasecmp(name, writers[i]->name) == 0)
			return 0;
	}
	return fail(EINVAL,
		    "'%s' is not a format to write; choose v2, v2a, classic, streaming, chrome, "
		    "pprof or folded",
		    name);
}

struct tidy_thread {
	VEC(uint32_t) open;
	VEC(struct trace_event) waiting;
	uint64_t time, cpu;
};

struct tidier {
	const struct trace_catalog *catalog;
	struct tidy_rules rules;
	struct trace_sink sink;
	VEC(struct tidy_thread) threads;
	VEC(uint32_t) with_waiting;
	size_t waiting;
	uint64_t orphans, too_deep;
};

static void tidier_deinit(struct tidier *tidier)
{
	vec_for_each(thread, &tidier->threads) {
		vec_free(&thread->open);
		vec_free(&thread->waiting);
	}
	vec_free(&tidier->threads);
	vec_free(&tidier->with_waiting);
}

static int flush(struct tidier *tidier)
{
	vec_for_each(index, &tidier->with_waiting) {
		struct tidy_thread *thread = &tidier->threads.items[*index];

		TRY(tidier->sink.take(tidier->sink.context, *index, thread->waiting.items,
				      thread->waiting.count));
		thread->waiting.count = 0;
		if (thread->waiting.capacity * tidier->threads.count > 4 * (size_t)MOST_GROUPED)
			vec_free(&thread->waiting);
	}
	tidier->with_waiting.count = tidier->waiting = 0;
	return 0;
}

static int tidy(struct tidier *tidier, uint32_t index, struct trace_event event)
{
	struct tidy_thread *thread = &tidier->threads.items[index];
	const struct tidy_rules *rules = &tidier->rules;

	event.time = thread->time = MAX(thread->time, event.time);
	event.cpu = thread->cpu = MAX(thread->cpu, event.cpu);
	if (event.action == TRACE_ENTER) {
		TRY(vec_push(&thread->open, event.method));
	} else if (thread->open.count) {
		event.method = thread->open.items[--thread->open.count];
	} else if (!rules->keeps_all_orphans &&
		   !(rules->keeps_named_orphans && tidier->catalog->exits_name_methods)) {
		tidier->orphans++;
		return 0;
	}
	if (rules->deepest &&
	    thread->open.count - (event.action == TRACE_ENTER) >= rules->deepest) {
		tidier->too_deep++;
		return 0;
	}
	TRY(thread->waiting.count ? 0 : vec_push(&tidier->with_waiting, index));
	tidier->waiting++;
	return vec_push(&thread->waiting, event);
}

static int take_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	struct tidier *tidier = context;

	TRY(vec_cover(&tidier->threads, thread));
	for (size_t i = 0; i < count; i++)
		TRY(tidy(tidier, thread, events[i]));
	return !tidier->rules.groups_threads || tidier->waiting >= MOST_GROUPED ? flush(tidier) : 0;
}

static int measure(void *context, uint32_t thread, const struct trace_event *events, size_t count)
{
	struct trace_extent *extent = context;

	(void)thread;
	extent->earliest = extent->events ? MIN(extent->earliest, events[0].time) : events[0].time;
	extent->latest = MAX(extent->latest, events[count - 1].time);
	extent->latest_cpu = MAX(extent->latest_cpu, events[count - 1].cpu);
	extent->events += count;
	return 0;
}

int conversion_read(struct conversion *conversion, struct tidy_rules rules, struct trace_sink sink)
{
	CLEANUP(tidier_deinit)
	struct tidier tidier = { .catalog = conversion->catalog,
				 .rules = rules,
				 .sink = sink.take ? sink
						   : (struct trace_sink){
							     .take = measure,
							     .context = &conversion->extent } };

	TRY(conversion->read(conversion->context,
			     (struct trace_sink){ .take = take_events, .context = &tidier }));
	TRY(flush(&tidier));
	if (tidier.orphans && sink.take)
		log_info("left out %" PRIu64 " exit%s of calls that began before the trace",
			 tidier.orphans, plural(tidier.orphans));
	if (tidier.too_deep && sink.take)
		log_info("left out %" PRIu64 " events nested deeper than %zu", tidier.too_deep,
			 rules.deepest);
	return 0;
}

int conversion_update_summary(struct conversion *conversion, bool in_microseconds)
{
	struct trace_catalog *catalog = conversion->catalog;
	uint64_t elapsed = MAX(trace_catalog_elapsed(catalog), conversion->extent.latest);

	TRY(trace_catalog_set_text(catalog,
				   in_microseconds ? KEY_ELAPSED : KEY_ELAPSED_MICROSECONDS, NULL));
	TRY(trace_catalog_set_number(catalog,
				     in_microseconds ? KEY_ELAPSED_MICROSECONDS : KEY_ELAPSED,
				     elapsed / (in_microseconds ? MICROSECOND : 1)));
	TRY(trace_catalog_set_text(catalog, KEY_CLOCK, trace_clock_name(catalog->clock)));
	TRY(trace_catalog_set_number(catalog, KEY_RECORDS, conversion->extent.events));
	TRY(trace_catalog_text(catalog, KEY_OVERFLOW)
		    ? 0
		    : trace_catalog_add_text(catalog, KEY_OVERFLOW, "false"));
	TRY(trace_catalog_text(catalog, KEY_VM) ? 0
						: trace_catalog_add_text(catalog, KEY_VM, "art"));
	return catalog->truncated ? trace_catalog_set_text(catalog, KEY_WAS_CUT_OFF, "true") : 0;
}

int conversion_fit_microseconds(struct conversion *conversion, const char *format, uint64_t *origin)
{
	struct trace_catalog *catalog = conversion->catalog;
	struct trace_extent *extent = &conversion->extent;
	uint64_t elapsed = MAX(trace_catalog_elapsed(catalog), extent->latest);

	*origin = extent->latest > LONGEST_IN_32_BITS ? extent->earliest / MICROSECOND * MICROSECOND
						      : 0;
	if (MAX(extent->latest - *origin, extent->latest_cpu) > LONGEST_IN_32_BITS)
		return fail(ERANGE,
			    "%s holds times up to 71 minutes, and this trace has %s; choose a part "
			    "with --since and --until, or write v2",
			    format, TIME_TEXT(MAX(extent->latest - *origin, extent->latest_cpu)));
	if (*origin)
		log_info("times now count from the first event, %s into the trace",
			 TIME_TEXT(*origin));
	if (!trace_catalog_text(catalog, KEY_ELAPSED_MICROSECONDS))
		log_info("%s holds whole microseconds, so times are rounded down", format);
	extent->latest -= *origin;
	return trace_catalog_set_number(catalog, KEY_ELAPSED, elapsed - *origin);
}

static int write_v2(struct conversion *conversion)
{
	struct tidy_rules rules = { .keeps_all_orphans = true, .groups_threads = true };
	AUTO(v2_writer) writer = NULL;

	TRY(conversion_read(conversion, rules, (struct trace_sink){ 0 }));
	TRY(conversion_update_summary(conversion, false));
	if (conversion->catalog->clock == CLOCK_IS_CPU)
		log_info("this trace has only CPU time, which Perfetto cannot place; --to chrome "
			 "shows it there");
	TRY(v2_writer_create(conversion->out, conversion->name, conversion->catalog, &writer));
	TRY(conversion_read(conversion, rules, v2_writer_sink(writer)));
	return v2_writer_finish(writer);
}

const struct writer v2d_writer = { .name = "v2", .write = write_v2, .needs_times = true };

int convert(const struct writer *writer, struct conversion *conversion)
{
	TRY(writer->write(conversion));
	if (fflush(conversion->out) != 0 || ferror(conversion->out))
		return fail(errno, "cannot write %s: %s; choose another output with -o",
			    conversion->name, strerror(errno));
	return 0;
}
