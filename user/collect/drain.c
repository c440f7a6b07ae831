#include "collect/drain.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "collect/thread_reader.h"

/* A flight recorder's ended thread, kept until the end unless newer ones need the memory. */
struct retired_thread {
	struct retired_thread *next;
	struct track track;
	struct history history;
};

struct drain {
	struct drain_config config;
	VEC(struct thread_reader) readers;
	struct retired_thread *oldest, *newest;
	uint64_t retired_bytes;
	bool has_survivors;
	struct drain_totals totals; /* of the slots that were freed */
	struct history drained;
	struct reading reading;
};

int drain_create(const struct drain_config *config, struct drain **out)
{
	struct drain *drain = *out = calloc(1, sizeof(*drain));

	if (!drain)
		return fail_memory();
	drain->config = *config;
	drain->reading.memory = slots_memory(config->slots);
	drain->reading.programs = config->programs;
	drain->reading.labels = config->labels;
	drain->reading.sampling = config->sampling;
	drain->reading.hooks = config->hooks;
	return 0;
}

static uint64_t size_of_retired(const struct retired_thread *thread)
{
	return sizeof(*thread) + thread->history.events.capacity * sizeof(struct ring_event);
}

static void forget_oldest(struct drain *drain)
{
	struct retired_thread *thread = drain->oldest;

	drain->oldest = thread->next;
	drain->retired_bytes -= size_of_retired(thread);
	history_deinit(&thread->history);
	free(thread);
}

void drain_destroy(struct drain *drain)
{
	if (!drain)
		return;
	while (drain->oldest)
		forget_oldest(drain);
	vec_free(&drain->readers);
	history_deinit(&drain->drained);
	free(drain);
}

static int retire(struct drain *drain, const struct track *track, struct history *history)
{
	struct retired_thread *thread = malloc(sizeof(*thread));
	uint64_t cap = drain->config.max_bytes;

	if (!thread)
		return fail_memory();
	*thread = (struct retired_thread){ .track = *track, .history = *history };
	*history = (struct history){ 0 };
	*(drain->oldest ? &drain->newest->next : &drain->oldest) = thread;
	drain->newest = thread;
	drain->retired_bytes += size_of_retired(thread);

	/* Blocks are never given back, so ended threads keep a share even if those fill the cap. */
	uint64_t room = MAX(cap - slots_bytes(drain->config.slots), cap / 8);

	while (drain->oldest && drain->retired_bytes > room) {
		drain->totals.overwritten += drain->oldest->history.events.count;
		TRY(labels_release_track(drain->config.labels, &drain->oldest->track));
		forget_oldest(drain);
	}
	return 0;
}

static void add_counters(struct drain_totals *totals, const struct thread_slot *slot)
{
	const struct slot_counters *counters = &slot->counters;

	totals->written += slot->head;
	totals->too_deep += 2 * counters->too_deep;
	totals->no_memory += 2 * counters->no_memory;
	totals->ring_full += 2 * counters->ring_full;
	totals->unknown_ends += counters->unknown_ends;
	totals->allocations += counters->allocations;
	totals->allocated_bytes += counters->allocated_bytes;
	for (size_t i = 0; i < MAX_COUNTERS; i++)
		totals->counts[i] += slot->watch.counts[i];
}

/* The calls of the process that the recording ends with stay open, as its last state. */
static bool is_over(const struct drain *drain, const struct thread_slot *slot)
{
	uint32_t state = slot_state(slot);

	return state == SLOT_THREAD_ENDED ||
	       (state == SLOT_PROCESS_ENDED &&
		(slot->pid != (uint32_t)drain->config.target || drain->has_survivors));
}

static bool is_from_calibration(const struct thread_slot *slot)
{
	return slot->pid == (uint32_t)getpid();
}

/* The track's serial stays 0 if there is nothing to say of it. */
static int read_rest(struct drain *drain, struct thread_reader *reader, uint64_t end,
		     struct track *track, struct history *history, struct drain_totals *totals)
{
	int result = thread_reader_read_rest(reader, &drain->reading, end,
					     is_over(drain, reader->slot), history);
	bool has_counts = drain->reading.memory->settings.counters &&
			  reader->slot->stack_kind != STACK_GOROUTINE &&
			  !is_from_calibration(reader->slot);

	totals->unread_tracks += result == -EAGAIN;
	TRY(result == -EAGAIN ? 0 : result);
	add_counters(totals, reader->slot);
	totals->overwritten += history->overwritten;
	if (history->events.count || reader->track.serial || has_counts)
		thread_reader_identify(reader, &drain->reading);
	*track = reader->track;
	track->has_counts = has_counts;
	memcpy(track->counts, reader->slot->watch.counts, sizeof(track->counts));
	return 0;
}

static int give(struct track_sink sink, const struct track *track, const struct history *history)
{
	return track->serial
		       ? sink.add(sink.context, track, history->events.items, history->events.count)
		       : 0;
}

