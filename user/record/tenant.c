#include "record/tenant.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "symbols/process.h"

#define MOST_READINGS 100
/* So many stay in the CPU's cache all the way to the file. */
#define DRAINED_AT_ONCE 2048
/* A probe that is preempted can write an event that is older than the wait which it was in. */
#define SETTLING_TIME (2 * MILLISECOND)
#define STUCK_TOGETHER (500 * MILLISECOND)
#define SHORTEST_READ_WAIT (5 * MILLISECOND)

void tenant_identify(struct tenant *tenant, struct reading *reading)
{
	const struct thread_slot *slot = tenant->slot;
	struct track *track = &tenant->track;

	glossary_number_track(reading->glossary, track);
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

uint64_t tenant_drains_due(const struct tenant *tenant)
{
	return events_waiting(tenant->slot) / DRAINED_AT_ONCE + 1;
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

static struct stack_ending ending_of(const struct tenant *tenant, const struct reading *reading,
				     uint64_t end)
{
	const struct thread_slot *slot = tenant->slot;
	const struct slot_copy *copy = &reading->copy;
	bool found_dead = tenant->dead_start && tenant->dead_index < copy->stack.depth &&
			  copy->frames[tenant->dead_index].start == tenant->dead_start;
	uint32_t first_dead = found_dead ? tenant->dead_index : MAX_DEPTH;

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
static int take_measured(struct tenant *tenant, struct reading *reading, struct history *measured)
{
	struct thread_slot *slot = tenant->slot;

	if (!tenant->has_left_probes)
		TRY(history_add_ring(measured, reading->memory, slot, &reading->copy));
	__atomic_store_n(&slot->tail, reading->copy.head, __ATOMIC_RELEASE);
	if (tenant->has_left_probes || !slot->watch.unprobed_since)
		return 0;
	tenant->has_left_probes = true;

	struct stack_ending ending = ending_of(tenant, reading, slot->watch.unprobed_since);

	return history_add_stack(measured, &reading->memory->settings, &reading->copy, &ending);
}

/* Samples are read after the slot, so that those which belong to its events are there. */
static int take_story(struct tenant *tenant, struct reading *reading, struct history *told)
{
	CLEANUP(history_deinit) struct history measured = { 0 };
	struct thread_slot *slot = tenant->slot;
	uint64_t now = clock_now(), waiting_since = slot->watch.wait.since;
	struct story *story;

	if (waiting_since &&
	    (waiting_since + SHORTEST_READ_WAIT < now || slot->watch.owes_first_sample))
		TRY(sampling_look_at_wait(reading->sampling, slot, false));
	TRY(sampling_story(reading->sampling, slot, &story));
	if ((slot->head == slot->tail && !story_has_pending(story)) ||
	    !slot_copy_at_once(reading->memory, slot, &reading->copy))
		return 0;
	TRY(take_measured(tenant, reading, &measured));
	TRY(watchers_read_samples(reading->watchers));
	TRY(sampling_story(reading->sampling, slot, &story));
	return story_tell(
		story, &measured,
		tenant->has_left_probes ? now - SETTLING_TIME : decided_until(reading, now), told);
}

int tenant_drain(struct tenant *tenant, struct reading *reading, struct history *history)
{
	history->events.count = 0;
	TRY(reading->sampling ? take_story(tenant, reading, history)
			      : take_ring(tenant->slot, reading->memory, history));
	if (history->events.count && !tenant->track.serial)
		tenant_identify(tenant, reading);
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
static void find_dead_frame(struct tenant *tenant, struct reading *reading)
{
	const struct thread_slot *slot = tenant->slot;
	const struct slot_copy *copy = &reading->copy;

	if (!slot->stack.depth || !slot_copy(reading->memory, slot, &reading->copy))
		return;

	pid_t thread = slot->stack_kind == STACK_THREAD ? (pid_t)slot->tid
							: process_live_thread((pid_t)slot->pid);

	for (uint32_t i = 0; i < copy->stack.depth; i++) {
		if (is_dead(reading, thread, &copy->frames[i])) {
			tenant->dead_index = i;
			tenant->dead_start = copy->frames[i].start;
			return;
		}
	}
}

int tenant_inspect(struct tenant *tenant, struct reading *reading)
{
	find_dead_frame(tenant, reading);
	return reading->sampling ? sampling_look_at_wait(reading->sampling, tenant->slot, true) : 0;
}

static int read_measured(struct tenant *tenant, struct reading *reading, struct history *history)
{
	int result = -EAGAIN;

	for (int i = 0; result == -EAGAIN && i < MOST_READINGS &&
			slot_copy(reading->memory, tenant->slot, &reading->copy);
	     i++)
		result = history_add_ring(history, reading->memory, tenant->slot, &reading->copy);
	return result;
}

/* Tells a copy of the story to its end.  */
static int finish_story(struct tenant *tenant, struct reading *reading,
			const struct history *measured, const struct stack_ending *ending,
			struct story *copy, struct history *told)
{
	struct story *story;

	TRY(watchers_read_samples(reading->watchers));
	TRY(sampling_story(reading->sampling, tenant->slot, &story));
	TRY(story_copy(story, copy));
	TRY(sampling_add_wait(reading->sampling, tenant->slot, ending->time, copy));
	TRY(story_tell(copy, measured, ending->time, told));
	return story_end(copy, ending, told);
}

static int read_to_end(struct tenant *tenant, struct reading *reading, uint64_t end,
		       bool thread_ended, struct story *story, struct history *history)
{
	CLEANUP(history_deinit) struct history measured = { 0 };
	struct history *first = reading->sampling ? &measured : history;

	TRY(read_measured(tenant, reading, first));

	struct stack_ending ending = ending_of(tenant, reading, end);

	ending.thread_ended = thread_ended;
	if (tenant->has_left_probes)
		measured.events.count = 0;
	else
		TRY(history_add_stack(first, &reading->memory->settings, &reading->copy, &ending));
	return reading->sampling ? finish_story(tenant, reading, &measured, &ending, story, history)
				 : 0;
}

int tenant_read_rest(struct tenant *tenant, struct reading *reading, uint64_t end,
		     bool thread_ended, struct history *history)
{
	CLEANUP(story_deinit) struct story story = { 0 };

	return read_to_end(tenant, reading, end, thread_ended, &story, history);
}

static int add_entry(struct history *entries, uint64_t start, uint32_t function, uint64_t before)
{
	return start < before ? vec_push(&entries->events,
					 (struct ring_event){ start, function, EVENT_ENTRY, 0 })
			      : 0;
}

static int list_open_in_story(struct tenant *tenant, struct reading *reading, uint64_t time,
			      struct history *entries)
{
	CLEANUP(story_deinit) struct story story = { 0 };
	CLEANUP(history_deinit) struct history unused = { 0 };
	int result = read_to_end(tenant, reading, clock_now(), false, &story, &unused);

	vec_for_each(item, &story.open)
		TRY(add_entry(entries, item->start, story_item_function(item), time));
	return result == -EAGAIN ? 0 : result;
}

static int list_open_frames(struct tenant *tenant, struct reading *reading, uint64_t time,
			    struct history *entries)
{
	if (!slot_copy_at_once(reading->memory, tenant->slot, &reading->copy))
		return 0;

	struct stack_ending ending = ending_of(tenant, reading, time);
	const struct frame *frames = reading->copy.frames;

	for (uint32_t i = 0, count = count_running_frames(&reading->copy, &ending); i < count; i++)
		if (!(frames[i].flags & FRAME_HIDDEN))
			TRY(add_entry(entries, frames[i].start, frames[i].function, time));
	return 0;
}

static int list_if_news(struct tenant *tenant, struct reading *reading, uint64_t time,
			struct history *entries)
{
	entries->events.count = 0;
	TRY((reading->sampling ? list_open_in_story : list_open_frames)(tenant, reading, time,
									entries));
	if (entries->events.count && vec_last(&entries->events)->time <= tenant->stuck_start)
		entries->events.count = 0;
	return 0;
}

int tenant_find_stuck(struct tenant *tenant, struct reading *reading, uint64_t time,
		      struct history *entries)
{
	TRY(list_if_news(tenant, reading, time, entries));
	if (!entries->events.count)
		return 0;
	TRY(tenant_inspect(tenant, reading));
	TRY(list_if_news(tenant, reading, time, entries));
	if (!entries->events.count)
		return 0;
	/* Calls that began just after it would each be news a moment later. */
	TRY(list_if_news(tenant, reading, time + STUCK_TOGETHER, entries));
	if (entries->events.count)
		tenant->stuck_start = vec_last(&entries->events)->time;
	tenant_identify(tenant, reading);
	return 0;
}
