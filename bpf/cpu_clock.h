/*
 * A thread's CPU time, from its first reading. The scheduler's total is exact, but moves only at
 * ticks and switches. In between, a running thread's time follows the wall clock.
 */
#pragma once

#include "kernel_types.h"
#include "maps.h"

/* For the running thread. */
INLINE __u64 cpu_clock_read(struct cpu_clock *clock)
{
	volatile __u64 *offset = &clock->offset;
	__u64 before = *offset, now = bpf_ktime_get_ns();

	if (!before)
		before = *offset = -now;
	/* It was switched out or ticked between the two. */
	if (*offset != before) {
		before = *offset;
		now = bpf_ktime_get_ns();
	}
	/* The scheduler leaves out time that a hypervisor took, which can set the clock back. */
	if ((__s64)(now + before) > (__s64)clock->latest)
		clock->latest = now + before;
	return clock->latest;
}

/* For a thread that is running, or about to, when the scheduler's total has just been updated. */
INLINE void cpu_clock_adjust(struct cpu_clock *clock, struct task_struct *task)
{
	__u64 total = task->se.sum_exec_runtime, now = bpf_ktime_get_ns();

	if (!clock->offset)
		return;
	if (!clock->base)
		clock->base = total - (now + clock->offset);
	clock->offset = total - clock->base - now;
}