/* No exit marks a goroutine's slot, but it runs no longer than its process. */
static void park_goroutines_of(struct drain *drain, const struct thread_slot *ended)
{
	vec_for_each(reader, &drain->readers)
		if (slot_state(reader->slot) == SLOT_RUNNING && reader->slot->pid == ended->pid &&
		    reader->slot->stack_kind == STACK_GOROUTINE)
			reader->slot->is_parked = true;
}

static int finish_thread(struct drain *drain, struct thread_reader *reader)
{
	CLEANUP(history_deinit) struct history history = { 0 };
	struct thread_slot *slot = reader->slot;
	struct track track;

	if (slot_state(slot) == SLOT_PROCESS_ENDED)
		park_goroutines_of(drain, slot);
	TRY(read_rest(drain, reader, 0, &track, &history, &drain->totals));
	track.has_ended = true;
	if (!drain->reading.memory->settings.overwrites) {
		TRY(give(drain->config.sink, &track, &history));
		TRY(labels_release_track(drain->config.labels, &track));
	} else if (track.serial) {
		TRY(retire(drain, &track, &history));
	}
	if (drain->config.sampling)
		sampling_forget(drain->config.sampling, slot);
	*reader = (struct thread_reader){ .slot = slot };
	slots_recycle(drain->config.slots, slot);
	return 0;
}

void drain_outlive_target(struct drain *drain)
{
	drain->has_survivors = true;
	drain->totals.process_ended_at = 0;
}

static int admit_new_slots(struct drain *drain)
{
	while (drain->readers.count < slots_count(drain->config.slots))
		TRY(vec_push(&drain->readers,
			     (struct thread_reader){ .slot = slots_at(drain->config.slots,
								      drain->readers.count) }));
	return 0;
}

static int poll_reader(struct drain *drain, struct thread_reader *reader)
{
	uint32_t state = slot_state(reader->slot);

	if (is_over(drain, reader->slot))
		return finish_thread(drain, reader);
	if (state == SLOT_PROCESS_ENDED)
		drain->totals.process_ended_at =
			MIN(drain->totals.process_ended_at ?: UINT64_MAX, reader->slot->ended_at);
	if (state == SLOT_FREE || drain->reading.memory->settings.overwrites)
		return 0;
	for (uint64_t due = thread_reader_drains_due(reader); due; due--) {
		TRY(thread_reader_drain(reader, &drain->reading, &drain->drained));
		if (drain->drained.events.count)
			TRY(give(drain->config.sink, &reader->track, &drain->drained));
	}
	return 0;
}

int drain_poll(struct drain *drain, bool sink_has_room)
{
	TRY(admit_new_slots(drain));
	hooks_count_throttled(drain->config.hooks);
	if (sink_has_room && drain->config.sampling)
		TRY(hooks_read_samples(drain->config.hooks));
	vec_for_each(reader, &drain->readers)
		TRY(sink_has_room ? poll_reader(drain, reader) : 0);
	slots_replenish(drain->config.slots);
	return 0;
}

int drain_inspect_threads(struct drain *drain)
{
	TRY(admit_new_slots(drain));
	vec_for_each(reader, &drain->readers)
		if (slot_state(reader->slot) == SLOT_RUNNING)
			TRY(thread_reader_inspect(reader, &drain->reading));
	return 0;
}

int drain_copy(struct drain *drain, uint64_t end, struct track_sink sink,
	       struct drain_totals *totals)
{
	TRY(admit_new_slots(drain));
	*totals = drain->totals;
	for (const struct retired_thread *thread = drain->oldest; thread; thread = thread->next)
		TRY(give(sink, &thread->track, &thread->history));
	vec_for_each(reader, &drain->readers) {
		CLEANUP(history_deinit) struct history history = { 0 };
		struct track track;

		if (slot_state(reader->slot) == SLOT_FREE)
			continue;
		/* After a process has ended, its goroutines' slots still say that they are running.
		 */
		TRY(read_rest(drain, reader, totals->process_ended_at ?: end, &track, &history,
			      totals));
		TRY(give(sink, &track, &history));
	}
	return 0;
}

void drain_release_rings(struct drain *drain)
{
	vec_for_each(reader, &drain->readers)
		if (reader->slot->is_held)
			reader->slot->is_held = false;
}

int drain_find_stuck(struct drain *drain, uint64_t age, struct track_sink sink)
{
	vec_for_each(reader, &drain->readers) {
		if (slot_state(reader->slot) != SLOT_RUNNING)
			continue;
		TRY(thread_reader_find_stuck(reader, &drain->reading, clock_now() - age,
					     &drain->drained));
		if (drain->drained.events.count)
			TRY(give(sink, &reader->track, &drain->drained));
	}
	return 0;
}

struct drain_totals drain_totals(const struct drain *drain)
{
	struct drain_totals totals = drain->totals;

	vec_for_each(reader, &drain->readers)
		add_counters(&totals, reader->slot);
	return totals;
}
