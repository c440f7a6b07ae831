/* Normalizes events for a writer, as other programs refuse much that ART's files can hold. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "format/convert.h"

#define MAX_GROUPED (1U << 18)

struct thread_state {
	VEC(uint32_t) open;
	VEC(struct trace_event) waiting;
	uint64_t time, cpu;
};

struct normalizer {
	const struct conversion *conversion;
	struct normalize_rules rules;
	struct trace_sink sink;
	VEC(struct thread_state) threads;
	VEC(uint32_t) with_waiting;
	size_t waiting, max_depth;
	uint64_t orphans, too_deep, mismatched, stepped_back;
};

static void normalizer_deinit(struct normalizer *normalizer)
{
	vec_for_each(thread, &normalizer->threads) {
		vec_free(&thread->open);
		vec_free(&thread->waiting);
	}
	vec_free(&normalizer->threads);
	vec_free(&normalizer->with_waiting);
}

static int flush(struct normalizer *normalizer)
{
	vec_for_each(index, &normalizer->with_waiting) {
		struct thread_state *thread = &normalizer->threads.items[*index];

		TRY(normalizer->sink.take(normalizer->sink.context, *index, thread->waiting.items,
					  thread->waiting.count));
		thread->waiting.count = 0;
		if (thread->waiting.capacity * normalizer->threads.count > 4 * (size_t)MAX_GROUPED)
			vec_free(&thread->waiting);
	}
	normalizer->with_waiting.count = normalizer->waiting = 0;
	return ferror_unlocked(normalizer->conversion->out)
		       ? conversion_fail_write(normalizer->conversion)
		       : 0;
}

static bool keeps_orphans(const struct normalizer *normalizer)
{
	return normalizer->rules.keeps_all_orphans ||
	       (normalizer->rules.keeps_named_orphans &&
		normalizer->conversion->catalog->exits_name_methods);
}

static int normalize(struct normalizer *normalizer, uint32_t index, struct trace_event event)
{
	struct thread_state *thread = &normalizer->threads.items[index];
	const struct normalize_rules *rules = &normalizer->rules;
	bool is_named = normalizer->conversion->catalog->exits_name_methods;

	normalizer->stepped_back += event.time < thread->time || event.cpu < thread->cpu;
	event.time = thread->time = MAX(thread->time, event.time);
	event.cpu = thread->cpu = MAX(thread->cpu, event.cpu);
	if (event.action == TRACE_ENTER) {
		TRY(check_depth(thread->open.count));
		TRY(vec_push(&thread->open, event.method));
	} else if (thread->open.count) {
		normalizer->mismatched += is_named && event.method != *vec_last(&thread->open);
		event.method = thread->open.items[--thread->open.count];
	} else {
		normalizer->orphans++;
		if (!keeps_orphans(normalizer))
			return 0;
	}
	if (rules->deepest &&
	    thread->open.count - (event.action == TRACE_ENTER) >= rules->deepest) {
		normalizer->too_deep++;
		return 0;
	}
	normalizer->max_depth = MAX(normalizer->max_depth, thread->open.count);
	if (!thread->waiting.count)
		TRY(vec_push(&normalizer->with_waiting, index));
	normalizer->waiting++;
	return vec_push(&thread->waiting, event);
}

static int take_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	struct normalizer *normalizer = context;

	TRY(vec_cover(&normalizer->threads, thread));
	for (size_t i = 0; i < count; i++)
		TRY(normalize(normalizer, thread, events[i]));
	return !normalizer->rules.groups_threads || normalizer->waiting >= MAX_GROUPED
		       ? flush(normalizer)
		       : 0;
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

static void log_changes(const struct normalizer *normalizer)
{
	if (!keeps_orphans(normalizer))
		log_count(normalizer->orphans, "exit",
			  "left out, of calls that began before the trace");
	else if (!normalizer->rules.keeps_named_orphans &&
		 normalizer->conversion->catalog->exits_name_methods)
		log_count(normalizer->orphans, "exit",
			  "left nameless, of calls that began before the trace");
	log_count(normalizer->mismatched, "exit",
		  "given to the innermost call, in spite of naming another method");
	log_count(normalizer->stepped_back, "event",
		  "moved forward, where a thread's time stepped back");
	if (normalizer->too_deep)
		log_info("%" PRIu64 " events left out, of calls nested deeper than %zu",
			 normalizer->too_deep, normalizer->rules.deepest);
}

static int read_normalized(struct conversion *conversion, struct normalizer *normalizer)
{
	TRY(conversion->read(conversion->context,
			     (struct trace_sink){ .take = take_events, .context = normalizer }));
	return flush(normalizer);
}

int conversion_measure(struct conversion *conversion, struct normalize_rules rules)
{
	struct trace_sink sink = { .take = measure, .context = &conversion->extent };
	CLEANUP(normalizer_deinit)
	struct normalizer normalizer = { .conversion = conversion, .rules = rules, .sink = sink };

	return read_normalized(conversion, &normalizer);
}

int conversion_read(struct conversion *conversion, struct normalize_rules rules,
		    struct trace_sink sink)
{
	CLEANUP(normalizer_deinit)
	struct normalizer normalizer = { .conversion = conversion, .rules = rules, .sink = sink };

	TRY(read_normalized(conversion, &normalizer));
	conversion->max_depth = normalizer.max_depth;
	log_changes(&normalizer);
	return 0;
}
