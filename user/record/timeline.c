#include "record/timeline.h"

#include "base/error.h"
#include "base/idmap.h"
#include "record/history.h"
#include "trace/vocabulary.h"

#define BATCH_EVENTS 16384
/* A ring event gives at most itself and the two events of a mark. */
#define MOST_PER_EVENT 3

struct timeline {
	const struct plan *plan;
	struct trace_catalog *catalog;
	struct trace_sink sink;
	struct idmap used_tids;
	uint32_t next_track_id;
	uint64_t event_count, latest;
	size_t batched;
	struct trace_event batch[BATCH_EVENTS];
	/* Catalog indexes plus one, or 0 before first use. */
	uint32_t began_earlier, end_unknown;
	uint32_t methods[];
};

int timeline_create(const struct plan *plan, struct trace_catalog *catalog, struct trace_sink sink,
		    struct timeline **out)
{
	struct timeline *timeline =
		calloc(1, sizeof(*timeline) + plan->functions.capacity * sizeof(uint32_t));

	if (!timeline)
		return fail_memory();
	timeline->plan = plan;
	timeline->catalog = catalog;
	timeline->sink = sink;
	timeline->next_track_id = FIRST_TRACK_ID;
	*out = timeline;
	return 0;
}

void timeline_destroy(struct timeline *timeline)
{
	if (timeline)
		idmap_deinit(&timeline->used_tids);
	free(timeline);
}

static int describe_track(struct timeline *timeline, uint32_t id, const struct track *track)
{
	char name[16], signature[48];

	snprintf(name, sizeof(name), "%u", id);
	snprintf(signature, sizeof(signature), TRACK_PID_PREFIX "%u, tid %u)", track->pid,
		 track->tid);
	return trace_catalog_add_method(timeline->catalog,
					(struct method_line){ .class_name = CLASS_TRACK,
							      .name = name,
							      .signature = signature });
}

static int declare_track(struct timeline *timeline, struct track *track)
{
	/* An id that the trace already has would merge two threads. */
	bool has_own_id =
		track->is_thread && !idmap_find(&timeline->used_tids, track->tid, &(uint32_t){ 0 });
	uint32_t id = has_own_id ? track->tid : timeline->next_track_id++;

	track->is_declared = true;
	track->index = (uint32_t)timeline->catalog->threads.count;
	if (has_own_id)
		TRY(idmap_add(&timeline->used_tids, id, track->index));
	if (!has_own_id || track->pid != (uint32_t)timeline->plan->image->pid)
		TRY(describe_track(timeline, id, track));
	return trace_catalog_add_thread(timeline->catalog, id, track->name);
}

static int declare_function(struct timeline *timeline, uint32_t index)
{
	const struct planned_function *function = &timeline->plan->functions.items[index];
	struct module *module = function->module;
	struct function_name name;
	struct method_line line = { .class_name = module->name,
				    .name = name.name,
				    .signature = name.signature };

	planned_function_name(function, &name);
	pthread_mutex_lock(&timeline->plan->image->lock);
	line.source = source_lines_find(&module->lines, module->debug.elf ?: module->file.elf,
					function->range.start, &line.line);
	pthread_mutex_unlock(&timeline->plan->image->lock);
	TRY(trace_catalog_add_method(timeline->catalog, line));
	timeline->methods[index] = (uint32_t)timeline->catalog->methods.count;
	return 0;
}

static void put(struct timeline *timeline, uint64_t time, uint32_t method_plus_one,
		enum trace_action action)
{
	timeline->batch[timeline->batched++] =
		(struct trace_event){ time, method_plus_one - 1, action };
}

static int put_mark(struct timeline *timeline, uint64_t time, const char *name, uint32_t *method)
{
	if (!*method) {
		TRY(trace_catalog_add_method(timeline->catalog,
					     (struct method_line){ .class_name = CLASS_TRACER,
								   .name = name,
								   .signature = "()" }));
		*method = (uint32_t)timeline->catalog->methods.count;
	}
	put(timeline, time, *method, TRACE_ENTER);
	put(timeline, time, *method, TRACE_EXIT);
	return 0;
}

static int translate(struct timeline *timeline, const struct ring_event *event)
{
	uint64_t time = event->time - timeline->catalog->start_ns;
	uint32_t *method = &timeline->methods[event->function];

	if (!*method)
		TRY(declare_function(timeline, event->function));
	if (event->kind == EVENT_END_UNKNOWN)
		TRY(put_mark(timeline, time, MARK_END_UNKNOWN, &timeline->end_unknown));
	put(timeline, time, *method,
	    event->kind == EVENT_ENTRY || event->kind == EVENT_BEGAN_EARLIER ? TRACE_ENTER
	    : event->kind == EVENT_UNWOUND				     ? TRACE_UNWIND
									     : TRACE_EXIT);
	if (event->kind == EVENT_BEGAN_EARLIER)
		TRY(put_mark(timeline, time, MARK_BEGAN_EARLIER, &timeline->began_earlier));
	return 0;
}

static int flush(struct timeline *timeline, const struct track *track)
{
	size_t count = timeline->batched;

	timeline->batched = 0;
	timeline->event_count += count;
	timeline->latest = MAX(timeline->latest, timeline->batch[count - 1].time);
	return timeline->sink.take(timeline->sink.context, track->index, timeline->batch, count);
}

int timeline_add(struct timeline *timeline, struct track *track, const struct ring_event *events,
		 size_t count)
{
	if (count && !track->is_declared)
		TRY(declare_track(timeline, track));
	for (size_t i = 0; i < count; i++) {
		TRY(translate(timeline, &events[i]));
		if (i + 1 == count || timeline->batched + MOST_PER_EVENT > BATCH_EVENTS)
			TRY(flush(timeline, track));
	}
	return 0;
}

uint64_t timeline_event_count(const struct timeline *timeline)
{
	return timeline->event_count;
}

uint64_t timeline_latest(const struct timeline *timeline)
{
	return timeline->latest;
}
