/* Why a thread is off the CPU, beyond the system call that it is in. */
#pragma once

#include <asm/unistd.h>

#include "descriptors.h"

#define MAX_CGROUP_DEPTH 8
#define NO_QUOTA (~0ULL)

INLINE enum stopper find_stopper(struct task_struct *task)
{
	if (task->__state & TASK_STOPPED)
		return STOPPED_BY_SIGNAL;
	if (task->__state & TASK_TRACED)
		return STOPPED_BY_DEBUGGER;
	/* The freezers of cgroup v1 and v2. */
	if (task->__state & TASK_FROZEN || (task->__state && task->jobctl & JOBCTL_TRAP_FREEZE))
		return STOPPED_BY_FREEZER;
	return NOT_STOPPED;
}

INLINE bool kernel_has_quotas(void)
{
	return bpf_core_field_exists(struct task_group, cfs_bandwidth);
}

/* It grows each time that a new period ends a throttling of the task's cgroup, or of one above. */
INLINE __u32 count_throttlings(struct task_struct *task)
{
	__u32 count = 0;

	if (!kernel_has_quotas())
		return 0;

	struct task_group *group = task->sched_task_group;

	for (int depth = 0; depth < MAX_CGROUP_DEPTH && group->parent; depth++) {
		count += group->cfs_bandwidth.nr_throttled;
		group = group->parent;
	}
	return count;
}

/* Keeps the group's quota if it is the tightest so far. */
GLOBAL_FUNC int offer_quota(__u32 slot_index, __u64 address)
{
	struct thread_slot *slot = slot_at(slot_index);
	struct task_group *group = (void *)address;

	if (!slot || !config.explains || !kernel_has_quotas())
		return 0;

	struct cpu_quota *limit = &slot->details.limit;
	__u64 quota = BPF_CORE_READ(group, cfs_bandwidth.quota),
	      period = BPF_CORE_READ(group, cfs_bandwidth.period);

	if (quota == NO_QUOTA || !BPF_CORE_READ(group, cfs_bandwidth.nr_throttled) ||
	    (limit->quota_ns && quota / 1000 * limit->period_ns >= limit->quota_ns / 1000 * period))
		return 0;
	limit->quota_ns = quota;
	limit->period_ns = period;
	bpf_probe_read_kernel_str(limit->cgroup, sizeof(limit->cgroup),
				  BPF_CORE_READ(group, css.cgroup, kn, name));
	return 0;
}

INLINE void read_quota(struct thread_slot *slot, struct task_struct *task)
{
	if (!kernel_has_quotas())
		return;

	struct task_group *group = BPF_CORE_READ(task, sched_task_group);

	for (int depth = 0; depth < MAX_CGROUP_DEPTH && group; depth++) {
		offer_quota(slot->block, (__u64)group);
		group = BPF_CORE_READ(group, parent);
	}
}

/* `rival` is giving up the CPU to the thread. Only its last turn is known. */
INLINE void note_rival(struct wait *wait, struct task_struct *rival, __u64 now)
{
	__u64 turn = rival->se.sum_exec_runtime - rival->se.prev_sum_exec_runtime,
	      runnable = now - wait->woken_at;

	if (!rival->pid)
		return;
	wait->rival_ns = turn < runnable ? turn : runnable;
	describe_thread(&wait->rival, rival);
	wait->rival_is_tracer = (__u64)BPF_CORE_READ(rival, mm) == own_memory_map;
	if (wait->woken_at == wait->since && 2 * wait->rival_ns > runnable)
		wait->is_tracers = wait->rival_is_tracer;
}

/* Whether the system call's first argument is a descriptor. */
GLOBAL_FUNC int works_on_descriptor(__s64 number)
{
	switch (number) {
	case __NR_read:
	case __NR_readv:
	case __NR_pread64:
	case __NR_preadv:
	case __NR_preadv2:
	case __NR_write:
	case __NR_writev:
	case __NR_pwrite64:
	case __NR_pwritev:
	case __NR_pwritev2:
	case __NR_fsync:
	case __NR_fdatasync:
	case __NR_sync_file_range:
	case __NR_syncfs:
	case __NR_ftruncate:
	case __NR_fallocate:
	case __NR_getdents64:
	case __NR_ioctl:
	case __NR_flock:
	case __NR_fcntl:
	case __NR_connect:
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_sendto:
	case __NR_sendmsg:
	case __NR_sendfile:
		return true;
	default:
		return false;
	}
}

INLINE struct sample_details *begin_details(struct thread_slot *slot, __u64 time)
{
	struct sample_details *details = &slot->details;

	details->time = time;
	details->kernel_depth = details->is_pipe = details->peer.family = 0;
	details->file.size = details->file.is_whole = 0;
	details->limit.quota_ns = 0;
	return details;
}

/* `size` is what a helper returned that copies a stack. */
INLINE void set_kernel_depth(struct sample_details *details, long size)
{
	details->kernel_depth = size > 0 ? (__u64)size / sizeof(__u64) : 0;
}

/* The task is off the CPU, so its kernel stack stands still. Only long waits pay for this. */
INLINE void describe_block(struct thread_slot *slot, struct task_struct *task)
{
	const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	struct sample_details *details = &slot->details;
	__s32 fd = works_on_descriptor(cpu_system_call(regs))
			   ? (__s32)cpu_system_call_argument_1(regs)
		   : slot->watch.wait.purpose == PURPOSE_IN_REQUEST ? slot->stretch.upstream_fd
								    : -1;

	set_kernel_depth(details, bpf_get_task_stack(task, details->kernel_stack,
						     sizeof(details->kernel_stack), 0));
	describe_file(slot->block, (__u64)file_of(task, fd));
}
