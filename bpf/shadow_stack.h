/*
 * Pairs entries with exits. They pair by frame address, never by order, so a missed exit costs that
 * one call: it ends as unknown, at the last moment it was seen running.
 */
#pragma once

#include "frames.h"

/* What popping is for, which decides how far it goes. */
enum pop_goal {
	POP_DEEPER,	  /* frames below the address, which must be over */
	POP_UNWOUND,	  /* the same, which are being left just now */
	POP_TO_CALLER,	  /* those, and any that cannot be shown to enclose a call there */
	POP_TO_FUNCTION,  /* those, and others at the address that hide the function's own frame */
	POP_TAIL_CALLERS, /* frames at the address, which have just returned */
	POP_TO_SPAN,	  /* frames inside the span */
};

INLINE bool is_own_frame(const struct frame *frame, __s64 address, __u32 function)
{
	return frame->address == address && frame->function == function &&
	       probed_since(function, frame->start);
}

INLINE bool can_be_caller(const struct shadow_stack *stack, const struct frame *frame,
			  __s64 address)
{
	return frame->address > address && !(frame->flags & FRAME_TAIL_CALLED) &&
	       probed_since(frame->function, frame->start) && return_address_intact(stack, frame);
}

INLINE bool must_pop(const struct shadow_stack *stack, const struct frame *top, __u32 goal,
		     __s64 address, __u32 function)
{
	switch (goal) {
	case POP_DEEPER:
	case POP_UNWOUND:
		return top->address < address;
	case POP_TO_CALLER:
		return !can_be_caller(stack, top, address);
	case POP_TO_FUNCTION:
		return top->address <= address && !is_own_frame(top, address, function);
	case POP_TO_SPAN:
		return top->function != function;
	default:
		return top->address == address;
	}
}

enum pop_result {
	POP_IS_DONE,
	POP_GOES_ON,
	POP_MUST_KEEP
};

GLOBAL_FUNC int pop_one(__u32 slot_index, __u32 goal, __s64 address, __u32 function)
{
	struct thread_slot *slot = slot_at(slot_index);
	struct frame *top = slot ? top_frame(slot) : NULL;

	if (!top || !must_pop(&slot->stack, top, goal, address, function))
		return POP_IS_DONE;
	if (must_keep(slot, top))
		return POP_MUST_KEEP;
	pop_frame(slot_index, goal == POP_TAIL_CALLERS ? EVENT_EXIT
			      : goal == POP_UNWOUND    ? EVENT_UNWOUND
						       : EVENT_END_UNKNOWN);
	return POP_GOES_ON;
}

GLOBAL_FUNC int pop_some(__u32 slot_index, __u32 goal, __s64 address, __u32 function)
{
	for (int step = 0; step < STEPS; step++) {
		int result = pop_one(slot_index, goal, address, function);

		if (result == POP_IS_DONE)
			return false;
		if (result == POP_MUST_KEEP)
			decide_all_frames(slot_index);
	}
	return true;
}

GLOBAL_FUNC int pop_all(__u32 slot_index, __u32 goal, __s64 address, __u32 function)
{
	for (int round = 0; round < ROUNDS; round++)
		if (!pop_some(slot_index, goal, address, function))
			break;
	return 0;
}

/* Pops until `goal` is met and returns the top frame. The usual case pops nothing. */
INLINE struct frame *pop_until(struct thread_slot *slot, __u32 slot_index, __u32 goal,
			       const struct hit *hit)
{
	struct frame *top = top_frame(slot);

	if (!top || !must_pop(&slot->stack, top, goal, hit->frame_address, hit->function))
		return top;
	pop_all(slot_index, goal, hit->frame_address, hit->function);
	return top_frame(slot);
}

INLINE bool is_next_pass(const struct frame *top, const struct hit *hit, __u64 return_address)
{
	return is_own_frame(top, hit->frame_address, hit->function) &&
	       !(top->flags & FRAME_TAIL_CALLED) &&
	       same_return_address(top->return_address, return_address);
}

