#include "collect/thread_reader.h"

#include <string.h>

#include "arch/cpu.h"
#include "base/clock.h"
#include "base/error.h"
#include "collect/open_wait.h"
#include "process/process.h"

#define MAX_READINGS 100
/* So many stay in the CPU's cache all the way to the file. */
#define DRAINED_AT_ONCE 2048
/* A probe that is preempted can write an event that is older than the wait which it was in. */
#define SETTLING_TIME (2 * MILLISECOND)
#define SHORTEST_READ_WAIT (5 * MILLISECOND)
#define LONGEST_TRUST_IN_NAME (5 * SECOND)

void thread_reader_identify(struct thread_reader *reader, struct track_numbers *numbers)
{
	const struct thread_slot *slot = reader->slot;
	struct track *track = &reader->track;
	uint64_t now = clock_now();

	/* Most threads name themselves as they start, so the readings grow rarer with age. */
	reader->name_due_at = now + MIN(now - slot->claimed_at, LONGEST_TRUST_IN_NAME);
	track_numbers_assign(numbers, track);
	track->pid = slot->pid;
	track->tid = slot->tid;
	track->is_thread = slot->stack_kind == STACK_THREAD;
	if (track->is_thread)
		track_read_name(track, slot->name, slot_state(slot) == SLOT_RUNNING);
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

static int read_open_wait(struct thread_reader *reader, struct reading *reading, bool finds_holder)
{
	struct collected_thread thread = thread_reader_thread(reader);
	struct track holder = { 0 };

	if (!reading->samples.add || !reader->slot->watch.wait.since ||
	    reader->slot->watch.waits_in_goroutine ||
	    !open_wait_read(reading->memory, reading->runtimes, reader->slot, reading->wait,
			    finds_holder ? &holder : NULL))
		return 0;
	reader->read_wait = reading->wait->time;
	return reading->samples.add_open_wait(reading->samples.context, &thread, reading->wait,
					      holder.tid ? &holder : NULL);
}

static bool has_unread_wait(const struct thread_reader *reader, uint64_t now)
{
	const struct thread_watch *watch = &reader->slot->watch;
	uint64_t since = watch->wait.since;
	bool is_idling = purpose_is_input(watch->wait.purpose) && watch->unprobed_since;
	uint64_t patience = is_idling ? LONG_IDLE_NS / 2 : SHORTEST_READ_WAIT;

	return since && since != reader->read_wait &&
	       (since + patience < now || watch->owes_first_sample);
}

int thread_reader_drain(struct thread_reader *reader, struct reading *reading,
			struct history *measured, struct batch *batch)
{
	struct thread_slot *slot = reader->slot;

	measured->events.count = measured->details.count = 0;
	if (!reading->samples.add) {
		TRY(take_ring(slot, reading->memory, measured));
		return measured->events.count > 0;
	}

	uint64_t now = clock_now();
	uint64_t work_since =
		MIN(slot->stretch.start.time ?: now, slot->stretch.request.time ?: now);

	if (has_unread_wait(reader, now))
		TRY(read_open_wait(reader, reading, false));
	if ((slot->head == slot->tail && !reader->is_batch_due) ||
	    !slot_copy_at_once(reading->memory, slot, &reading->copy))
		return false;
	TRY(take_measured(reader, reading, measured));
	batch->read_at = now - SETTLING_TIME;
	batch->work_since = work_since;
	batch->horizon =
		reader->has_left_probes ? now - SETTLING_TIME : decided_until(reading, now);
	return true;
}

/* A call that is over leaves its return address to be overwritten. */
static bool is_dead(const struct reading *reading, pid_t thread, const struct frame *frame)
{
	uint64_t stored;

	if (frame->flags & FRAME_SPAN ||
	    (cpu_has_link_register(native_cpu) && !frame_return_slot(frame)))
		return false;
	if (!process_read_memory(thread, frame_location(&reading->copy.stack, frame), &stored,
				 sizeof(stored)))
		return errno == EFAULT;
	return !same_return_address(stored, frame->return_address) &&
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
	return read_open_wait(reader, reading, true);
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

int thread_reader_read_rest(struct thread_reader *reader, struct reading *reading, uint64_t end,
			    bool thread_ended, struct history *measured,
			    struct stack_ending *ending)
{
	TRY(read_measured(reader, reading, measured));
	*ending = ending_of(reader, reading, end);
	ending->thread_ended = thread_ended;
	if (!reader->has_left_probes)
		return history_add_stack(measured, &reading->memory->settings, &reading->copy,
					 ending);
	measured->events.count = 0;
	return 0;
}

int thread_reader_list_open(struct thread_reader *reader, struct reading *reading,
			    struct history *entries)
{
	if (!slot_copy_at_once(reading->memory, reader->slot, &reading->copy))
		return 0;

	struct stack_ending ending = ending_of(reader, reading, clock_now());
	const struct frame *frames = reading->copy.frames;

	for (uint32_t i = 0, count = count_running_frames(&reading->copy, &ending); i < count; i++)
		if (!(frames[i].flags & FRAME_HIDDEN))
			TRY(vec_push(&entries->events,
				     (struct ring_event){ frames[i].start, frames[i].function,
							  EVENT_ENTRY, 0 }));
	return 0;
}
