/*
 * A shadow stack's frames, and which of them reach the ring. With the filter on, a call's entry is
 * written only once it, or a call inside it, has proved slow.
 *
 * This file and those built on it use no BPF helper, so the unit tests run them as they are.
 * Whoever includes them provides:
 *
 *   config, trigger_state    as in maps.h
 *   arena_at, take_block     the same
 *   slot_at(index)           a thread's slot, or NULL
 *   function_at(index)       a function's state, or NULL
 *   read_word(address)       a word of the target's memory, or 0
 *   return_trampoline()      what a return probe puts in place of a return address
 *   wake_drain()             asks user space to empty the rings
 *   cpu_order_memory()       as in the CPU's header
 *   CPU_RETURN_ADDRESS_SIZE  the same
 *   INLINE, GLOBAL_FUNC      the second marks a function that the verifier checks once, not at each
 *                            call; it can take only numbers, hence the slot indexes below
 */
#pragma once

#include <stdbool.h>

#include "probe_site.h"
#include "ring.h"

/*
 * Walks of the stack run in two nested loops: one of MAX_DEPTH is slow to verify. Older kernels
 * allow calls eight deep, with 512 bytes of stack in all, and that takes nearly all of both.
 */
#define STEPS 64
#define ROUNDS (MAX_DEPTH / STEPS + 1)

/* A probe hit, with the registers already interpreted. */
struct hit {
	__u64 time, cpu;
	__s64 frame_address;
	__u64 function_address;
	__u64 allocation; /* the bytes asked for plus one, or 0 */
	__u32 function;
	__u32 site_flags; /* with the return slot above them, as in a frame */
#ifdef cpu_link_register
	__u64 link_register;
#endif
};

INLINE struct frame *frame_at(struct thread_slot *slot, __u32 index)
{
	return arena_at(frame_offset(slot, index), sizeof(struct frame));
}

INLINE struct moment last_seen(const struct thread_slot *slot, __s64 address)
{
	return (struct moment){ slot->stack.alive_at, slot->stack.alive_cpu, address,
				&slot->stack.alive_spent };
}

INLINE struct moment moment_of(const struct thread_slot *slot, const struct hit *hit)
{
	return (struct moment){ hit->time, hit->cpu, hit->frame_address, &slot->stack.alive_spent };
}

INLINE void see_running(struct thread_slot *slot, const struct hit *hit)
{
	slot->stack.alive_at = hit->time;
	slot->stack.alive_cpu = hit->cpu;
	if (config.explains)
		slot->stack.alive_spent = time_spent(slot);
}

GLOBAL_FUNC int put_height(__u32 slot_index, const struct hit *hit, __s64 address, __u32 kind)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot || !hit || !config.explains)
		return 0;
	slot->stack.highest = address;
	see_running(slot, hit);
	if (slot->watch.was_there_at_start && ring_has_room(slot, 1))
		ring_put(slot, last_seen(slot, address), hit->function, kind);
	return 0;
}

/* Calls that began before the probes have no frames here, so user space works out their ends. */
INLINE void note_height(struct thread_slot *slot, const struct hit *hit, __s64 address, __u32 kind)
{
	if (config.explains && address > slot->stack.highest && !slot->stack.depth)
		put_height(slot->block, hit, address, kind);
}

INLINE struct frame *top_frame(struct thread_slot *slot)
{
	return slot->stack.depth ? frame_at(slot, slot->stack.depth - 1) : NULL;
}

INLINE bool probed_since(__u32 function, __u64 time)
{
	struct function_state *state = function_at(function);

	return state && state->live_since <= time;
}

/* A call that is over leaves its return address to be overwritten by the next one. */
INLINE bool return_address_intact(const struct shadow_stack *stack, const struct frame *frame)
{
	if (config.has_spans && frame->flags & FRAME_SPAN)
		return true;
	/* It is still in its register, or nobody knows where. */
	if (!CPU_RETURN_ADDRESS_SIZE && !frame_return_slot(frame))
		return true;

	__u64 stored = read_word(frame_location(stack, frame));

	return same_return_address(stored, frame->return_address) ||
	       frame->address == stack->unwinder_slot || stored == return_trampoline();
}

