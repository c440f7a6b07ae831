#include "collect/history.h"

#include <string.h>

#include "base/error.h"

static int add(struct history *history, uint64_t time, uint64_t cpu, uint32_t function,
	       uint32_t kind)
{
	return vec_push(&history->events, (struct ring_event){ time, function, kind, cpu });
}

struct earlier_calls {
	VEC(uint32_t) functions; /* innermost first */
	size_t triggering;	 /* its index plus one, or 0 */
};

/*
 * The calls that were open at the oldest surviving event are of two sorts. Those that have ended
 * since left exits without entries. The others are at the bottom of the shadow stack.
 */
static int find_earlier_calls(const struct history *kept, const struct slot_copy *copy,
			      struct earlier_calls *earlier)
{
	size_t opened_since = 0;

	for (size_t i = 0; i < kept->events.count; i++) {
		const struct ring_event *event = &kept->events.items[i];

		opened_since += event_begins_call(event);
		if (event_ends_call(event) && opened_since) {
			opened_since--;
		} else if (event_ends_call(event)) {
			TRY(vec_push(&earlier->functions, event->function));
			if (copy->trigger.start &&
			    copy->trigger.exit_position == kept->overwritten + i)
				earlier->triggering = earlier->functions.count;
		}
	}
	for (uint32_t i = copy->stack.depth; i-- > 0;) {
		if (copy->frames[i].flags & FRAME_RECORDED && opened_since)
			opened_since--;
		else if (copy->frames[i].flags & FRAME_RECORDED)
			TRY(vec_push(&earlier->functions, copy->frames[i].function));
	}
	return 0;
}

/* A call that set off a trigger keeps its real start, and a gap stands for what it did first. */
static int add_earlier_calls(struct history *history, const struct history *kept,
			     const struct slot_copy *copy)
{
	AUTO_VEC struct earlier_calls earlier = { 0 };
	const struct trigger_note *trigger = &copy->trigger;
	const struct ring_event *oldest = kept->events.items;

	TRY(find_earlier_calls(kept, copy, &earlier));
	for (size_t i = earlier.functions.count; i > 0; i--) {
		uint32_t function = earlier.functions.items[i - 1];

		if (earlier.triggering && i > earlier.triggering) {
			TRY(add(history, trigger->start, trigger->start_cpu, function,
				EVENT_BEGAN_EARLIER));
		} else if (i == earlier.triggering) {
			TRY(add(history, trigger->start, trigger->start_cpu, function,
				EVENT_ENTRY));
			TRY(add(history, trigger->start, trigger->start_cpu, 0, EVENT_GAP));
		} else {
			TRY(add(history, oldest->time, oldest->cpu, function, EVENT_BEGAN_EARLIER));
		}
	}
	return 0;
}

/* The thread may have gone on writing while they were read, over the oldest. */
static int read_whole_events(struct history *kept, const struct slot_memory *memory,
			     const struct thread_slot *slot, const struct slot_copy *copy)
{
	bool overwrites = memory->settings.overwrites;
	uint64_t first = overwrites ? copy->head - MIN(copy->head, memory->settings.ring_mask + 1)
				    : slot->tail;

	if (first == copy->head)
		return 0;
	TRY(vec_reserve(&kept->events, copy->head - first));
	slot_read_events(memory, slot, first, copy->head - first, kept->events.items);

	uint64_t whole = overwrites ? MIN(slot_oldest_whole(memory, slot), copy->head) : first;

	kept->overwritten = overwrites ? whole : 0;
	kept->events.count = copy->head - whole;
	memmove(kept->events.items, kept->events.items + (whole - first),
		kept->events.count * sizeof(struct ring_event));
	return kept->events.count ? 0 : -EAGAIN;
}

int history_add_ring(struct history *history, const struct slot_memory *memory,
		     const struct thread_slot *slot, const struct slot_copy *copy)
{
	AUTO_VEC struct history kept = { 0 };

	TRY(read_whole_events(&kept, memory, slot, copy));
	history->overwritten = kept.overwritten;
	if (kept.overwritten)
		TRY(add_earlier_calls(history, &kept, copy));
	/* Sized at once, since the himergers of ended threads count against the memory cap. */
	TRY(vec_reserve(&history->events,
			history->events.count + kept.events.count + copy->stack.depth));
	vec_for_each(event, &kept.events)
		history->events.items[history->events.count++] = *event;
	for (uint64_t at = slot->tail; memory->settings.explains && at < copy->head; at++)
		TRY(vec_push(&history->details, slot_event_detail(memory, slot, at)));
	return 0;
}

static bool is_measured(const struct frame *frame, const struct stack_ending *ending)
{
	return ending->functions[frame->function].live_since <= frame->start;
}

/* A running callee vouches for its callers. */
uint32_t count_running_frames(const struct slot_copy *copy, const struct stack_ending *ending)
{
	uint32_t count = ending->is_parked ? 0 : MIN(copy->stack.depth, ending->first_dead);

	while (count && (copy->frames[count - 1].flags & FRAME_TAIL_CALLED ||
			 !is_measured(&copy->frames[count - 1], ending)))
		count--;
	return count;
}

static int add_detail(struct history *history, const struct frame *frame,
		      const struct time_spent *spent)
{
	return history->details.count < history->events.count
		       ? vec_push(&history->details,
				  (struct event_detail){ frame->address, *spent })
		       : 0;
}

int history_add_stack(struct history *history, const struct programs_settings *settings,
		      const struct slot_copy *copy, const struct stack_ending *ending)
{
	const struct shadow_stack *stack = &copy->stack;
	uint32_t running = count_running_frames(copy, ending);
	uint64_t now = MAX(ending->time, stack->alive_at);
	bool recorded[MAX_DEPTH];

	if (copy->is_in_gap)
		TRY(add(history, stack->alive_at, stack->alive_cpu, 0, EVENT_GAP_END));
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = &copy->frames[i];
		uint64_t seen_until = i < running ? now : stack->alive_at;
		bool is_wanted = settings->filter ? seen_until - frame->start >= settings->threshold
						  : copy->is_in_gap;
		bool is_new = is_wanted && i >= stack->decided && !(frame->flags & FRAME_HIDDEN) &&
			      is_measured(frame, ending);

		recorded[i] = is_new || frame->flags & FRAME_RECORDED;
		if (is_new && settings->filter)
			TRY(add(history, frame->start, frame->start_cpu, frame->function,
				EVENT_ENTRY));
		else if (is_new)
			TRY(add(history, stack->alive_at, stack->alive_cpu, frame->function,
				EVENT_BEGAN_EARLIER));
		if (settings->explains)
			TRY(add_detail(history, frame, &frame->spent));
	}
	for (uint32_t i = stack->depth; i-- > 0;) {
		if (recorded[i] && i >= running)
			TRY(add(history, stack->alive_at, stack->alive_cpu,
				copy->frames[i].function, EVENT_END_UNKNOWN));
		else if (recorded[i] && ending->thread_ended)
			TRY(add(history, now, ending->cpu, copy->frames[i].function,
				EVENT_UNWOUND));
		if (settings->explains)
			TRY(add_detail(history, &copy->frames[i],
				       i < running ? &ending->spent : &stack->alive_spent));
	}
	return 0;
}
