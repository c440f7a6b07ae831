#include "explain/timeline.h"

#include <string.h>

#include "base/error.h"
#include "trace/vocabulary.h"

#define BATCH_EVENTS 16384
/* A ring event gives at most the end of a gap, itself and the two events of a mark. */
#define MAX_PER_EVENT 4
#define NO_METHOD_YET UINT32_MAX
#define ENDED_TRACKS_PER_PRUNING 4096

/* Upper bounds on what things take in a file, in bytes. */
#define RECORD_BYTES 30
#define NAME_OVERHEAD 32
#define CALL_ENDING_BYTES 16 /* with a mark, at the time of the record before */
#define TRACK_ENDING_BYTES 64

struct track_state {
	bool is_declared, is_in_gap;
	uint32_t index; /* in the catalog */
	uint32_t depth;
	uint64_t time, cpu; /* of its last event */
	char name[THREAD_NAME_SIZE + 1];
};

/* Catalog indexes plus one, or 0 before first use. */
struct methods {
	VEC(uint32_t) list;
};

struct timeline {
	struct timeline_config config;
	struct timeline_totals totals;
	VEC(struct track_state) tracks; /* by serial */
	struct methods functions, labels;
	uint8_t used_tids[FIRST_TRACK_ID / 8 + 1]; /* a bit for each */
	uint32_t next_track_id, ended_since_pruning;
	uint64_t ending_bytes;	/* what it would take to end all open calls */
	uint64_t unsized_bytes; /* at most so many have been added since the sink was last asked */
	uint64_t size;
	size_t batched;
	struct trace_event batch[BATCH_EVENTS];
};

int timeline_create(const struct timeline_config *config, struct timeline **out)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return fail_memory();
	(*out)->config = *config;
	(*out)->next_track_id = FIRST_TRACK_ID;
	return 0;
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	vec_free(&timeline->tracks);
	vec_free(&timeline->functions.list);
	vec_free(&timeline->labels.list);
	free(timeline);
}

static uint64_t size_in_file(const struct trace_method *method)
{
	return NAME_OVERHEAD + trace_method_size_bound(method);
}

/* Takes the bytes from the room that is left, if they are there. */
static inline bool claim_room(struct timeline *timeline, uint64_t bytes)
{
	const struct timeline_config *config = &timeline->config;
	uint64_t needed = bytes + timeline->ending_bytes;

	if (config->max_bytes &&
	    timeline->size + timeline->unsized_bytes + needed > config->max_bytes) {
		timeline->size = config->sink.size(config->sink.context);
		timeline->unsized_bytes = timeline->batched * RECORD_BYTES;
		if (timeline->size + timeline->unsized_bytes + needed > config->max_bytes)
			return false;
	}
	timeline->unsized_bytes += bytes;
	return true;
}

static bool claim_room_for_note(struct timeline *timeline, const struct trace_method *note)
{
	bool fits = claim_room(timeline, size_in_file(note));

	timeline->totals.notes_left_out += !fits;
	return fits;
}

int timeline_note(struct timeline *timeline, const struct trace_method *note)
{
	if (!claim_room_for_note(timeline, note))
		return 0;
	return trace_catalog_add_method(timeline->config.catalog, note);
}

static int add_track_note(struct timeline *timeline, const struct track_state *state,
			  struct track_note fact)
{
	struct trace_catalog *catalog = timeline->config.catalog;
	struct trace_method note = { .kind = METHOD_TRACK, .track = fact };

	note.track.id = catalog->threads.items[state->index].id;
	if (!claim_room_for_note(timeline, &note))
		return 0;
	return trace_catalog_add_track_note(catalog, state->index, &note);
}

/* An id that the trace already has would merge two threads. */
static bool claim_tid(struct timeline *timeline, uint32_t tid)
{
	if (tid >= FIRST_TRACK_ID || isset(timeline->used_tids, tid))
		return false;
	setbit(timeline->used_tids, tid);
	return true;
}

