/* Gives each thread a slot at its first hit, and hands the slot back when the thread ends. */
#pragma once

#include "cpu_clock.h"
#include "kernel_types.h"
#include "maps.h"

INLINE struct upid *id_at_level(struct pid *pid, __u64 level)
{
	return (void *)((char *)pid + bpf_core_field_offset(struct pid, numbers) +
			level * bpf_core_type_size(struct upid));
}

/* The id as tracer's own pid namespace sees it, or 0 if that does not. */
INLINE __u32 visible_number(struct pid *pid)
{
	struct upid *id = id_at_level(pid, namespace_level);

	if (BPF_CORE_READ(pid, level) < namespace_level ||
	    (__u64)BPF_CORE_READ(id, ns) != namespace_address)
		return 0;
	return BPF_CORE_READ(id, nr);
}

INLINE __u32 visible_id(struct task_struct *task)
{
	return visible_number(BPF_CORE_READ(task, thread_pid));
}

INLINE __u32 process_id(struct task_struct *task)
{
	return visible_id(BPF_CORE_READ(task, group_leader));
}

INLINE __u32 current_process_id(void)
{
	return namespace_level ? process_id(bpf_get_current_task_btf())
			       : bpf_get_current_pid_tgid() >> 32;
}

INLINE void describe_thread(struct other_thread *thread, struct task_struct *task)
{
	thread->pid = process_id(task);
	thread->tid = visible_id(task);
	BPF_CORE_READ_STR_INTO(&thread->name, task, comm);
}

INLINE bool is_traced(struct task_struct *task)
{
	__u32 pid = process_id(task);

	return bpf_map_lookup_elem(&traced_processes, &pid);
}

INLINE struct thread_state *state_of(struct task_struct *task)
{
	return bpf_task_storage_get(&thread_states, task, NULL, 0);
}

/* Not for the scheduler's hooks: on older kernels, allocating can wake a thread. */
INLINE struct thread_state *make_state(struct task_struct *task)
{
	return bpf_task_storage_get(&thread_states, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* Returns 0 if none is free. */
INLINE __u32 claim_slot(struct task_struct *task, __u32 stack_kind)
{
	__u32 block = take_block(BLOCK_SLOT);
	struct thread_slot *slot = slot_at(block);

	if (!slot)
		return 0;
	slot->block = block;
	slot->tid = visible_id(task);
	slot->pid = process_id(task);
	slot->stack_kind = stack_kind;
	slot->claimed_at = bpf_ktime_get_ns();
	BPF_CORE_READ_STR_INTO(&slot->name, task, comm);
	/* Releases the above to the drain, which loads the state with acquire. */
	cpu_order_memory();
	slot->state = SLOT_RUNNING;
	return block;
}

/* Charges the stack that the thread is on with the time since its last hit. */
INLINE void charge_cpu(struct thread_state *thread, struct thread_slot *slot)
{
	__u64 cpu = cpu_clock_read(&thread->cpu_clock);

	slot->cpu += cpu - thread->cpu_at_hit;
	thread->cpu_at_hit = cpu;
}

INLINE void end_slot(__u32 block, __u32 state)
{
	struct thread_slot *slot = slot_at(block);

	if (!slot)
		return;
	slot->ended_at = bpf_ktime_get_ns();
	bpf_get_current_comm(slot->name, sizeof(slot->name));
	/* Releases the last events too: the drain reads the ring after it has seen this state. */
	cpu_order_memory();
	slot->state = state;
	wake_drain();
}

/* The slot of the stack that the thread is on, or NULL if it has none and none is free. */
INLINE struct thread_slot *slot_of(struct thread_state *thread, struct task_struct *task)
{
	if (!thread->stack.slot) {
		__u32 block = claim_slot(task, thread->stack.kind);

		/* The sampler can interrupt a probe, and claim one too. */
		if (__sync_val_compare_and_swap(&thread->stack.slot, 0, block) != 0)
			end_slot(block, SLOT_THREAD_ENDED);
	}
	return slot_at(thread->stack.slot);
}

/* What the end of this thread makes of its slot. */
INLINE enum slot_state ending_state(struct task_struct *task)
{
	return BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT ? SLOT_PROCESS_ENDED
								      : SLOT_THREAD_ENDED;
}

INLINE void release_slot(struct thread_state *thread, struct task_struct *task)
{
	struct thread_slot *slot = slot_at(thread->stack.slot);

	if (slot && config.has_cpu_clock)
		charge_cpu(thread, slot);
	end_slot(thread->stack.slot, ending_state(task));
	thread->stack = (struct stack_state){ 0 };
}

INLINE struct stack_key key_of(__u64 address)
{
	__u32 pid = current_process_id();
	__u64 *exec_at = bpf_map_lookup_elem(&traced_processes, &pid);

	return (struct stack_key){ address, (exec_at ? *exec_at << 32 : 0) | pid };
}

/* 0 if it has hit no probe. */
INLINE __u32 find_goroutine_slot(__u64 address)
{
	if (has_no_probes)
		return 0;

	struct stack_key key = key_of(address);
	struct parked_stack *known = bpf_map_lookup_elem(&parked_stacks, &key);

	return known ? known->stack.slot : 0;
}
