#include "collect/thread_reader.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "process/process.h"

#define MAX_READINGS 100
/* So many stay in the CPU's cache all the way to the file. */
#define DRAINED_AT_ONCE 2048
/* A probe that is preempted can write an event that is older than the wait which it was in. */
#define SETTLING_TIME (2 * MILLISECOND)
#define STUCK_TOGETHER (500 * MILLISECOND)
#define SHORTEST_READ_WAIT (5 * MILLISECOND)

void thread_reader_identify(struct thread_reader *reader, struct reading *reading)
{
	const struct thread_slot *slot = reader->slot;
	struct track *track = &reader->track;

	labels_number_track(reading->labels, track);
	track->pid = slot->pid;
	track->tid = slot->tid;
	track->is_thread = slot->stack_kind == STACK_THREAD;
	if (track->is_thread)
		track_name_thread(track, slot->name, slot_state(slot) == SLOT_RUNNING);
	else
		strcpy(track->name,
		       slot->stack_kind == STACK_GOROUTINE ? "goroutine" : "coroutine");
}

static uint64_t events_waiting(const struct thread_slot *slot)
{
	return __atomic_load_n(&slot->head, __ATOMIC_ACQUIRE) - slot->tail;
}

uint64_t thread_reader_drains_due(const struct thread_reader *reader)
{
	return events_waiting(reader->slot) / DRAINED_AT_ONCE + 1;
}

static int take_ring(struct thread_slot *slot, const struct slot_memory *memory,
		     struct history *history)
{
	uint64_t count = MIN(events_waiting(slot), DRAINED_AT_ONCE);

	if (!count)
		return 0;
	TRY(vec_reserve(&history->events, count));
	slot_read_events(memory, slot, slot->tail, count, history->events.items);
	history->events.count = count;
	__atomic_store_n(&slot->tail, slot->tail + count, __ATOMIC_RELEASE);
	return 0;
}

/* Before this, every call that will prove slow has done so. */
static uint64_t decided_until(const struct reading *reading, uint64_t copied_at)
{
	const struct slot_copy *copy = &reading->copy;

	for (const struct frame *frame = copy->frames + copy->stack.decided;
	     frame < copy->frames + copy->stack.depth; frame++)
		if (!(frame->flags & FRAME_HIDDEN) &&
		    reading->programs->functions[frame->function].live_since <= frame->start)
			return MIN(frame->start, copied_at - SETTLING_TIME);
	return copied_at - SETTLING_TIME;
}

static struct stack_ending ending_of(const struct thread_reader *reader,
				     const struct reading *reading, uint64_t end)
{
	const struct thread_slot *slot = reader->slot;
	const struct slot_copy *copy = &reading->copy;
	bool found_dead = reader->dead_start && reader->dead_index < copy->stack.depth &&
			  copy->frames[reader->dead_index].start == reader->dead_start;
	uint32_t first_dead = found_dead ? reader->dead_index : MAX_DEPTH;

	return (struct stack_ending){ .time = slot_state(slot) == SLOT_RUNNING ? end
									       : slot->ended_at,
				      .cpu = slot->cpu,
				      .spent = copy->spent,
				      .is_parked = slot->is_parked,
				      /* Without probes, any of them may have returned unseen. */
				      .first_dead = slot->watch.unprobed_since ? 0 : first_dead,
				      .functions = reading->programs->functions };
}

/* Once the probes have gone, the calls that were open end here, before the samples go on. */
static int take_measured(struct thread_reader *reader, struct reading *reading,
			 struct history *measured)
{
	struct thread_slot *slot = reader->slot;

	if (!reader->has_left_probes)
		TRY(history_add_ring(measured, reading->memory, slot, &reading->copy));
	__atomic_store_n(&slot->tail, reading->copy.head, __ATOMIC_RELEASE);
	if (reader->has_left_probes || !slot->watch.unprobed_since)
		return 0;
	reader->has_left_probes = true;

