#include "collect/drain.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/idmap.h"
#include "collect/goroutines.h"
#include "collect/retired_threads.h"
#include "collect/thread_reader.h"

struct drain {
	struct drain_config config;
	VEC(struct thread_reader) readers;
	struct idmap reader_of_block;
	struct retired_threads retired;
	bool has_survivors;
	uint64_t last_sample;
	struct drain_totals totals; /* of the slots that were freed */
	struct history drained;
	struct reading reading;
	struct goroutines *goroutines; /* NULL unless slow work is explained */
};

static int find_goroutine_slot(void *context, uint32_t block, uint64_t time,
			       struct collected_thread *thread);

static int prepare_goroutines(struct drain *drain)
{
	const struct drain_config *config = &drain->config;

	return goroutines_create(
		&(struct goroutines_config){ .context = { .programs = config->programs,
							  .samples = config->samples,
							  .tracks.numbers = config->track_numbers,
							  .find_slot = find_goroutine_slot,
							  .context = drain },
					     .runtimes = config->runtimes,
					     .batches = config->batches,
					     .warnings = config->warnings },
		&drain->goroutines);
}

int drain_create(const struct drain_config *config, struct drain **out)
{
	struct drain *drain = *out = calloc(1, sizeof(*drain));

	if (!drain)
		return fail_memory();
	drain->config = *config;
	/* A sample can add a reader while another is in use, so they must never move. */
	TRY(vec_reserve(&drain->readers, MAX_BLOCKS));
	drain->reading.memory = slots_memory(config->slots);
	drain->reading.programs = config->programs;
	drain->reading.samples = config->samples;
	drain->reading.runtimes = config->runtimes;
	if (config->samples.add && config->programs->config.settings.explains)
		TRY(prepare_goroutines(drain));
	drain->reading.wait = malloc(LARGE_SAMPLE + sizeof(struct runtime_stack));
	return drain->reading.wait ? 0 : fail_memory();
}

void drain_destroy(struct drain *drain)
{
	if (!drain)
		return;
	retired_threads_deinit(&drain->retired);
	goroutines_destroy(drain->goroutines);
	vec_free(&drain->readers);
	idmap_deinit(&drain->reader_of_block);
	free(drain->reading.wait);
	history_deinit(&drain->drained);
	free(drain);
}

