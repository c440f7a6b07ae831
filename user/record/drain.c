#include "record/drain.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/procfs.h"
#include "record/history.h"
#include "symbols/process.h"

#define DRAINED_AT_ONCE 8192
#define MOST_READINGS 100

/* Our side of a slot. */
struct tenant {
	struct track track;
	/* The lowest frame found to be over. Its start time tells it from a later frame there. */
	uint32_t dead_index;
	uint64_t dead_start;
	uint64_t stuck_start; /* of the last call that was reported as stuck */
};

/* A flight recorder's ended thread, kept until the end unless newer ones need the memory. */
struct retired_thread {
	struct retired_thread *next;
	struct track track;
	struct history history;
};

struct drain {
	struct drain_config config;
	const struct slot_memory *memory;
	VEC(struct tenant) tenants;
	struct retired_thread *oldest, *newest;
	uint64_t retired_bytes;
	bool has_survivors;
	struct drain_totals totals; /* of the slots that were freed */
	struct slot_copy copy;
	struct ring_event events[DRAINED_AT_ONCE];
};

int drain_create(const struct drain_config *config, struct drain **out)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return fail_memory();
	(*out)->config = *config;
	(*out)->memory = slots_memory(config->slots);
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
	vec_free(&thread->history.events);
	free(thread);
}

void drain_destroy(struct drain *drain)
{
	if (!drain)
		return;
	while (drain->oldest)
		forget_oldest(drain);
	vec_free(&drain->tenants);
	free(drain);
}

static int retire(struct drain *drain, const struct track *track, struct history *history)
{
	struct retired_thread *thread = malloc(sizeof(*thread));
	uint64_t cap = drain->config.most_bytes;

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
		forget_oldest(drain);
	}
	return 0;
}

static void identify(struct drain *drain, struct track *track, const struct thread_slot *slot)
{
	glossary_number_track(drain->config.glossary, track);
	track->pid = slot->pid;
	track->tid = slot->tid;
	track->is_thread = slot->stack_kind == STACK_THREAD;
	if (track->is_thread)
		track_name_thread(track, slot->name, slot_state(slot) == SLOT_RUNNING);
	else
		strcpy(track->name,
		       slot->stack_kind == STACK_GOROUTINE ? "goroutine" : "coroutine");
}

static int empty_ring(struct drain *drain, struct track *track, struct thread_slot *slot)
{
	uint64_t head = __atomic_load_n(&slot->head, __ATOMIC_ACQUIRE);
	struct track_sink sink = drain->config.sink;

	if (slot->tail != head && !track->serial)
		identify(drain, track, slot);
	while (slot->tail != head) {
		size_t count = MIN(head - slot->tail, DRAINED_AT_ONCE);

		slot_read_events(drain->memory, slot, slot->tail, count, drain->events);
		__atomic_store_n(&slot->tail, slot->tail + count, __ATOMIC_RELEASE);
		TRY(sink.add(sink.context, track, drain->events, count));
	}
	return 0;
}

static void add_counters(struct drain_totals *totals, const struct slot_counters *counters,
			 uint64_t head)
{
	totals->written += head;
	totals->too_deep += 2 * counters->too_deep;
	totals->no_memory += 2 * counters->no_memory;
	totals->ring_full += 2 * counters->ring_full;
	totals->unknown_ends += counters->unknown_ends;
	totals->allocations += counters->allocations;
	totals->allocated_bytes += counters->allocated_bytes;
}

/* The calls of the process that the recording ends with stay open, as its last state. */
static bool is_over(const struct drain *drain, const struct thread_slot *slot)
{
	uint32_t state = slot_state(slot);

	return state == SLOT_THREAD_ENDED ||
	       (state == SLOT_PROCESS_ENDED &&
		(slot->pid != (uint32_t)drain->config.target || drain->has_survivors));
}

static struct stack_ending ending_of(const struct drain *drain, const struct tenant *tenant,
				     const struct thread_slot *slot, uint64_t end)
{
	bool found_dead = tenant->dead_start && tenant->dead_index < drain->copy.stack.depth &&
			  drain->copy.frames[tenant->dead_index].start == tenant->dead_start;

	return (struct stack_ending){
		.time = slot_state(slot) == SLOT_RUNNING ? end : slot->ended_at,
		.cpu = slot->cpu,
		.thread_ended = is_over(drain, slot),
		/* Whether a parked stack will ever run again cannot be known. */
		.first_dead = slot->is_parked ? 0
			      : found_dead    ? tenant->dead_index
					      : MAX_DEPTH,
		.functions = drain->config.programs->functions
	};
}