	struct stack_ending ending = ending_of(reader, reading, slot->watch.unprobed_since);

	return history_add_stack(measured, &reading->memory->settings, &reading->copy, &ending);
}

/* Samples are read after the slot, so that those which belong to its events are there. */
static int take_merger(struct thread_reader *reader, struct reading *reading,
		       struct history *merged)
{
	CLEANUP(history_deinit) struct history measured = { 0 };
	struct thread_slot *slot = reader->slot;
	uint64_t now = clock_now(), waiting_since = slot->watch.wait.since;
	struct merger *merger;

	if (waiting_since &&
	    (waiting_since + SHORTEST_READ_WAIT < now || slot->watch.owes_first_sample))
		TRY(sampling_look_at_wait(reading->sampling, slot, false));
	TRY(sampling_merger(reading->sampling, slot, &merger));
	if ((slot->head == slot->tail && !merger_has_pending(merger)) ||
	    !slot_copy_at_once(reading->memory, slot, &reading->copy))
		return 0;
	TRY(take_measured(reader, reading, &measured));
	TRY(hooks_read_samples(reading->hooks));
	TRY(sampling_merger(reading->sampling, slot, &merger));
	return merger_emit(merger, &measured,
			   reader->has_left_probes ? now - SETTLING_TIME
						   : decided_until(reading, now),
			   merged);
}

int thread_reader_drain(struct thread_reader *reader, struct reading *reading,
			struct history *history)
{
	history->events.count = 0;
	TRY(reading->sampling ? take_merger(reader, reading, history)
			      : take_ring(reader->slot, reading->memory, history));
	if (history->events.count && !reader->track.serial)
		thread_reader_identify(reader, reading);
	return 0;
}

/* A call that is over leaves its return address to be overwritten. */
static bool is_dead(const struct reading *reading, pid_t thread, const struct frame *frame)
{
	uint64_t stored;

	if (frame->flags & FRAME_SPAN)
		return false;
	if (!process_read_memory(thread, frame_location(&reading->copy.stack, frame), &stored,
				 sizeof(stored)))
		return errno == EFAULT;
	return stored != frame->return_address &&
	       stored != programs_totals(reading->programs).trampoline;
}

/* The thread is running, so a later copy takes the frame as dead only if it is still there. */
static void find_dead_frame(struct thread_reader *reader, struct reading *reading)
{
	const struct thread_slot *slot = reader->slot;
	const struct slot_copy *copy = &reading->copy;

	if (!slot->stack.depth || !slot_copy(reading->memory, slot, &reading->copy))
		return;

	pid_t thread = slot->stack_kind == STACK_THREAD ? (pid_t)slot->tid
							: process_live_thread((pid_t)slot->pid);

	for (uint32_t i = 0; i < copy->stack.depth; i++) {
		if (is_dead(reading, thread, &copy->frames[i])) {
			reader->dead_index = i;
			reader->dead_start = copy->frames[i].start;
			return;
		}
	}
}

int thread_reader_inspect(struct thread_reader *reader, struct reading *reading)
{
	find_dead_frame(reader, reading);
	return reading->sampling ? sampling_look_at_wait(reading->sampling, reader->slot, true) : 0;
}

static int read_measured(struct thread_reader *reader, struct reading *reading,
			 struct history *history)
{
	int result = -EAGAIN;

	for (int i = 0; result == -EAGAIN && i < MAX_READINGS &&
			slot_copy(reading->memory, reader->slot, &reading->copy);
	     i++)
		result = history_add_ring(history, reading->memory, reader->slot, &reading->copy);
	return result;
}

/* Tells a copy of the merger to its end.  */
static int finish_merger(struct thread_reader *reader, struct reading *reading,
			 const struct history *measured, const struct stack_ending *ending,
			 struct merger *copy, struct history *merged)
{
	struct merger *merger;

