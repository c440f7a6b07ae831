/* A thread's registers and the top of its stack, for user space to unwind. */
#pragma once

#include <linux/types.h>

#define THREAD_NAME_SIZE 16
/* Room for the words of struct pt_regs on any supported CPU. Both sides assert that it is enough.
 */
#define SAVED_REGISTERS 21
/* So many bytes fit in the slot. A larger stack takes a block, and beyond that it is cut. */
#define SMALL_STACK (8U << 10)
#define LARGE_STACK (120U << 10)

/* Changes at an exec and not at a fork. /proc/PID/stat has both numbers. */
#define program_identity(stack_start, code_end) ((stack_start) ^ (code_end) << 20)

enum sample_kind {
	SAMPLE_TICK, /* it was running, and the next is due at `end` */
	SAMPLE_WAIT, /* it was off the CPU until `end` */
	SAMPLE_CALL, /* a slow call is ending */
};

/* A time off the CPU. */
struct wait {
	__u64 since;	    /* 0 while it runs */
	__u64 woken_at;	    /* `since` if it was preempted, and 0 while it is blocked */
	__u32 waker;	    /* the thread whose system call ended it, or 0 */
	__u8 is_suspension; /* of a coroutine, whose thread has gone to another stack */
	__u8 purpose;
	__u8 is_tracers; /* tracer held the lock or took the CPU */
	char waker_name[THREAD_NAME_SIZE];
};

/* As many return probes as the kernel lets a thread have pending. */
#define MAX_PROBED_RETURNS 64

/* What uprobes have changed in a thread, and an unwinder must undo. */
struct uprobe_changes {
	__u64 trampoline; /* the page to which probed calls return, and in which code is stepped */
	__u64 stepped_address; /* where the instruction that is being stepped came from */
	__u64 stepping_at;     /* and where its copy is, or 0 */
	__u64 return_count;
	struct probed_return {
		__u64 location, address; /* on the stack, and what was there */
	} returns[MAX_PROBED_RETURNS];	 /* newest first */
};

struct stack_sample {
	__u64 time, end, cpu;
	__u64 program;
	__u32 slot, kind;
	__u32 size; /* of the bytes, which begin at the stack pointer; 0 if they were not copied */
	__u32 code_pages; /* changes when the process maps or unmaps code */
	struct wait wait;
	__u64 is_in_loop; /* the thread has computed for a while, and serves no request */
	__u64 registers[SAVED_REGISTERS];
	struct uprobe_changes uprobes;
	__u8 bytes[];
};
