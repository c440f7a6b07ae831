/* Where a language's runtime keeps its state in one program. User space finds it, and BPF reads. */
#pragma once

#include <linux/types.h>

enum runtime_kind {
	RUNTIME_NATIVE, /* its frames are on the thread's stack */
	RUNTIME_PYTHON,
	RUNTIME_GO,
};

/* How CPython ties its frames to the native call of the interpreter that runs them. */
enum python_entry {
	PYTHON_ENTRY_UNMARKED, /* 3.9: each frame has a call */
	PYTHON_ENTRY_EACH,     /* 3.10: and each call has a record on the native stack */
	PYTHON_ENTRY_FLAGGED,  /* 3.11: a call's first frame has a flag */
	PYTHON_ENTRY_SHIM,     /* later: a frame with no code lies on the native stack */
};

/* All but the addresses are offsets into the structure that the name begins with. */
struct python_layout {
	__u64 first_interpreter; /* the address of that pointer */
	__u64 gil;		 /* its address, or 0 if each interpreter points to its own */
	__u32 interpreter_next, interpreter_threads, interpreter_gil, interpreter_collecting;
	__u32 thread_id, thread_frame, thread_call; /* with no frame, the call has it */
	__u32 call_frame, call_previous;
	__u32 frame_size, frame_previous, frame_code, frame_instruction, frame_entry;
	__u32 code_file;
	__u32 entry;
};

/* Offsets into the runtime's g, m and p. */
struct go_layout {
	__s64 running; /* from the thread pointer to the pointer to its g */
	__u32 g_thread, g_id, g_status, g_wait_reason, g_switches, g_saved_pc, g_saved_frame;
	__u32 m_goroutine, m_processor, m_old_processor;
	__u32 p_status, p_next;
};

struct runtime_layout {
	__u64 kind;
	/* A wait on a futex in this range is for the runtime's own lock, and not for new work. */
	__u64 lock_start, lock_size;
	/* Nor is the pausing thread idle while the 4 bytes at this address are not 0. */
	__u64 pause_flag;
	char pausing_thread[16];
	union {
		struct python_layout python;
		struct go_layout go;
	};
};

#define MAX_RUNTIME_FRAMES 160
#define PYTHON_FRAME_WORDS 16

struct runtime_frame {
	__u64 code;   /* a code object, or for Go a return address */
	__u64 anchor; /* its place on a native stack; 0 for that of its caller */
	__u32 instruction;
	__u32 tag; /* tells the code object from a later one at the same address */
};

/* Frames that the thread's own stack does not show. Only those that exist are sent. */
struct runtime_stack {
	__u32 count;
	__u8 is_whole, is_collecting;
	__u64 lock_holder; /* the thread pointer of another thread that has the GIL, or 0 */
	struct runtime_frame frames[MAX_RUNTIME_FRAMES]; /* innermost first */
	/* A walk's variables, as BPF has no room for them on its stack. */
	__u64 next, outer, words[PYTHON_FRAME_WORDS];
};

#define runtime_stack_size(count)                                                                  \
	(__builtin_offsetof(struct runtime_stack, frames) + (count) * sizeof(struct runtime_frame))

/* A goroutine's stack moves as it grows, so its frames are placed as if it ended here. */
#define GOROUTINE_STACK_END (1LL << 40)

/* The goroutine that a thread is running, or for which it is in the runtime or in C. */
struct goroutine {
	__u64 address; /* 0 for none */
	__u64 id;
	__u64 stack_end;
	__u64 processor, next; /* its P, and the goroutine that it has readied there */
	__u64 running_since;   /* as far as ticks show */
	__u64 slot;	       /* its own, if it has hit a probe */
	__u64 switches;	       /* how often it has stopped running, modulo 256 */
};

/* A descriptor or a goroutine. */
struct in_process {
	__u64 pid, which;
};