	TRY(hooks_read_samples(reading->hooks));
	TRY(sampling_merger(reading->sampling, reader->slot, &merger));
	TRY(merger_copy(merger, copy));
	TRY(sampling_add_wait(reading->sampling, reader->slot, ending->time, copy));
	TRY(merger_emit(copy, measured, ending->time, merged));
	return merger_end(copy, ending, merged);
}

static int read_to_end(struct thread_reader *reader, struct reading *reading, uint64_t end,
		       bool thread_ended, struct merger *merger, struct history *history)
{
	CLEANUP(history_deinit) struct history measured = { 0 };
	struct history *first = reading->sampling ? &measured : history;

	TRY(read_measured(reader, reading, first));

	struct stack_ending ending = ending_of(reader, reading, end);

	ending.thread_ended = thread_ended;
	if (reader->has_left_probes)
		measured.events.count = 0;
	else
		TRY(history_add_stack(first, &reading->memory->settings, &reading->copy, &ending));
	return reading->sampling
		       ? finish_merger(reader, reading, &measured, &ending, merger, history)
		       : 0;
}

int thread_reader_read_rest(struct thread_reader *reader, struct reading *reading, uint64_t end,
			    bool thread_ended, struct history *history)
{
	CLEANUP(merger_deinit) struct merger merger = { 0 };

	return read_to_end(reader, reading, end, thread_ended, &merger, history);
}

static int add_entry(struct history *entries, uint64_t start, uint32_t function, uint64_t before)
{
	return start < before ? vec_push(&entries->events,
					 (struct ring_event){ start, function, EVENT_ENTRY, 0 })
			      : 0;
}

static int list_open_in_merger(struct thread_reader *reader, struct reading *reading, uint64_t time,
			       struct history *entries)
{
	CLEANUP(merger_deinit) struct merger merger = { 0 };
	CLEANUP(history_deinit) struct history unused = { 0 };
	int result = read_to_end(reader, reading, clock_now(), false, &merger, &unused);

	vec_for_each(item, &merger.open)
		TRY(add_entry(entries, item->start, merger_item_function(item), time));
	return result == -EAGAIN ? 0 : result;
}

static int list_open_frames(struct thread_reader *reader, struct reading *reading, uint64_t time,
			    struct history *entries)
{
	if (!slot_copy_at_once(reading->memory, reader->slot, &reading->copy))
		return 0;

	struct stack_ending ending = ending_of(reader, reading, time);
	const struct frame *frames = reading->copy.frames;

	for (uint32_t i = 0, count = count_running_frames(&reading->copy, &ending); i < count; i++)
		if (!(frames[i].flags & FRAME_HIDDEN))
			TRY(add_entry(entries, frames[i].start, frames[i].function, time));
	return 0;
}

static int list_if_unreported(struct thread_reader *reader, struct reading *reading, uint64_t time,
			      struct history *entries)
{
	entries->events.count = 0;
	TRY((reading->sampling ? list_open_in_merger : list_open_frames)(reader, reading, time,
									 entries));
	if (entries->events.count && vec_last(&entries->events)->time <= reader->stuck_start)
		entries->events.count = 0;
	return 0;
}

int thread_reader_find_stuck(struct thread_reader *reader, struct reading *reading, uint64_t time,
			     struct history *entries)
{
	TRY(list_if_unreported(reader, reading, time, entries));
	if (!entries->events.count)
		return 0;
	TRY(thread_reader_inspect(reader, reading));
	TRY(list_if_unreported(reader, reading, time, entries));
	if (!entries->events.count)
		return 0;
	/* Calls that began just after it would each be news a moment later. */
	TRY(list_if_unreported(reader, reading, time + STUCK_TOGETHER, entries));
	if (entries->events.count)
		reader->stuck_start = vec_last(&entries->events)->time;
	thread_reader_identify(reader, reading);
	return 0;
}
