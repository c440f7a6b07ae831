/*
 * Nearly every hit enters a callee of the top frame, or leaves that frame. Calls between BPF
 * functions are dear where returns are hardened, so these do just that without any. Each does what
 * shadow_enter() or shadow_exit() would, or changes nothing and returns false.
 */
#pragma once

#include "shadow_stack.h"

INLINE bool usual_enter(struct thread_slot *slot, const struct hit *hit)
{
	struct frame *top = top_frame(slot);
	__u32 flags = hit->site_flags & SITE_HIDDEN ? FRAME_HIDDEN
		      : config.filter		    ? 0
						    : FRAME_RECORDED;

	if (config.counts_allocations || hit->site_flags & SITE_SPAN ||
	    (top && !can_be_caller(&slot->stack, top, hit->frame_address)))
		return false;

	struct frame *frame = next_frame(slot);

	if (!frame || (flags & FRAME_RECORDED &&
		       (slot->is_in_gap || !ring_has_room(slot, room_to_enter(slot)))))
		return false;
	note_height(slot, hit, hit->frame_address, EVENT_HIGH_OTHER);
	open_frame(slot, frame, hit, read_return_address(slot, hit), flags);
	return true;
}

INLINE void count_fast_call(const struct hit *hit, __u64 start)
{
	struct function_state *function = function_at(hit->function);

	if (!function || function->fast_calls >= COUNTED_FAST_CALLS)
		return;
	__sync_fetch_and_add(&function->fast_ns, hit->time - start);
	__sync_fetch_and_add(&function->fast_calls, 1);
}

INLINE bool usual_exit(struct thread_slot *slot, const struct hit *hit)
{
	struct frame *top = top_frame(slot);

	if (!top || hit->site_flags & SITE_SPAN ||
	    !is_own_frame(top, hit->frame_address, hit->function) ||
	    (config.filter && hit->time - top->start >= config.threshold))
		return false;

	struct frame *caller = slot->stack.depth > 1 ? frame_at(slot, slot->stack.depth - 2) : NULL;

	if (caller && caller->address == hit->frame_address)
		return false;
	if (config.explains)
		count_fast_call(hit, top->start);
	see_running(slot, hit);
	pop_top(slot, top, EVENT_EXIT);
	return true;
}