/* All that the slot holds and has not given. */
static int read_slot(struct drain *drain, size_t index, uint64_t end, struct history *history,
		     struct drain_totals *totals)
{
	const struct thread_slot *slot = slots_at(drain->config.slots, index);
	struct tenant *tenant = &drain->tenants.items[index];
	int result = -EAGAIN;

	for (int i = 0;
	     result == -EAGAIN && i < MOST_READINGS && slot_copy(drain->memory, slot, &drain->copy);
	     i++)
		result = history_add_ring(history, drain->memory, slot, &drain->copy);
	totals->unread_tracks += result == -EAGAIN;
	if (result < 0)
		return result == -EAGAIN ? 0 : result;

	struct stack_ending ending = ending_of(drain, tenant, slot, end);

	TRY(history_add_stack(history, &drain->memory->settings, &drain->copy, &ending));
	add_counters(totals, &drain->copy.counters, drain->copy.head);
	totals->overwritten += history->overwritten;
	if (history->events.count || tenant->track.serial)
		identify(drain, &tenant->track, slot);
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
	for (size_t i = 0; i < slots_count(drain->config.slots); i++) {
		struct thread_slot *slot = slots_at(drain->config.slots, i);

		if (slot_state(slot) == SLOT_RUNNING && slot->pid == ended->pid &&
		    slot->stack_kind == STACK_GOROUTINE)
			slot->is_parked = true;
	}
}

static int finish_thread(struct drain *drain, size_t index)
{
	struct thread_slot *slot = slots_at(drain->config.slots, index);
	struct tenant *tenant = &drain->tenants.items[index];
	AUTO_VEC struct history history = { 0 };

	if (slot_state(slot) == SLOT_PROCESS_ENDED)
		park_goroutines_of(drain, slot);
	TRY(read_slot(drain, index, 0, &history, &drain->totals));
	if (!drain->memory->settings.overwrites)
		TRY(give(drain->config.sink, &tenant->track, &history));
	else if (history.events.count)
		TRY(retire(drain, &tenant->track, &history));
	*tenant = (struct tenant){ 0 };
	slots_recycle(drain->config.slots, slot);
	return 0;
}

void drain_outlive_target(struct drain *drain)
{
	drain->has_survivors = true;
	drain->totals.process_ended_at = 0;
}

/* Returns how many slots there are, each of which now has a tenant. */
static ssize_t cover_slots(struct drain *drain)
{
	size_t count = slots_count(drain->config.slots);

	TRY(vec_cover(&drain->tenants, count));
	return (ssize_t)count;
}

int drain_poll(struct drain *drain, bool sink_has_room)
{
	ssize_t count = cover_slots(drain);

	for (ssize_t i = 0; sink_has_room && i < count; i++) {
		struct thread_slot *slot = slots_at(drain->config.slots, (size_t)i);
		uint32_t state = slot_state(slot);

		if (is_over(drain, slot)) {
			TRY(finish_thread(drain, (size_t)i));
			continue;
		}
		if (state == SLOT_PROCESS_ENDED)
			drain->totals.process_ended_at =
				MIN(drain->totals.process_ended_at ?: UINT64_MAX, slot->ended_at);
		if (state != SLOT_FREE && !drain->memory->settings.overwrites)
			TRY(empty_ring(drain, &drain->tenants.items[i].track, slot));
	}
	slots_replenish(drain->config.slots);
	return (int)MIN(count, 0);
}

/* A call that is over leaves its return address to be overwritten. */
static bool is_dead(int memory, const struct slot_copy *copy, const struct frame *frame,
		    uint64_t trampoline)
{
	uint64_t stored = 0;

	if (frame->flags & FRAME_SPAN)
		return false;

	ssize_t got =
		pread(memory, &stored, sizeof(stored), (off_t)frame_location(&copy->stack, frame));

	return got < 0 ? errno == EIO
		       : got > 0 && stored != frame->return_address && stored != trampoline;
}

/* The thread is running, so a later copy takes the frame as dead only if it is still there. */
static void find_dead_frame(struct drain *drain, struct tenant *tenant,
			    const struct thread_slot *slot)
{
	const struct slot_copy *copy = &drain->copy;

	if (!slot->stack.depth || !slot_copy(drain->memory, slot, &drain->copy))
		return;

	AUTO_CLOSE int memory =
		open(PROC_PATH(process_live_thread((pid_t)slot->pid), "mem"), O_RDONLY | O_CLOEXEC);

	for (uint32_t i = 0; i < copy->stack.depth; i++) {
		if (is_dead(memory, copy, &copy->frames[i],
			    programs_totals(drain->config.programs).trampoline)) {
			tenant->dead_index = i;
			tenant->dead_start = copy->frames[i].start;
			return;
		}
	}
}