static int declare_track(struct timeline *timeline, const struct track *track,
			 struct track_state *state)
{
	bool has_own_id = track->is_thread && claim_tid(timeline, track->tid);
	uint32_t id = has_own_id ? track->tid : timeline->next_track_id++;

	state->is_declared = true;
	state->index = (uint32_t)timeline->config.catalog->threads.count;
	strcpy(state->name, track->name);
	TRY(trace_catalog_add_recorded_thread(timeline->config.catalog, id, track->pid,
					      track->name));
	if (has_own_id && track->pid == timeline->config.pid)
		return 0;
	return add_track_note(
		timeline, state,
		(struct track_note){ .fact = TRACK_ORIGIN, .pid = track->pid, .tid = track->tid });
}

/* `*state` is NULL if there is no room for a new track. */
static int find_track(struct timeline *timeline, const struct track *track,
		      struct track_state **state)
{
	TRY(vec_cover(&timeline->tracks, track->serial));
	*state = &timeline->tracks.items[track->serial];
	if (!(*state)->is_declared && !claim_room(timeline, 4 * NAME_OVERHEAD)) {
		*state = NULL;
		return 0;
	}
	if (!(*state)->is_declared)
		return declare_track(timeline, track, *state);
	if (strcmp((*state)->name, track->name) == 0)
		return 0;
	strcpy((*state)->name, track->name);
	return add_track_note(timeline, *state,
			      (struct track_note){ .fact = TRACK_RENAMED, .text = track->name });
}

static int note_counts(struct timeline *timeline, const struct track *track,
		       const struct track_state *state)
{
	char text[COUNTS_TEXT_SIZE];

	counter_list_format(timeline->config.counters, track->counts, text);
	return add_track_note(timeline, state,
			      (struct track_note){ .fact = TRACK_COUNTS, .text = text });
}

/* Fails with -EFBIG if it does not fit, except for the mark that a full trace needs to end calls.
 */
static int declare_method(struct timeline *timeline, uint32_t function, uint32_t *method)
{
	struct function_name name;
	struct trace_method declared = labels_method(timeline->config.labels, function, &name);

	if (!claim_room(timeline, size_in_file(&declared)) && function != LABEL_END_UNKNOWN)
		return -EFBIG;
	TRY(trace_catalog_add_method(timeline->config.catalog, &declared));
	*method = (uint32_t)timeline->config.catalog->methods.count;
	return 0;
}

static inline struct methods *methods_like(struct timeline *timeline, uint32_t function)
{
	return function >= FIRST_LABEL ? &timeline->labels : &timeline->functions;
}

/* NO_METHOD_YET before its first use, when the list holds 0 or nothing for it. */
static inline uint32_t known_method(struct timeline *timeline, uint32_t function)
{
	const struct methods *methods = methods_like(timeline, function);
	uint32_t index = function % FIRST_LABEL;

	return index < methods->list.count ? methods->list.items[index] - 1 : NO_METHOD_YET;
}

static inline int find_method(struct timeline *timeline, uint32_t function, uint32_t *method)
{
	struct methods *methods = methods_like(timeline, function);
	uint32_t index = function % FIRST_LABEL;

	TRY(vec_cover(&methods->list, index));
	if (!methods->list.items[index])
		TRY(declare_method(timeline, function, &methods->list.items[index]));
	*method = methods->list.items[index] - 1;
	return 0;
}

static uint64_t ending_bytes(const struct track_state *state)
{
	return state->depth ? TRACK_ENDING_BYTES + (uint64_t)state->depth * CALL_ENDING_BYTES : 0;
}

static inline void set_depth(struct timeline *timeline, struct track_state *state, uint32_t depth)
{
	timeline->ending_bytes -= ending_bytes(state);
	state->depth = depth;
	timeline->ending_bytes += ending_bytes(state);
}