/* Whether the top frame jumped here, rather than returning unseen before this call was made. */
INLINE bool continues_tail_call(const struct shadow_stack *stack, const struct frame *top,
				const struct hit *hit, __u64 return_address)
{
	if (top->address != hit->frame_address)
		return false;
	if (return_address == return_trampoline())
		return true;
	return same_return_address(top->return_address, return_address) &&
	       (stack->tail_callee == hit->function ||
		stack->tail_destination == hit->function_address) &&
	       probed_since(hit->function, stack->alive_at);
}

/* Each open call needs room for its end, and for saying that a gap goes on after that. */
INLINE __u64 room_to_enter(const struct thread_slot *slot)
{
	return 2 * (__u64)slot->stack.depth + 4;
}

/* Without the filter, a call is recorded from its start if the ring has room. */
INLINE bool can_record(struct thread_slot *slot, __u32 slot_index, const struct hit *hit)
{
	if (slot->is_in_gap) {
		/* Waits for plenty of room, so that the gaps are few. */
		if (!ring_has_room(slot,
				   room_to_enter(slot) + slot->stack.depth + config.ring_mask / 4))
			return false;
		ring_put(slot, last_seen(slot, 0), 0, EVENT_GAP_END);
		decide_all_frames(slot_index);
		slot->is_in_gap = false;
	} else if (!ring_has_room(slot, room_to_enter(slot))) {
		ring_put(slot, moment_of(slot, hit), 0, EVENT_GAP);
		slot->stack.decided = slot->stack.depth;
		slot->is_in_gap = true;
	}
	return !slot->is_in_gap;
}

INLINE struct frame *next_frame(struct thread_slot *slot)
{
	if (slot->stack.depth >= FIRST_FRAMES && !slot->frames_block)
		slot->frames_block = take_block(BLOCK_STACK);
	if (slot->stack.depth >= (slot->frames_block ? MAX_DEPTH : FIRST_FRAMES))
		return NULL;
	return frame_at(slot, slot->stack.depth);
}

/* One allocator may call another, so only the outermost counts. */
INLINE __u32 count_allocation(struct thread_slot *slot, const struct hit *hit)
{
	struct frame *caller = top_frame(slot);

	if (caller && caller->flags & FRAME_ALLOCATING)
		return FRAME_ALLOCATING;
	if (hit->allocation) {
		slot->counters.allocations++;
		slot->counters.allocated_bytes += hit->allocation - 1;
	}
	return hit->site_flags & SITE_ALLOCATES ? FRAME_ALLOCATING : 0;
}

INLINE void see_entry(struct thread_slot *slot, const struct hit *hit)
{
	see_running(slot, hit);
	slot->stack.tail_callee = NO_FUNCTION;
	slot->stack.tail_destination = 0;
}

INLINE void open_frame(struct thread_slot *slot, struct frame *frame, const struct hit *hit,
		       __u64 return_address, __u32 flags)
{
	if (flags & FRAME_RECORDED)
		ring_put(slot, moment_of(slot, hit), hit->function, EVENT_ENTRY);
	see_entry(slot, hit);
	frame->address = hit->frame_address;
	frame->return_address = return_address;
	frame->start = hit->time;
	frame->start_cpu = hit->cpu;
	frame->function = hit->function;
	frame->flags = flags | hit->site_flags >> RETURN_SLOT_SHIFT << RETURN_SLOT_SHIFT;
	if (config.explains)
		frame->spent = slot->stack.alive_spent;
	slot->stack.depth++;
}

GLOBAL_FUNC int push_frame(__u32 slot_index, const struct hit *hit, __u64 return_address)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot || !hit)
		return 0;

	__u32 flags = (hit->site_flags & SITE_HIDDEN ? FRAME_HIDDEN : 0) |
		      (hit->site_flags & SITE_SPAN ? FRAME_SPAN : 0) |
		      (config.counts_allocations ? count_allocation(slot, hit) : 0);
	struct frame *frame = next_frame(slot);

	if (!frame) {
		see_entry(slot, hit);
		*(slot->frames_block ? &slot->counters.too_deep : &slot->counters.no_memory) +=
			!(flags & FRAME_HIDDEN);
		return 0;
	}
	if (!config.filter && !(flags & FRAME_HIDDEN) && can_record(slot, slot_index, hit))
		flags |= FRAME_RECORDED;
	open_frame(slot, frame, hit, return_address, flags);
	return 0;
}

