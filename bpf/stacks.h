/*
 * Several stacks on one thread. Each has a slot of its own, so calls nest per stack.
 *
 * A coroutine's slot is parked, under its stack pointer, by a probe on the instruction that
 * switches stacks. A goroutine's is found from the runtime's pointer to it, on whichever thread it
 * runs.
 */
#pragma once

#include "shadow_stack.h"
#include "threads.h"

/* The start of the Go runtime's struct g. */
struct goroutine {
	__u64 stack_low, stack_high;
};

/* A goroutine's stack moves as it grows, so its frames are placed as if it ended here. */
#define GOROUTINE_STACK_END (1LL << 40)

INLINE struct stack_key key_of(__u64 address)
{
	__u32 pid = process_id(bpf_get_current_task_btf());
	__u64 *exec_at = bpf_map_lookup_elem(&family, &pid);

	return (struct stack_key){ address, (exec_at ? *exec_at << 32 : 0) | pid };
}

INLINE __u32 goroutine_slot_index(__u64 pointer)
{
	struct stack_key key = key_of(pointer);
	struct parked_stack *known = bpf_map_lookup_elem(&parked_stacks, &key);

	if (known)
		return known->thread.slot_plus_one - 1;

	struct parked_stack new = { .thread.slot_plus_one = claim_slot(bpf_get_current_task_btf(),
								       STACK_GOROUTINE) };

	if (new.thread.slot_plus_one &&
	    bpf_map_update_elem(&parked_stacks, &key, &new, BPF_NOEXIST) != 0) {
		end_slot(new.thread.slot_plus_one - 1, SLOT_THREAD_ENDED);
		return NO_SLOT;
	}
	return new.thread.slot_plus_one - 1;
}

/* Puts the hit on its goroutine's stack. Returns the slot, which stays the thread's if there is
 * none. */
INLINE __u32 place_on_goroutine(__u32 thread_slot_index, struct hit *hit)
{
	__u64 pointer = read_word(cpu_goroutine_pointer_address(bpf_get_current_task_btf()));
	struct goroutine goroutine;

	bpf_probe_read_user(&goroutine, sizeof(goroutine), (void *)pointer);
	if ((__u64)hit->frame_address < goroutine.stack_low ||
	    (__u64)hit->frame_address >= goroutine.stack_high)
		return thread_slot_index;

	__u32 index = goroutine_slot_index(pointer);
	struct thread_slot *slot = slot_at(index);

	if (slot) {
		slot->stack.address_bias = goroutine.stack_high - GOROUTINE_STACK_END;
		hit->frame_address -= (__s64)slot->stack.address_bias;
	}
	return index;
}

/* Wherever an alternate signal stack lies, a handler on it is inside the calls that it interrupted.
 */
INLINE __s64 in_stack_order(__u64 address)
{
	struct task_struct *task = bpf_get_current_task_btf();

	bool is_on_it = address - task->sas_ss_sp < task->sas_ss_size;

	return (__s64)(is_on_it ? address | ON_SIGNAL_STACK : address);
}

INLINE void set_parked(__u32 slot_plus_one, bool is_parked)
{
	struct thread_slot *slot = slot_at(slot_plus_one - 1);

	if (slot)
		slot->is_parked = is_parked;
}

INLINE void park(const struct thread_state *thread, __u64 stack_pointer, __u64 time)
{
	struct stack_key key = key_of(stack_pointer);
	struct parked_stack *earlier = bpf_map_lookup_elem(&parked_stacks, &key);
	struct parked_stack parked = { .thread = *thread, .since = time };

	/* Its memory is now another coroutine's. */
	if (earlier)
		end_slot(earlier->thread.slot_plus_one - 1, SLOT_THREAD_ENDED);
	set_parked(thread->slot_plus_one, true);
	if (bpf_map_update_elem(&parked_stacks, &key, &parked, BPF_ANY) != 0)
		end_slot(thread->slot_plus_one - 1, SLOT_THREAD_ENDED);
}

/* A switch saves the stack pointer as it is, or as it will be once the switch has returned. */
INLINE bool unpark(__u64 stack_pointer, __u32 function, struct thread_state *found)
{
	struct stack_key key = key_of(stack_pointer);
	struct parked_stack *parked = bpf_map_lookup_elem(&parked_stacks, &key);

	if (!parked) {
		key.address -= sizeof(__u64);
		parked = bpf_map_lookup_elem(&parked_stacks, &key);
	}
	if (!parked)
		return false;

	/* If this switch was muted meanwhile, the stack may have run unseen. */
	bool is_current = probed_since(function, parked->since);

	*found = parked->thread;
	bpf_map_delete_elem(&parked_stacks, &key);
	if (is_current) {
		set_parked(found->slot_plus_one, false);
	} else {
		end_slot(found->slot_plus_one - 1, SLOT_THREAD_ENDED);
		found->slot_plus_one = 0;
	}
	return true;
}

/* The stack pointer is about to be loaded with `destination`. */
INLINE void follow_transfer(const struct probe_site *site, __u32 slot_index, struct hit *hit,
			    __u64 stack_pointer, __u64 destination)
{
	struct thread_state *thread =
		bpf_task_storage_get(&thread_states, bpf_get_current_task_btf(), NULL, 0);
	struct thread_state next = { .stack_kind = STACK_COROUTINE };

	if (!thread)
		return;
	hit->frame_address = in_stack_order(stack_pointer);

	bool resumes = unpark(destination, site->function, &next);

	if (!resumes && site->if_taken == ACTION_UNWIND) {
		shadow_unwind(slot_index, hit,
			      in_stack_order(destination + (__s64)site->frame_offset));
		return;
	}
	shadow_confirm(slot_index, hit);
	if (site->if_taken == ACTION_UNWIND && thread->stack_kind == STACK_COROUTINE)
		end_slot(slot_index, SLOT_THREAD_ENDED);
	else
		park(thread, stack_pointer, hit->time);
	*thread = next;
}