static int retire(struct drain *drain, const struct track *track, struct history *history)
{
	/* Blocks are never given back, so ended threads keep a share even if those fill the cap. */
	uint64_t cap = drain->config.max_bytes,
		 room = MAX(cap - slots_bytes(drain->config.slots), cap / 8);

	TRY(retired_threads_add(&drain->retired, track, history));
	return retired_threads_trim(&drain->retired, room, drain->config.track_numbers,
				    &drain->totals.overwritten);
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

static int admit_new_slots(struct drain *drain)
{
	for (uint32_t index;
	     (index = (uint32_t)drain->readers.count) < slots_count(drain->config.slots);) {
		struct thread_slot *slot = slots_at(drain->config.slots, index);

		TRY(vec_push(&drain->readers,
			     (struct thread_reader){ .index = index, .slot = slot }));
		TRY(idmap_add(&drain->reader_of_block, slots_block(drain->config.slots, index),
			      index));
	}
	return 0;
}

/* `*found` is NULL if the slot has passed to another thread since `time`. */
static int find_sender(struct drain *drain, uint32_t block, uint64_t time,
		       struct thread_reader **found)
{
	uint32_t index;

	*found = NULL;
	TRY(admit_new_slots(drain));
	if (!idmap_find(&drain->reader_of_block, block, &index))
		return 0;

	struct thread_reader *reader = &drain->readers.items[index];

	if (slot_state(reader->slot) != SLOT_FREE && time >= reader->slot->claimed_at) {
		reader->is_batch_due = true;
		*found = reader;
	}
	return 0;
}

static int find_goroutine_slot(void *context, uint32_t block, uint64_t time,
			       struct collected_thread *thread)
{
	struct thread_reader *reader;

	TRY(find_sender(context, block, time, &reader));
	if (reader)
		*thread = thread_reader_thread(reader);
	return reader != NULL;
}

static int take_sample(void *context, const struct stack_sample *sample)
{
	struct drain *drain = context;
	struct thread_reader *reader;

	drain->last_sample = sample->end;
	TRY(find_sender(drain, sample->slot, sample->end, &reader));
	if (!reader)
		return 0;
	if (drain->goroutines && sample->goroutine.address)
		return goroutines_add_sample(drain->goroutines, reader->slot, sample);

	struct collected_thread thread = thread_reader_thread(reader);

	return drain->config.samples.add(drain->config.samples.context, &thread, sample);
}

static int take_work(void *context, const struct served_work *work)
{
	struct drain *drain = context;
	struct thread_reader *reader;

	TRY(find_sender(drain, work->record.slot, work->record.end, &reader));
	if (!reader)
		return 0;
	if (drain->goroutines && work->goroutine.address)
		return goroutines_add_work(drain->goroutines, reader->slot, work);

	struct collected_thread thread = thread_reader_thread(reader);

	return drain->config.samples.add_work(drain->config.samples.context, &thread, work);
}

static int take_arguments(void *context, const struct call_arguments *call)
{
	struct drain *drain = context;
	struct thread_reader *reader;

	TRY(find_sender(drain, call->slot, call->end, &reader));
	if (!reader)
		return 0;

	struct collected_thread thread = thread_reader_thread(reader);

	return drain->config.samples.add_arguments(drain->config.samples.context, &thread, call);
}

/* Call it after reading a slot, so that the samples which belong to its events are there. */
static int read_samples(struct drain *drain)
{
	if (!drain->config.samples.add)
		return 0;
	return hooks_read_samples(
		drain->config.hooks,
		&(struct sample_reader){ drain, take_sample, take_work, take_arguments });
}

/* The same, with the waits of a goroutine, which no sample tells. */
static int read_samples_of(struct drain *drain, const struct thread_slot *slot,
			   uint64_t *work_since)
{
	TRY(read_samples(drain));
	return drain->goroutines && slot->stack_kind == STACK_GOROUTINE
		       ? goroutines_settle_slot(drain->goroutines, slot, work_since)
		       : 0;
}

/* All of a thread's events that have not been drained. */
struct rest {
	struct track track; /* its serial is 0 if there is nothing to say of it */
	struct history history;
	struct stack_ending ending;
	bool is_unread;
};

static void rest_deinit(struct rest *rest)
{
	history_deinit(&rest->history);
}

static int read_rest(struct drain *drain, struct thread_reader *reader, uint64_t end,
		     struct rest *rest)
{
	const struct thread_slot *slot = reader->slot;
	const struct programs_settings *settings = &drain->reading.memory->settings;
	int result = thread_reader_read_rest(reader, &drain->reading, end, is_over(drain, slot),
					     &rest->history, &rest->ending);
	bool has_counts = settings->counters && slot->stack_kind != STACK_GOROUTINE &&
			  !is_from_calibration(slot);

	rest->is_unread = result == -EAGAIN;
	if (result < 0 && !rest->is_unread)
		return result;
	TRY(read_samples_of(drain, slot, &(uint64_t){ 0 }));
	if (rest->history.events.count || reader->track.serial || has_counts || settings->tick_ns)
		thread_reader_identify(reader, drain->config.track_numbers);
	rest->track = reader->track;
	rest->track.has_counts = has_counts;
	memcpy(rest->track.counts, slot->watch.counts, sizeof(rest->track.counts));
	return 0;
}

static void count_rest(struct drain_totals *totals, const struct thread_reader *reader,
		       const struct rest *rest)
{
	totals->unread_tracks += rest->is_unread;
	totals->overwritten += rest->history.overwritten;
	add_counters(totals, reader->slot);
}

static int give_rest(struct batch_sink sink, const struct thread_reader *reader,
		     const struct rest *rest)
{
	struct batch batch = { .thread = { reader->index, reader->slot, &rest->track, NULL },
			       .measured = &rest->history,
			       .ending = rest->is_unread ? NULL : &rest->ending };

	return rest->track.serial ? sink.add(sink.context, &batch) : 0;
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
	CLEANUP(rest_deinit) struct rest rest = { 0 };
	struct thread_slot *slot = reader->slot;

	if (slot_state(slot) == SLOT_PROCESS_ENDED)
		park_goroutines_of(drain, slot);
	TRY(read_rest(drain, reader, 0, &rest));
	count_rest(&drain->totals, reader, &rest);
	rest.track.has_ended = true;
	if (!drain->reading.memory->settings.overwrites) {
		TRY(give_rest(drain->config.batches, reader, &rest));
		TRY(track_numbers_release(drain->config.track_numbers, &rest.track));
	} else if (rest.track.serial) {
		TRY(retire(drain, &rest.track, &rest.history));
	}
	*reader = (struct thread_reader){ .index = reader->index, .slot = slot };
	slots_recycle(drain->config.slots, slot);
	return 0;
}

void drain_outlive_target(struct drain *drain)
{
	drain->has_survivors = true;
	drain->totals.process_ended_at = 0;
}

static int drain_batch(struct drain *drain, struct thread_reader *reader)
{
	struct batch batch = { .thread = thread_reader_thread(reader),
			       .measured = &drain->drained };
	int result = thread_reader_drain(reader, &drain->reading, &drain->drained, &batch);

	if (result <= 0)
		return result;
	TRY(read_samples_of(drain, reader->slot, &batch.work_since));
	if (clock_now() >= reader->name_due_at)
		thread_reader_identify(reader, drain->config.track_numbers);
	result = drain->config.batches.add(drain->config.batches.context, &batch);
	reader->is_batch_due = result > 0;
	return MIN(result, 0);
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
	for (uint64_t due = thread_reader_drains_due(reader); due; due--)
		TRY(drain_batch(drain, reader));
	return 0;
}

uint64_t drain_goroutines_due(const struct drain *drain)
{
	return drain->goroutines ? goroutines_poll_due(drain->goroutines) : FOREVER;
}

static int follow_measured_goroutines(struct drain *drain)
{
	vec_for_each(reader, &drain->readers) {
		const struct thread_slot *slot = reader->slot;

		if (slot_state(slot) == SLOT_RUNNING && slot->stack_kind == STACK_GOROUTINE &&
		    slot->stack.depth && !slot->is_parked)
			TRY(goroutines_follow_slot(drain->goroutines, slot));
	}
	return 0;
}

int drain_poll_goroutines(struct drain *drain)
{
	TRY(admit_new_slots(drain));
	TRY(read_samples(drain));

	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	TRY(follow_measured_goroutines(drain));
	return goroutines_poll(drain->goroutines, began);
}

int drain_end_goroutines(struct drain *drain)
{
	if (drain_goroutines_due(drain) == FOREVER)
		return 0;
	TRY(drain_poll_goroutines(drain));
	return goroutines_end(drain->goroutines);
}

/* A launched program may hit its probes before any sample shows that it is Go. */
static int drain_goroutines(struct drain *drain)
{
	if (!drain->goroutines)
		return 0;
	if (!runtime_table_has_goroutines(drain->config.runtimes))
		TRY(follow_measured_goroutines(drain));
	return goroutines_drain(drain->goroutines);
}

int drain_poll(struct drain *drain, bool sink_has_room)
{
	TRY(admit_new_slots(drain));
	hooks_count_throttled(drain->config.hooks);
	if (sink_has_room) {
		TRY(read_samples(drain));
		vec_for_each(reader, &drain->readers)
			TRY(poll_reader(drain, reader));
		TRY(drain_goroutines(drain));
	}
	slots_replenish(drain->config.slots);
	return 0;
}

int drain_inspect_threads(struct drain *drain)
{
	if (drain->reading.memory->settings.explains)
		TRY(hooks_find_threads(drain->config.hooks));
	TRY(read_samples(drain));
	TRY(admit_new_slots(drain));
	vec_for_each(reader, &drain->readers)
		if (slot_state(reader->slot) == SLOT_RUNNING)
			TRY(thread_reader_inspect(reader, &drain->reading));
	return 0;
}

int drain_copy(struct drain *drain, uint64_t end, struct batch_sink sink,
	       struct drain_totals *totals)
{
	TRY(admit_new_slots(drain));
	*totals = drain->totals;
	TRY(retired_threads_copy(&drain->retired, sink));
	vec_for_each(reader, &drain->readers) {
		CLEANUP(rest_deinit) struct rest rest = { 0 };

		if (slot_state(reader->slot) == SLOT_FREE)
			continue;
		/* The goroutines of a process that has ended still seem to be running. */
		TRY(read_rest(drain, reader, totals->process_ended_at ?: end, &rest));
		count_rest(totals, reader, &rest);
		TRY(give_rest(sink, reader, &rest));
	}
	return drain->goroutines
		       ? goroutines_copy(drain->goroutines, totals->process_ended_at ?: end, sink)
		       : 0;
}

void drain_release_rings(struct drain *drain)
{
	vec_for_each(reader, &drain->readers)
		/* A release: the ring was read before this lets the thread overwrite it. */
		if (reader->slot->is_held)
			__atomic_store_n(&reader->slot->is_held, false, __ATOMIC_RELEASE);
}

static int peek(struct drain *drain, struct thread_reader *reader, struct batch_sink sink)
{
	CLEANUP(rest_deinit) struct rest rest = { .track = reader->track };
	struct batch batch = { .thread = thread_reader_thread(reader), .measured = &rest.history };

	if (!drain->config.samples.add) {
		TRY(thread_reader_list_open(reader, &drain->reading, &rest.history));
		return sink.add(sink.context, &batch);
	}

	int result = thread_reader_read_rest(reader, &drain->reading, clock_now(), false,
					     &rest.history, &rest.ending);

	if (result < 0)
		return result == -EAGAIN ? 0 : result;
	TRY(read_samples(drain));
	batch.ending = &rest.ending;
	return sink.add(sink.context, &batch);
}

int drain_peek(struct drain *drain, struct batch_sink sink, struct batch_sink inspected)
{
	vec_for_each(reader, &drain->readers) {
		int wants_more =
			slot_state(reader->slot) == SLOT_RUNNING ? peek(drain, reader, sink) : 0;

		TRY(wants_more);
		if (!wants_more)
			continue;
		TRY(thread_reader_inspect(reader, &drain->reading));
		thread_reader_identify(reader, drain->config.track_numbers);
		TRY(peek(drain, reader, inspected));
	}
	return 0;
}

static bool has_stalled(const struct thread_slot *slot, struct interval began)
{
	const struct wait *wait = &slot->watch.wait;
	uint64_t since = slot->stretch.start.time ?: slot->stretch.request.time;

	if (!since && wait->purpose == PURPOSE_WORK && !slot->watch.waits_in_goroutine)
		since = wait->since;
	return slot_state(slot) == SLOT_RUNNING && since && since >= began.start &&
	       since < began.end;
}

static int add_stall(struct drain *drain, struct thread_reader *reader)
{
	CLEANUP(rest_deinit) struct rest rest = { 0 };
	struct collected_thread thread = thread_reader_thread(reader);

	TRY(thread_reader_inspect(reader, &drain->reading));
	TRY(read_rest(drain, reader, clock_now(), &rest));
	return rest.is_unread ? 0
			      : drain->config.samples.add_stall(drain->config.samples.context,
								&thread, NULL, &rest.ending);
}

int drain_find_stalls(struct drain *drain, struct interval began)
{
	bool are_waits_described = false;

	vec_for_each(reader, &drain->readers) {
		if (!has_stalled(reader->slot, began))
			continue;
		if (!are_waits_described)
			TRY(hooks_find_threads(drain->config.hooks));
		are_waits_described = true;
		TRY(add_stall(drain, reader));
	}
	return drain->goroutines ? goroutines_find_stalls(drain->goroutines, began) : 0;
}

void drain_repeat_waits(struct drain *drain)
{
	vec_for_each(reader, &drain->readers) {
		reader->read_wait = 0;
		reader->slot->stretch.has_shown_idle_stack = false;
	}
}

struct drain_totals drain_totals(const struct drain *drain)
{
	struct drain_totals totals = drain->totals;

	vec_for_each(reader, &drain->readers)
		add_counters(&totals, reader->slot);
	return totals;
}

uint64_t drain_last_sample(const struct drain *drain)
{
	return drain->last_sample;
}
