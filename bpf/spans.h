/*
 * A span runs from one marker to another, which need not be in the same function. So it lies
 * directly in the innermost traced call, whatever the stack pointer is. A hit's address is that
 * pointer.
 */
#pragma once

#include "shadow_stack.h"

#define ABOVE_ALL_FRAMES (1LL << 62)
/* How many traced calls may lie between a span and its closing marker. */
#define DEEPEST_MARKER 8

GLOBAL_FUNC int span_begin(__u32 slot_index, struct hit *hit)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot || !hit || !config.has_spans)
		return 0;
	pop_all(slot_index, POP_TO_CALLER, hit->frame_address - 1, NO_FUNCTION);

	struct frame *top = top_frame(slot);

	hit->frame_address = top ? top->address : ABOVE_ALL_FRAMES;
	return push_frame(slot_index, hit, 0);
}

GLOBAL_FUNC int span_is_open(__u32 slot_index, __u32 function, __u32 from_top)
{
	struct thread_slot *slot = slot_at(slot_index);
	struct frame *frame = slot && from_top < slot->stack.depth
				      ? frame_at(slot, slot->stack.depth - 1 - from_top)
				      : NULL;

	return frame && frame->function == function;
}

GLOBAL_FUNC int span_end(__u32 slot_index, const struct hit *hit)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot || !hit || !config.has_spans)
		return 0;
	confirm_frames(slot, slot_index, hit);
	for (__u32 from_top = 0; !span_is_open(slot_index, hit->function, from_top); from_top++)
		if (from_top == DEEPEST_MARKER)
			return 0;

	struct frame *top = pop_until(slot, slot_index, POP_TO_SPAN, hit);

	if (top)
		keep_and_pop(slot, slot_index, top,
			     probed_since(top->function, top->start) ? EVENT_EXIT
								     : EVENT_END_UNKNOWN);
	return 0;
}