/* Writes the entry of the outermost undecided frame. Returns whether there was one. */
GLOBAL_FUNC int decide_frame(__u32 slot_index)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot || slot->stack.decided >= slot->stack.depth)
		return false;

	struct frame *frame = frame_at(slot, slot->stack.decided++);

	slot->stack.late_decisions++;
	if (!frame || frame->flags & FRAME_HIDDEN)
		return true;
	/* The top frame is the slow call; the others have to be its callers still. */
	if (slot->stack.decided < slot->stack.depth &&
	    !(probed_since(frame->function, frame->start) &&
	      return_address_intact(&slot->stack, frame))) {
		frame->flags |= FRAME_HIDDEN;
		return true;
	}
	frame->flags |= FRAME_RECORDED;
	if (config.filter)
		ring_put(slot,
			 (struct moment){ frame->start, frame->start_cpu, frame->address,
					  &frame->spent },
			 frame->function, EVENT_ENTRY);
	else
		ring_put(slot, last_seen(slot, 0), frame->function, EVENT_BEGAN_EARLIER);
	return true;
}

GLOBAL_FUNC int decide_some_frames(__u32 slot_index)
{
	for (int step = 0; step < STEPS; step++)
		if (!decide_frame(slot_index))
			return false;
	return true;
}

GLOBAL_FUNC int decide_all_frames(__u32 slot_index)
{
	for (int round = 0; round < ROUNDS; round++)
		if (!decide_some_frames(slot_index))
			break;
	return 0;
}

INLINE void check_trigger(struct thread_slot *slot, const struct frame *frame)
{
	struct function_state *state = function_at(frame->function);
	__u64 duration = slot->stack.alive_at - frame->start;

	if (!state || !state->trigger_ns || duration < state->trigger_ns)
		return;
	if (!trigger_state.is_armed || !(frame->flags & FRAME_RECORDED)) {
		__sync_fetch_and_add(&trigger_state.passed_over, 1);
		return;
	}
	slot->trigger = (struct trigger_note){ frame->start, frame->start_cpu, slot->head - 1 };
	ring_hold(slot);
	trigger_state.function = frame->function;
	trigger_state.tid = slot->tid;
	trigger_state.duration = duration;
	/* Releases the above to user space, which loads is_armed with acquire. */
	cpu_order_memory();
	trigger_state.is_armed = false;
	wake_drain();
}

INLINE bool is_slow(const struct frame *frame, __u64 end)
{
	if (!config.filter || frame->flags & FRAME_HIDDEN || end - frame->start < config.threshold)
		return false;

	struct function_state *state = function_at(frame->function);

	if (!state || state->live_since > frame->start)
		return false;
	state->was_slow = true;
	return true;
}

/* Whether the top frame's entry, and its callers', are to be written before it is popped. */
INLINE bool must_keep(struct thread_slot *slot, const struct frame *top)
{
	__u64 entries = slot->stack.depth - slot->stack.decided, exits = slot->stack.depth;

	if (!is_slow(top, slot->stack.alive_at) || top->flags & FRAME_RECORDED)
		return false;
	if (ring_has_room(slot, entries + exits))
		return true;
	slot->counters.ring_full++;
	return false;
}

INLINE void pop_top(struct thread_slot *slot, const struct frame *top, __u32 kind)
{
	struct shadow_stack *stack = &slot->stack;

	if (top->flags & FRAME_RECORDED)
		ring_put(slot, last_seen(slot, top->address), top->function, kind);
	if (config.has_triggers)
		check_trigger(slot, top);
	if (!config.filter && slot->is_in_gap) {
		if (top->flags & FRAME_RECORDED)
			ring_put(slot, last_seen(slot, 0), 0, EVENT_GAP);
		else if (!(top->flags & FRAME_HIDDEN))
			slot->counters.ring_full++;
	}
	if (kind == EVENT_END_UNKNOWN && !(top->flags & FRAME_HIDDEN))
		slot->counters.unknown_ends++;
	if (stack->decided > --stack->depth)
		stack->decided = stack->depth;
	stack->tail_callee = NO_FUNCTION;
	stack->tail_destination = 0;
}

GLOBAL_FUNC int pop_frame(__u32 slot_index, __u32 kind)
{
	struct thread_slot *slot = slot_at(slot_index);
	struct frame *top = slot ? top_frame(slot) : NULL;

	if (top)
		pop_top(slot, top, kind);
	return 0;
}

INLINE void keep_and_pop(struct thread_slot *slot, __u32 slot_index, struct frame *top, __u32 kind)
{
	if (must_keep(slot, top))
		decide_all_frames(slot_index);
	pop_frame(slot_index, kind);
}
