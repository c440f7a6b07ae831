/* Hands a writer the events in a shape that other programs accept. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "format/convert.h"

#define MAX_GROUPED (1U << 18)

struct tidy_thread {
	VEC(uint32_t) open;
	VEC(struct trace_event) waiting;
	uint64_t time, cpu;
};

struct tidier {
	const struct conversion *conversion;
	struct tidy_rules rules;
	struct trace_sink sink;
	VEC(struct tidy_thread) threads;
	VEC(uint32_t) with_waiting;
	size_t waiting, max_depth;
	uint64_t orphans, too_deep, mismatched, stepped_back;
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
		if (thread->waiting.capacity * tidier->threads.count > 4 * (size_t)MAX_GROUPED)
			vec_free(&thread->waiting);
	}
	tidier->with_waiting.count = tidier->waiting = 0;
	return ferror_unlocked(tidier->conversion->out) ? conversion_fail_write(tidier->conversion)
							: 0;
}

static bool keeps_orphans(const struct tidier *tidier)
{
	return tidier->rules.keeps_all_orphans || (tidier->rules.keeps_named_orphans &&
						   tidier->conversion->catalog->exits_name_methods);
}

static int tidy(struct tidier *tidier, uint32_t index, struct trace_event event)
{
	struct tidy_thread *thread = &tidier->threads.items[index];
	const struct tidy_rules *rules = &tidier->rules;
	bool is_named = tidier->conversion->catalog->exits_name_methods;

	tidier->stepped_back += event.time < thread->time || event.cpu < thread->cpu;
	event.time = thread->time = MAX(thread->time, event.time);
	event.cpu = thread->cpu = MAX(thread->cpu, event.cpu);
	if (event.action == TRACE_ENTER) {
		TRY(check_depth(thread->open.count) ?: vec_push(&thread->open, event.method));
	} else if (thread->open.count) {
		tidier->mismatched += is_named && event.method != *vec_last(&thread->open);
		event.method = thread->open.items[--thread->open.count];
	} else {
		tidier->orphans++;
		if (!keeps_orphans(tidier))
			return 0;
	}
	if (rules->deepest &&
	    thread->open.count - (event.action == TRACE_ENTER) >= rules->deepest) {
		tidier->too_deep++;
		return 0;
	}
	tidier->max_depth = MAX(tidier->max_depth, thread->open.count);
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
	return !tidier->rules.groups_threads || tidier->waiting >= MAX_GROUPED ? flush(tidier) : 0;
}

static int measure(void *context, uint32_t thread, const struct trace_event *events, size_t count)
{
	struct trace_extent *extent = context;

	(void)thread;
	extent->earliest = extent->events ? MIN(extent->earliest, events[0].time) : events[0].time;
	extent->latest = MAX(extent->latest, events[count - 1].time);
	extent->latest_cpu = MAX(extent->latest_cpu, events[count - 1].cpu);
	extent->events += count;
	for (size_t i = 0; i < count && !extent->has_nanoseconds; i++)
		extent->has_nanoseconds =
			events[i].time % MICROSECOND || events[i].cpu % MICROSECOND;
	return 0;
}

static void log_count(uint64_t count, const char *thing, const char *rest)
{
	if (count)
		log_info("%" PRIu64 " %s%s %s", count, thing, plural(count), rest);
}

static void log_changes(const struct tidier *tidier)
{
	if (!keeps_orphans(tidier))
		log_count(tidier->orphans, "exit",
			  "left out, of calls that began before the trace");
	else if (!tidier->rules.keeps_named_orphans &&
		 tidier->conversion->catalog->exits_name_methods)
		log_count(tidier->orphans, "exit",
			  "left nameless, of calls that began before the trace");
	log_count(tidier->mismatched, "exit",
		  "given to the innermost call, in spite of naming another method");
	log_count(tidier->stepped_back, "event",
		  "moved forward, where a thread's time stepped back");
	if (tidier->too_deep)
		log_info("%" PRIu64 " events left out, of calls nested deeper than %zu",
			 tidier->too_deep, tidier->rules.deepest);
}

static int read_tidily(struct conversion *conversion, struct tidier *tidier)
{
	TRY(conversion->read(conversion->context,
			     (struct trace_sink){ .take = take_events, .context = tidier }));
	return flush(tidier);
}

int conversion_measure(struct conversion *conversion, struct tidy_rules rules)
{
	struct trace_sink sink = { .take = measure, .context = &conversion->extent };
	CLEANUP(tidier_deinit)
	struct tidier tidier = { .conversion = conversion, .rules = rules, .sink = sink };

	return read_tidily(conversion, &tidier);
}

int conversion_read(struct conversion *conversion, struct tidy_rules rules, struct trace_sink sink)
{
	CLEANUP(tidier_deinit)
	struct tidier tidier = { .conversion = conversion, .rules = rules, .sink = sink };

	TRY(read_tidily(conversion, &tidier));
	conversion->max_depth = tidier.max_depth;
	log_changes(&tidier);
	return 0;
}