INLINE __u64 read_return_address(const struct thread_slot *slot, const struct hit *hit)
{
#ifdef cpu_link_register
	(void)slot;
	return hit->link_register;
#else
	return read_word(
		frame_location(&slot->stack, &(struct frame){ .address = hit->frame_address }));
#endif
}

GLOBAL_FUNC int shadow_enter(__u32 slot_index, const struct hit *hit)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot || !hit)
		return 0;

	__u64 return_address = read_return_address(slot, hit);
	struct frame *top = pop_until(slot, slot_index, POP_DEEPER, hit);

	if (top && hit->site_flags & SITE_REPEATS && is_next_pass(top, hit, return_address))
		return 0;
	if (top && !continues_tail_call(&slot->stack, top, hit, return_address))
		pop_until(slot, slot_index, POP_TO_CALLER, hit);
	note_height(slot, hit, hit->frame_address, EVENT_HIGH_OTHER);
	return push_frame(slot_index, hit, return_address);
}

GLOBAL_FUNC int shadow_exit(__u32 slot_index, const struct hit *hit)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot || !hit)
		return 0;

	struct frame *top = pop_until(slot, slot_index, POP_TO_FUNCTION, hit);

	note_height(slot, hit, hit->frame_address, EVENT_HIGH_EXIT);
	if (!top || top->address != hit->frame_address)
		return 0;
	see_running(slot, hit);
	keep_and_pop(slot, slot_index, top, EVENT_EXIT);
	pop_until(slot, slot_index, POP_TAIL_CALLERS, hit);
	return 0;
}

GLOBAL_FUNC int shadow_tail_call(__u32 slot_index, const struct hit *hit, __u32 callee,
				 __u64 destination)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot || !hit)
		return 0;

	struct frame *top = pop_until(slot, slot_index, POP_DEEPER, hit);

	note_height(slot, hit, hit->frame_address, EVENT_HIGH_OTHER);
	if (!top || !is_own_frame(top, hit->frame_address, hit->function))
		return 0;
	top->flags |= FRAME_TAIL_CALLED;
	see_running(slot, hit);
	slot->stack.tail_callee = callee;
	slot->stack.tail_destination = destination;
	return 0;
}

/* The thread is running with its stack pointer at the hit's address, so its open calls are too. */
INLINE void confirm_frames(struct thread_slot *slot, __u32 slot_index, const struct hit *hit)
{
	pop_all(slot_index, POP_TO_CALLER, hit->frame_address - 1, NO_FUNCTION);
	see_running(slot, hit);
}

GLOBAL_FUNC int shadow_confirm(__u32 slot_index, const struct hit *hit)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (slot && hit)
		confirm_frames(slot, slot_index, hit);
	return 0;
}

/* Execution leaves for the frame that `landing` is in. */
GLOBAL_FUNC int shadow_unwind(__u32 slot_index, const struct hit *hit, __s64 landing)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot || !hit)
		return 0;
	slot->stack.unwinder_slot = landing - (__s64)sizeof(__u64);
	confirm_frames(slot, slot_index, hit);
	/* A jump downwards is to another stack, from which these calls may yet be resumed. */
	if (landing < hit->frame_address)
		pop_all(slot_index, POP_DEEPER, (__s64)~ON_SIGNAL_STACK, NO_FUNCTION);
	else
		pop_all(slot_index, POP_UNWOUND, landing, NO_FUNCTION);
	note_height(slot, hit, landing - 1, EVENT_HIGH_UNWIND);
	slot->stack.unwinder_slot = 0;
	return 0;
}
