/*
 * Several stacks on one thread. Each has a slot of its own, so calls nest per stack.
 *
 * A coroutine's slot is parked, under its stack pointer, by a probe on the instruction that
 * switches stacks. A goroutine's is found from the runtime's pointer to it, on whichever thread it
 * runs.
 */
#pragma once

#include "shadow_stack.h"
#include "system_calls.h"
#include "threads.h"
#include "wait_samples.h"

INLINE __u32 goroutine_slot_index(__u64 pointer)
{
	struct stack_key key = key_of(pointer);
	struct parked_stack *known = bpf_map_lookup_elem(&parked_stacks, &key);

	if (known)
		return known->stack.slot;

	struct parked_stack new = { .stack.slot = claim_slot(bpf_get_current_task_btf(),
							     STACK_GOROUTINE) };
	struct thread_slot *slot = slot_at(new.stack.slot);

	if (slot)
		slot->goroutine = pointer;
	if (new.stack.slot && bpf_map_update_elem(&parked_stacks, &key, &new, BPF_NOEXIST) != 0) {
		end_slot(new.stack.slot, SLOT_THREAD_ENDED);
		return 0;
	}
	return new.stack.slot;
}

GLOBAL_FUNC int end_goroutine(__u64 pointer)
{
	struct stack_key key = key_of(pointer);
	struct parked_stack *known = bpf_map_lookup_elem(&parked_stacks, &key);
	__u32 slot_index = known ? known->stack.slot : 0;
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot)
		return 0;
	bpf_map_delete_elem(&parked_stacks, &key);
	/* A panic is not seen, so calls that are still open may have been over for long. */
	slot->is_parked = true;
	end_slot(slot_index, SLOT_THREAD_ENDED);
	return 0;
}

/*
 * Puts the hit on its goroutine's stack. Returns the slot, which is the thread's if there is none.
 */
GLOBAL_FUNC int place_on_goroutine(__u32 thread_slot_index, __u64 pointer, struct hit *hit)
{
	__u64 stack_high = hit ? goroutine_stack_end(pointer, hit->frame_address) : 0;

	if (!stack_high)
		return (int)thread_slot_index;

	__u32 index = goroutine_slot_index(pointer);
	struct thread_slot *slot = slot_at(index);

	if (slot) {
		slot->stack.address_bias = stack_high - GOROUTINE_STACK_END;
		hit->frame_address -= (__s64)slot->stack.address_bias;
	}
	return (int)index;
}

/*
 * Makes an address on the alternate signal stack sort as deeper than all others, as a handler is
 * inside the calls that it interrupted.
 */
INLINE __s64 in_stack_order(__u64 address)
{
	struct task_struct *task = bpf_get_current_task_btf();

	bool is_on_it = address - task->sas_ss_sp < task->sas_ss_size;

	return (__s64)(is_on_it ? address | ON_SIGNAL_STACK : address);
}

INLINE void set_parked(__u32 slot_index, bool is_parked)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (slot)
		slot->is_parked = is_parked;
}

NOINLINE void park(const struct stack_state *stack, __u64 stack_pointer, __u64 time)
{
	struct stack_key key = key_of(stack_pointer);
	struct parked_stack *earlier = bpf_map_lookup_elem(&parked_stacks, &key);
	struct parked_stack parked = { .stack = *stack, .since = time };

	/* Its memory is now another coroutine's. */
	if (earlier)
		end_slot(earlier->stack.slot, SLOT_THREAD_ENDED);
	set_parked(stack->slot, true);
	if (bpf_map_update_elem(&parked_stacks, &key, &parked, BPF_ANY) != 0)
		end_slot(stack->slot, SLOT_THREAD_ENDED);
}

/* A switch saves the stack pointer as it is, or as it will be once the switch has returned. */
INLINE bool unpark(__u64 stack_pointer, __u32 function, struct stack_state *found)
{
	struct stack_key key = key_of(stack_pointer);
	struct parked_stack *parked = bpf_map_lookup_elem(&parked_stacks, &key);

	if (!parked && CPU_RETURN_ADDRESS_SIZE > 0) {
		key.address -= CPU_RETURN_ADDRESS_SIZE;
		parked = bpf_map_lookup_elem(&parked_stacks, &key);
	}
	if (!parked)
		return false;

	/* If this switch was muted meanwhile, the stack may have run unseen. */
	bool is_current = probed_since(function, parked->since);

	*found = parked->stack;
	bpf_map_delete_elem(&parked_stacks, &key);
	if (is_current) {
		set_parked(found->slot, false);
	} else {
		end_slot(found->slot, SLOT_THREAD_ENDED);
		found->slot = 0;
	}
	return true;
}

/* A coroutine mostly yields to wait for input. */
NOINLINE enum wait_purpose end_stretch_at_yield(struct thread_slot *slot, __u64 now)
{
	return stretch_block(slot, CALL_POLL, now);
}

/* The thread goes to another stack, and comes back to this one unless the site unwinds it. */
NOINLINE void switch_stacks(struct thread_state *thread, const struct probe_site *site,
			    const struct stack_state *next, __u64 stack_pointer, __u64 time)
{
	struct stack_state left = thread->stack;
	struct thread_slot *slot = config.explains ? slot_at(next->slot) : NULL;

	/*
	 * The scheduler's hooks write to the thread's current slot, so each slot is changed only
	 * while it is not the current one.
	 */
	if (slot) {
		slot->watch.was_woken_on_cpu = false;
		end_wait(slot, NULL, NULL);
	}
	cpu_order_memory();
	thread->stack = *next;
	cpu_order_memory();
	if (site->if_taken == ACTION_UNWIND && left.kind == STACK_COROUTINE) {
		end_slot(left.slot, SLOT_THREAD_ENDED);
		return;
	}
	park(&left, stack_pointer, time);
	slot = config.explains ? slot_at(left.slot) : NULL;
	if (!slot)
		return;

	__u64 now = bpf_ktime_get_ns();

	begin_wait(slot, now, WAIT_SUSPENDED, end_stretch_at_yield(slot, now), true);
}
