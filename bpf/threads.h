/* Gives each thread a slot at its first hit, and hands the slot back when the thread ends. */
#pragma once

#include "kernel_types.h"
#include "maps.h"

#define NO_SLOT 0xffffffffU
/* A child that shares the target's memory after vfork, which the kernel's filter can let through.
 */
#define NOT_OURS 0xfffffffeU

/* The task's id as tracer's own pid namespace sees it. */
INLINE __u32 visible_id(struct task_struct *task)
{
	char *numbers = (char *)BPF_CORE_READ(task, thread_pid) +
			bpf_core_field_offset(struct pid, numbers);
	struct upid *number =
		(void *)(numbers + (__u64)namespace_level * bpf_core_type_size(struct upid));

	return BPF_CORE_READ(number, nr);
}

INLINE __u32 process_id(struct task_struct *task)
{
	return visible_id(BPF_CORE_READ(task, group_leader));
}

/* Returns the slot's index plus one, or 0 if none is free. */
INLINE __u32 claim_slot(struct task_struct *task, __u32 stack_kind)
{
	__u32 index;

	if (bpf_map_pop_elem(&free_slots, &index) != 0)
		return 0;

	struct thread_slot *slot = slot_at(index);

	if (!slot)
		return 0;
	if (calibrating) {
		namespace_level = BPF_CORE_READ(task, thread_pid, level);
		calibrating = false;
	}
	slot->tid = visible_id(task);
	slot->pid = process_id(task);
	slot->stack_kind = stack_kind;
	bpf_get_current_comm(slot->name, sizeof(slot->name));
	cpu_order_memory();
	slot->state = SLOT_RUNNING;
	wake_drain();
	return index + 1;
}

INLINE __u32 current_slot_index(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread =
		bpf_task_storage_get(&thread_states, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!thread)
		return NO_SLOT;
	if (thread->slot_plus_one)
		return thread->slot_plus_one - 1;

	__u32 pid = process_id(task);

	if (!calibrating && !bpf_map_lookup_elem(&family, &pid))
		return NOT_OURS;
	thread->slot_plus_one = claim_slot(task, thread->stack_kind);
	return thread->slot_plus_one - 1;
}

INLINE void end_slot(__u32 index, __u32 state)
{
	struct thread_slot *slot = slot_at(index);

	if (!slot)
		return;
	slot->ended_at = bpf_ktime_get_ns();
	bpf_get_current_comm(slot->name, sizeof(slot->name));
	cpu_order_memory();
	slot->state = state;
	wake_drain();
}

/* Does nothing for a thread that never hit one of our probes. */
INLINE void release_current_slot(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread = bpf_task_storage_get(&thread_states, task, NULL, 0);

	if (!thread || stopped)
		return;

	bool whole_process = BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT;

	end_slot(thread->slot_plus_one - 1, whole_process ? SLOT_PROCESS_ENDED : SLOT_THREAD_ENDED);
	*thread = (struct thread_state){ 0 };
}
