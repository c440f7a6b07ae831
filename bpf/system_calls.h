/* What the system call that a thread is in means for its stretch. */
#pragma once

#include <asm/unistd.h>
#include <linux/futex.h>

#include "sampler.h"

#define read_clock bpf_ktime_get_ns

GLOBAL_FUNC int report_work(const struct work_record *record)
{
	struct thread_slot *slot = record ? slot_at(record->slot) : NULL;
	struct served_work *work = slot ? bpf_ringbuf_reserve(&samples, sizeof(*work), 0) : NULL;

	if (!work) {
		__sync_fetch_and_add(&lost_work_records, 1);
		return 0;
	}
	work->record = *record;
	work->goroutine.address = 0;
	if (record->kind == WORK_IDLE)
		copy_request(&work->request, &slot->request_before_idling, config.keeps_requests);
	else
		copy_request(&work->request, &slot->request, has_request_in_hand(slot));
	bpf_ringbuf_submit(work, BPF_RB_NO_WAKEUP);
	return 0;
}

/* The bucket is the place of the highest bit, and the two bits below it. */
GLOBAL_FUNC int count_request(__u64 duration)
{
	__u32 first = 0, octave = 0;
	struct duration_counts *counts = bpf_map_lookup_elem(&request_durations, &first);

	for (__u32 shift = 32; shift; shift /= 2) {
		__u32 step = (0 - (duration >> shift >> 2)) >> 63 << __builtin_ctz(shift);

		duration >>= step;
		octave += step;
	}
	if (counts)
		counts->of_bucket[(4 * octave + (duration & 3)) % DURATION_BUCKETS]++;
	return 0;
}

#include "stretches.h"

/* Only classify_arguments() can tell what these are. */
#define CALL_READ (CALL_ASK + 1)
#define CALL_FUTEX (CALL_ASK + 2)
#define CALL_POLL_ARRAY (CALL_ASK + 3)
#define CALL_SELECT (CALL_ASK + 4)
/* This matters only in Go. */
#define CALL_CLOSE (CALL_ASK + 5)

/* The value on which glibc's and musl's mutexes wait. */
#define CONTENDED_MUTEX 2

INLINE __u32 classify_number(__s64 number)
{
	switch (number) {
	case __NR_read:
	case __NR_readv:
		return CALL_READ;
	case __NR_close:
		return CALL_CLOSE;
	case __NR_futex:
		return CALL_FUTEX;
	case __NR_recvfrom:
	case __NR_recvmsg:
	case __NR_recvmmsg:
		return CALL_RECEIVE;
	case __NR_write:
	case __NR_writev:
	case __NR_sendto:
	case __NR_sendmsg:
	case __NR_sendmmsg:
	case __NR_sendfile:
		return CALL_SEND;
#ifdef __NR_poll
	case __NR_poll:
#endif
	case __NR_ppoll:
		return CALL_POLL_ARRAY;
#ifdef __NR_select
	case __NR_select:
#endif
	case __NR_pselect6:
		return CALL_SELECT;
#ifdef __NR_epoll_wait
	case __NR_epoll_wait:
#endif
	case __NR_epoll_pwait:
	case __NR_epoll_pwait2:
	case __NR_accept:
	case __NR_accept4:
	case __NR_io_uring_enter:
	case __NR_io_getevents:
	case __NR_msgrcv:
	case __NR_mq_timedreceive:
		return CALL_POLL;
#ifdef __NR_pause
	case __NR_pause:
#endif
	case __NR_rt_sigtimedwait:
	case __NR_rt_sigsuspend:
	case __NR_nanosleep:
	case __NR_clock_nanosleep:
	case __NR_restart_syscall:
	case __NR_wait4:
	case __NR_waitid:
		return CALL_PAUSE;
	default:
		return CALL_OTHER;
	}
}

/* Reading a file is part of the work. Only what cannot be read at an offset brings input. */
INLINE enum call_class classify_read(struct file *file)
{
	if (!file)
		return CALL_OTHER;
	if (type_of(file) == FILE_TYPE_SOCKET)
		return CALL_RECEIVE;
	return BPF_CORE_READ(file, f_mode) & FMODE_PREAD ? CALL_OTHER : CALL_POLL;
}

INLINE enum call_class classify_arguments(__u32 class, struct task_struct *task,
					  const struct pt_regs *regs)
{
	if (class == CALL_READ)
		return classify_read(file_of(task, cpu_system_call_argument_1(regs)));
	/* With no descriptors it is a sleep, which is how arm64's C library does pause(). */
	if (class == CALL_POLL_ARRAY)
		return (__u32)cpu_system_call_argument_2(regs) ? CALL_POLL : CALL_PAUSE;
	if (class == CALL_SELECT)
		return (__u32)cpu_system_call_argument_1(regs) ? CALL_POLL : CALL_PAUSE;
	if (class != CALL_FUTEX)
		return class == CALL_CLOSE ? CALL_OTHER : class;

	__u32 command = cpu_system_call_argument_2(regs) & FUTEX_CMD_MASK;
	bool is_wait = command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
	bool is_mutex =
		command == FUTEX_WAIT && (__u32)cpu_system_call_argument_3(regs) == CONTENDED_MUTEX;

	return is_wait && !is_mutex ? CALL_PARK : CALL_OTHER;
}

/* A page fault inside a system call can block too, but not interruptibly. */
INLINE enum call_class classify_sleep(const struct thread_slot *slot, struct task_struct *task)
{
	const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);

	if (!(task->__state & TASK_INTERRUPTIBLE))
		return CALL_OTHER;

	enum call_class class =
		classify_arguments(classify_number(cpu_system_call(regs)), task, regs);

	if (class == CALL_PARK && is_held_by_runtime(task, cpu_system_call_argument_1(regs)))
		return CALL_OTHER;
	return class == CALL_RECEIVE &&
			       stretch_awaits_reply(&slot->stretch,
						    (__s32)cpu_system_call_argument_1(regs))
		       ? CALL_OTHER
		       : class;
}