/* At the time of the track's last event. */
static inline void put(struct timeline *timeline, struct track_state *state, uint32_t method,
		       enum trace_action action)
{
	set_depth(timeline, state, action == TRACE_ENTER ? state->depth + 1 : state->depth - 1);
	timeline->batch[timeline->batched++] = (struct trace_event){
		.time = state->time, .cpu = state->cpu, .method = method, .action = action
	};
}

static inline int enter(struct timeline *timeline, struct track_state *state, uint32_t function)
{
	uint32_t method;

	TRY(find_method(timeline, function, &method));
	put(timeline, state, method, TRACE_ENTER);
	return 0;
}

static int put_mark(struct timeline *timeline, struct track_state *state, uint32_t label)
{
	TRY(enter(timeline, state, label));
	put(timeline, state, 0, TRACE_EXIT);
	return 0;
}

static int translate(struct timeline *timeline, struct track_state *state,
		     const struct ring_event *event)
{
	const struct trace_catalog *catalog = timeline->config.catalog;

	state->cpu = MAX(state->cpu, event->cpu);
	state->time = catalog->clock == CLOCK_IS_CPU ? state->cpu : event->time - catalog->start_ns;
	if (state->is_in_gap)
		put(timeline, state, 0, TRACE_EXIT);
	state->is_in_gap = false;
	if (event->kind == EVENT_GAP) {
		TRY(enter(timeline, state, LABEL_LOST));
		state->is_in_gap = true;
	}
	if (event_begins_call(event))
		TRY(enter(timeline, state, event->function));
	if (event->kind == EVENT_BEGAN_EARLIER)
		TRY(put_mark(timeline, state, LABEL_BEGAN_EARLIER));
	if (event->kind == EVENT_END_UNKNOWN)
		TRY(put_mark(timeline, state, LABEL_END_UNKNOWN));
	if (event_ends_call(event))
		put(timeline, state, 0, event->kind == EVENT_UNWOUND ? TRACE_UNWIND : TRACE_EXIT);
	return 0;
}

static int flush(struct timeline *timeline, const struct track_state *state)
{
	const struct trace_sink *sink = &timeline->config.sink;
	size_t count = timeline->batched;

	timeline->batched = 0;
	timeline->totals.events += count;
	return count ? sink->take(sink->context, state->index, timeline->batch, count) : 0;
}

static int flush_if_full(struct timeline *timeline, const struct track_state *state)
{
	return timeline->batched + MAX_PER_EVENT > BATCH_EVENTS ? flush(timeline, state) : 0;
}

/* Once the file is full, each open call is ended with a mark, or it would seem to last to the end.
 */
static int end_all_calls(struct timeline *timeline)
{
	timeline->totals.is_full = true;
	vec_for_each(state, &timeline->tracks) {
		while (state->depth) {
			TRY(put_mark(timeline, state, LABEL_END_UNKNOWN));
			put(timeline, state, 0, TRACE_EXIT);
			TRY(flush_if_full(timeline, state));
		}
		TRY(flush(timeline, state));
	}
	return 0;
}

static int add_event(struct timeline *timeline, struct track_state *state,
		     const struct ring_event *event)
{
	uint64_t bytes = MAX_PER_EVENT * RECORD_BYTES + TRACK_ENDING_BYTES;

	if (!claim_room(timeline, bytes)) {
		TRY(flush(timeline, state));
		if (!claim_room(timeline, bytes))
			return -EFBIG;
	}
	TRY(translate(timeline, state, event));
	timeline->totals.latest = MAX(timeline->totals.latest, event->time);
	return flush_if_full(timeline, state);
}

/* How many events may take the fast path, which claims no room and so needs an unlimited file. */
static size_t count_plain_room(const struct timeline *timeline, const struct track_state *state)
{
	if (timeline->config.max_bytes || state->is_in_gap ||
	    timeline->config.catalog->clock == CLOCK_IS_CPU)
		return 0;
	return BATCH_EVENTS - MAX_PER_EVENT - timeline->batched;
}

