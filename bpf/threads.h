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

/* Returns the slot's index plus one, or 0 if none is free. */
INLINE __u32 claim_slot(struct task_struct *task)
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
	slot->pid = visible_id(BPF_CORE_READ(task, group_leader));
	bpf_get_current_comm(slot->name, sizeof(slot->name));
	cpu_order_memory();
	slot->state = SLOT_RUNNING;
	wake_drain();
	return index + 1;
}

INLINE __u32 current_slot_index(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 *stored =
		bpf_task_storage_get(&slot_of_thread, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!stored)
		return NO_SLOT;
	if (*stored)
		return *stored - 1;
	if (!calibrating && visible_id(BPF_CORE_READ(task, group_leader)) != config.target_pid)
		return NOT_OURS;
	*stored = claim_slot(task);
	return *stored - 1;
}

/* Does nothing for a thread that never hit one of our probes. */
INLINE void release_current_slot(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 *stored = bpf_task_storage_get(&slot_of_thread, task, NULL, 0);
	struct thread_slot *slot = stored && *stored ? slot_at(*stored - 1) : NULL;

	if (!slot || stopped)
		return;

	bool whole_process = BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT;

	*stored = 0;
	slot->ended_at = bpf_ktime_get_ns();
	bpf_get_current_comm(slot->name, sizeof(slot->name));
	cpu_order_memory();
	slot->state = whole_process ? SLOT_PROCESS_ENDED : SLOT_THREAD_ENDED;
	wake_drain();
}
