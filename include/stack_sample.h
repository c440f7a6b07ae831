/* A thread's registers and the top of its stack, for user space to unwind. */
#pragma once

#include "request.h"
#include "runtime_layout.h"

#define THREAD_NAME_SIZE 16
/* Room for the words of struct pt_regs on any supported CPU. Both sides assert that it is enough.
 */
#define SAVED_REGISTERS 36
/* So many bytes fit in the slot. A larger stack takes a block, and beyond that it is cut. */
#define SMALL_STACK (8U << 10)
#define LARGE_STACK (120U << 10)

/* Changes at an exec and not at a fork. /proc/PID/stat has both numbers. */
#define program_identity(stack_start, code_end) ((stack_start) ^ (code_end) << 20)

enum sample_kind {
	SAMPLE_TICK,	   /* it was running, and the next is due at `end` */
	SAMPLE_WAIT,	   /* it was off the CPU until `end` */
	SAMPLE_CALL,	   /* a slow call is ending */
	SAMPLE_BRIEF_WAIT, /* under the threshold, but it stands for many in work that is slow */
	SAMPLE_RELEASE,	   /* it is ending another thread's long wait */
	SAMPLE_RELEASED,   /* it has readied a goroutine, and gone on */
};

enum stopper {
	NOT_STOPPED,
	STOPPED_BY_SIGNAL,
	STOPPED_BY_DEBUGGER,
	STOPPED_BY_FREEZER,
	STOPPED_BY_RUNTIME, /* which has stopped all its threads or goroutines */
};

struct other_thread {
	__u32 pid, tid;		     /* 0 for one that tracer's pid namespace does not show */
	char name[THREAD_NAME_SIZE]; /* empty for none */
	__u64 goroutine;	     /* the id of the one on it that is meant, or 0 */
};

/* A time off the CPU. */
struct wait {
	__u64 since;		   /* 0 while it runs */
	__u64 woken_at;		   /* `since` if it was preempted, and 0 while it is blocked */
	struct other_thread waker; /* whose system call ended it */
	struct other_thread rival; /* that had the CPU last */
	__u64 rival_ns;		   /* for which it had it, while this thread was runnable */
	__u32 throttlings;	   /* of its cgroups, when it became runnable */
	__u8 is_throttled, stopper, rival_is_tracer;
	__u8 began_unseen;  /* before the hooks */
	__u8 is_suspension; /* of a coroutine, whose thread has gone to another stack */
	__u8 purpose;
	__u8 is_tracers; /* tracer held the lock or took the CPU */
	/* User space sets these three for a goroutine that it found off its thread. */
	__u8 is_polled, park_reason;
	__u32 until_next_poll; /* in nanoseconds from the sample's end, when it was last seen so */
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
	__u32 size; /* of the bytes, which begin at or just below the stack pointer; 0 if not copied
		     */
	__u32 code_pages; /* changes when the process maps or unmaps code */
	struct wait wait;
	__u32 serves_request;
	__u32 is_in_loop;   /* the thread has computed for a while, and serves no request */
	__u64 runtime_size; /* of the struct runtime_stack that follows the bytes, or 0 */
	__u64 thread_pointer;
	struct goroutine goroutine;
	__u64 registers[SAVED_REGISTERS];
	struct uprobe_changes uprobes;
	struct sample_details details;
	struct received_data request;
	char contexts[MAX_CONTEXTS][CONTEXT_BYTES];
	__u8 bytes[];
};

/* Only whole words are copied, so that it is aligned. */
#define sample_runtime_stack(sample) ((struct runtime_stack *)((sample)->bytes + (sample)->size))