/*
 * Nearly every event is an exit, or an entry of a function that has been seen. This does what
 * add_event() would for as many of those as come first, and returns how many.
 */
static size_t add_plain_events(struct timeline *timeline, struct track_state *state,
			       const struct ring_event *events, size_t count)
{
	struct trace_event *out = timeline->batch + timeline->batched;
	uint64_t start = timeline->config.catalog->start_ns, latest = timeline->totals.latest,
		 cpu = state->cpu;
	uint32_t depth = state->depth;
	size_t done = 0;

	for (count = MIN(count, count_plain_room(timeline, state)); done < count; done++) {
		const struct ring_event *event = &events[done];
		bool is_entry = event->kind == EVENT_ENTRY;
		uint32_t method = is_entry ? known_method(timeline, event->function) : 0;

		if (is_entry ? method == NO_METHOD_YET : event->kind != EVENT_EXIT)
			break;
		cpu = MAX(cpu, event->cpu);
		latest = MAX(latest, event->time);
		depth += is_entry ? 1 : -1;
		out[done] = (struct trace_event){ .time = event->time - start,
						  .method = method,
						  .action = is_entry ? TRACE_ENTER : TRACE_EXIT,
						  .cpu = cpu };
	}
	set_depth(timeline, state, depth);
	state->cpu = cpu;
	state->time = done ? out[done - 1].time : state->time;
	timeline->totals.latest = latest;
	timeline->batched += done;
	return done;
}

static int prune_threads(struct timeline *timeline)
{
	const struct trace_sink *sink = &timeline->config.sink;
	size_t count = timeline->config.catalog->threads.count;
	AUTO_FREE bool *is_kept = calloc(count, sizeof(*is_kept));
	AUTO_FREE uint32_t *new_index = calloc(count, sizeof(*new_index));

	if (!is_kept || !new_index)
		return fail_memory();
	vec_for_each(state, &timeline->tracks)
		is_kept[state->index] |= state->is_declared;
	sink->prune(sink->context, &(struct thread_pruning){ is_kept, new_index });
	vec_for_each(state, &timeline->tracks)
		state->index = new_index[state->index];
	timeline->ended_since_pruning = 0;
	return 0;
}

/* Makes way for the next track with this serial. */
static int end_track(struct timeline *timeline, struct track_state *state)
{
	set_depth(timeline, state, 0);
	*state = (struct track_state){ 0 };
	if (timeline->config.sink.prune &&
	    ++timeline->ended_since_pruning >= ENDED_TRACKS_PER_PRUNING)
		return prune_threads(timeline);
	return 0;
}

static int add_run(void *context, const struct track *track, const struct ring_event *events,
		   size_t count)
{
	struct timeline *timeline = context;
	struct track_state *state = NULL;
	size_t done = 0;

	if (!timeline->totals.is_full)
		TRY(find_track(timeline, track, &state));
	for (; state && done < count; done++) {
		/* The last is left for add_event(), which also flushes a full batch. */
		done += add_plain_events(timeline, state, &events[done], count - 1 - done);

		int result = add_event(timeline, state, &events[done]);

		if (result == -EFBIG && timeline->config.max_bytes)
			break;
		TRY(result);
	}
	if (state)
		TRY(flush(timeline, state));
	if (state && track->has_counts)
		TRY(note_counts(timeline, track, state));
	timeline->totals.events_left_out += count - done;
	if (done < count && !timeline->totals.is_full)
		return end_all_calls(timeline);
	return state && track->has_ended ? end_track(timeline, state) : 0;
}

struct track_sink timeline_sink(struct timeline *timeline)
{
	return (struct track_sink){ add_run, timeline };
}

struct timeline_totals timeline_totals(const struct timeline *timeline)
{
	return timeline->totals;
}
