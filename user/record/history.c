#include "record/history.h"

#include "base/error.h"

static int add(struct history *history, uint64_t time, uint32_t function, uint32_t kind)
{
	return vec_push(&history->events, (struct ring_event){ time, function, kind });
}

/*
 * The calls that were open at the oldest surviving event are of two sorts. Those that have ended
 * since left exits without entries. The others are at the bottom of the shadow stack.
 */
static int add_earlier_calls(struct history *history, const struct thread_slot *slot,
			     uint64_t first, uint64_t mask)
{
	AUTO_VEC VEC(uint32_t) ended = { 0 }; /* innermost first */
	uint64_t time = slot->events[first & mask].time;
	size_t opened_since = 0, recorded = 0;

	for (uint64_t at = first; at < slot->head; at++) {
		if (slot->events[at & mask].kind == EVENT_ENTRY)
			opened_since++;
		else if (opened_since)
			opened_since--;
		else
			TRY(vec_push(&ended, slot->events[at & mask].function));
	}
	for (uint32_t i = 0; i < slot->stack.depth; i++)
		recorded += slot->stack.frames[i].flags & FRAME_RECORDED;
	for (const struct frame *frame = slot->stack.frames; recorded > opened_since; frame++) {
		if (frame->flags & FRAME_RECORDED) {
			TRY(add(history, time, frame->function, EVENT_BEGAN_EARLIER));
			recorded--;
		}
	}
	while (ended.count)
		TRY(add(history, time, ended.items[--ended.count], EVENT_BEGAN_EARLIER));
	return 0;
}

int history_add_ring(struct history *history, const struct thread_slot *slot, size_t ring_events)
{
	uint64_t first = slot->head - MIN(slot->head, ring_events), mask = ring_events - 1;

	if (first)
		TRY(add_earlier_calls(history, slot, first, mask));
	/* Sized at once, since the histories of ended threads count against the memory cap. */
	TRY(vec_reserve(&history->events,
			history->events.count + (slot->head - first) + slot->stack.depth));
	for (uint64_t at = first; at < slot->head; at++)
		history->events.items[history->events.count++] = slot->events[at & mask];
	return 0;
}

static bool is_measured(const struct frame *frame, const struct stack_ending *ending)
{
	return ending->functions[frame->function].live_since <= frame->start;
}

/* How many frames are certainly still running. A running callee vouches for its callers. */
static uint32_t count_running(const struct shadow_stack *stack, const struct stack_ending *ending)
{
	uint32_t count = MIN(stack->depth, ending->first_dead);

	while (count && (stack->frames[count - 1].flags & FRAME_TAIL_CALLED ||
			 !is_measured(&stack->frames[count - 1], ending)))
		count--;
	return count;
}

int history_add_stack(struct history *history, const struct shadow_stack *stack,
		      const struct stack_ending *ending)
{
	uint32_t running = count_running(stack, ending);
	uint64_t now = MAX(ending->time, stack->alive_at);
	bool recorded[MAX_DEPTH];

	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct frame *frame = &stack->frames[i];
		uint64_t seen_until = i < running ? now : stack->alive_at;
		bool is_new = ending->filter && i >= stack->decided &&
			      !(frame->flags & FRAME_HIDDEN) && is_measured(frame, ending) &&
			      seen_until - frame->start >= ending->threshold;

		recorded[i] = is_new || frame->flags & FRAME_RECORDED;
		if (is_new)
			TRY(add(history, frame->start, frame->function, EVENT_ENTRY));
	}
	for (uint32_t i = stack->depth; i-- > 0;) {
		if (recorded[i] && i >= running)
			TRY(add(history, stack->alive_at, stack->frames[i].function,
				EVENT_END_UNKNOWN));
		else if (recorded[i] && ending->thread_ended)
			TRY(add(history, now, stack->frames[i].function, EVENT_UNWOUND));
	}
	return 0;
}