int drain_inspect_threads(struct drain *drain)
{
	ssize_t count = cover_slots(drain);

	for (ssize_t i = 0; i < count; i++)
		if (slot_state(slots_at(drain->config.slots, (size_t)i)) == SLOT_RUNNING)
			find_dead_frame(drain, &drain->tenants.items[i],
					slots_at(drain->config.slots, (size_t)i));
	return (int)MIN(count, 0);
}

int drain_copy(struct drain *drain, uint64_t end, struct track_sink sink,
	       struct drain_totals *totals)
{
	ssize_t count = cover_slots(drain);

	*totals = drain->totals;
	for (const struct retired_thread *thread = drain->oldest; thread; thread = thread->next)
		TRY(give(sink, &thread->track, &thread->history));
	for (ssize_t i = 0; i < count; i++) {
		AUTO_VEC struct history history = { 0 };

		if (slot_state(slots_at(drain->config.slots, (size_t)i)) == SLOT_FREE)
			continue;
		/* After a process has ended, its goroutines' slots still say that they are running.
		 */
		TRY(read_slot(drain, (size_t)i, totals->process_ended_at ?: end, &history, totals));
		TRY(give(sink, &drain->tenants.items[i].track, &history));
	}
	return (int)MIN(count, 0);
}

void drain_release_rings(struct drain *drain)
{
	for (size_t i = 0; i < slots_count(drain->config.slots); i++)
		if (slots_at(drain->config.slots, i)->is_held)
			slots_at(drain->config.slots, i)->is_held = false;
}

/* How many of the copy's frames are running and began before `time`, if the last of them is news.
 */
static uint32_t count_stuck_frames(const struct drain *drain, const struct tenant *tenant,
				   const struct thread_slot *slot, uint64_t time)
{
	struct stack_ending ending = ending_of(drain, tenant, slot, time);
	const struct frame *frames = drain->copy.frames;
	uint32_t count = count_running_frames(&drain->copy, &ending);

	while (count && (frames[count - 1].start > time || frames[count - 1].flags & FRAME_HIDDEN))
		count--;
	return count && frames[count - 1].start > tenant->stuck_start ? count : 0;
}

static int report_if_stuck(struct drain *drain, struct tenant *tenant,
			   const struct thread_slot *slot, uint64_t time, struct track_sink sink)
{
	AUTO_VEC struct history history = { 0 };

	if (!slot_copy(drain->memory, slot, &drain->copy) ||
	    !count_stuck_frames(drain, tenant, slot, time))
		return 0;
	find_dead_frame(drain, tenant, slot);
	if (!slot_copy(drain->memory, slot, &drain->copy))
		return 0;

	uint32_t count = count_stuck_frames(drain, tenant, slot, time);

	for (const struct frame *frame = drain->copy.frames; frame < drain->copy.frames + count;
	     frame++)
		if (!(frame->flags & FRAME_HIDDEN))
			TRY(vec_push(&history.events,
				     (struct ring_event){ frame->start, frame->function,
							  EVENT_ENTRY, frame->start_cpu }));
	if (!count)
		return 0;
	tenant->stuck_start = vec_last(&history.events)->time;
	identify(drain, &tenant->track, slot);
	return give(sink, &tenant->track, &history);
}

int drain_find_stuck(struct drain *drain, uint64_t age, struct track_sink sink)
{
	ssize_t count = cover_slots(drain);
	uint64_t time = clock_now() - age;

	for (ssize_t i = 0; i < count; i++) {
		const struct thread_slot *slot = slots_at(drain->config.slots, (size_t)i);

		if (slot_state(slot) == SLOT_RUNNING && slot->stack.depth)
			TRY(report_if_stuck(drain, &drain->tenants.items[i], slot, time, sink));
	}
	return (int)MIN(count, 0);
}

struct drain_totals drain_totals(const struct drain *drain)
{
	struct drain_totals totals = drain->totals;

	for (size_t i = 0; i < slots_count(drain->config.slots); i++)
		add_counters(&totals, &slots_at(drain->config.slots, i)->counters,
			     slots_at(drain->config.slots, i)->head);
	return totals;
}
