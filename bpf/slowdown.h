/*
 * Measures the time that tracer takes from a thread, as a check on the estimate from hit counts.
 * Each rule errs towards too little, since a false alarm would cost the user the probes.
 */
#pragma once

#include "hits.h"

/* The kernel was entered by an interrupt or a fault at a breakpoint, or is stepping past one. */
INLINE bool is_in_probe_trap(struct task_struct *task, bool in_kernel, bool has_faulted)
{
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	__u64 address;
	__u8 code[2 * CPU_BREAKPOINT_SIZE];

	bpf_probe_read_kernel(&address, sizeof(address), &cpu_instruction_pointer(regs));
	if (address / CPU_SMALLEST_PAGE == return_trampoline() / CPU_SMALLEST_PAGE)
		return true;
	if (!in_kernel || cpu_system_call(regs) >= 0)
		return false;
	bpf_probe_read_user(code, sizeof(code), (void *)(address - CPU_BREAKPOINT_SIZE));
	return cpu_is_in_breakpoint_trap(code, has_faulted);
}

INLINE void measure_tick(struct thread_state *thread, struct task_struct *task, bool in_kernel)
{
	struct thread_slot *slot = slot_at(thread->stack.slot);
	__u32 page_faults = task->min_flt + task->maj_flt;

	if (slot && is_in_probe_trap(task, in_kernel, page_faults != thread->page_faults))
		slot->hits.measured_ns += config.tick_ns;
	thread->page_faults = page_faults;
}

/* Placing or removing a probe holds the lock on the process's memory map, and stalls its faults. */
INLINE void measure_stall(struct thread_state *thread, struct task_struct *task)
{
	struct thread_slot *slot = stopped ? slot_at(thread->stack.slot) : slot_of(thread, task);
	__u64 since = thread->stalled_at;

	if (!slot || !since)
		return;
	slot->hits.measured_ns += bpf_ktime_get_ns() - since;
	slot->watch.wait.is_tracers = true;
}
