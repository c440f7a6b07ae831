/* A thread's state, in memory that BPF writes and user space maps. */
#pragma once

#include <linux/types.h>

#define MAX_DEPTH 2048
#define HIT_LOG_SIZE 1024
#define MAX_CHUNKS 4096
#define MAX_CHUNK_SLOTS 32
#define THREAD_NAME_SIZE 16

/* A filtered ring keeps room for the exit of every open call, and needs as much again to work. */
#define MIN_FILTERED_RING (4 * MAX_DEPTH)

enum event_kind {
	EVENT_ENTRY,
	EVENT_EXIT,
	/* The exit was not seen; the time is when the call was last known to be running. */
	EVENT_END_UNKNOWN,
	/* The call ended without returning. */
	EVENT_UNWOUND,
};

struct ring_event {
	__u64 time;
	__u32 function;
	__u32 kind;
};

enum frame_flag {
	FRAME_RECORDED = 1 << 0, /* its entry is in the ring, so its end must follow */
	FRAME_HIDDEN = 1 << 1,
	FRAME_TAIL_CALLED = 1 << 2, /* it jumped away and ends when its callee does */
};

/* Makes an address negative, so it sorts as deeper than any on the thread's own stack. */
#define ON_SIGNAL_STACK (1ULL << 63)

struct frame {
	__s64 address; /* where its return address is stored: what pairs entry and exit */
	__u64 return_address;
	__u64 start;
	__u32 function;
	__u32 flags;
};

struct shadow_stack {
	__u32 depth;
	__u32 decided;	     /* frames below this are in the ring or never will be */
	__u64 alive_at;	     /* when all open frames were last known to be running */
	__s64 unwinder_slot; /* during an unwind: where the handler has replaced a return address */
	__u64 address_bias;  /* see frame_location() */
	/* Where the top frame has just jumped to. Cleared by the next change to the stack. */
	__u64 tail_destination;
	__u32 tail_callee;
	__u32 unused;
	struct frame frames[MAX_DEPTH];
};

/* The real address of a frame's return address. */
#define frame_location(stack, frame) (((frame)->address & ~ON_SIGNAL_STACK) + (stack)->address_bias)

enum stack_kind {
	STACK_THREAD,
	STACK_COROUTINE,
	STACK_GOROUTINE,
};

/* For the governor. It only grows, also when the slot passes to another thread. */
struct hit_log {
	__u64 count;
	__u64 cost_ns;
	__u64 cost_at_bell;
	__u32 sites[HIT_LOG_SIZE];
};

struct slot_counters {
	__u64 too_deep;	    /* calls beyond MAX_DEPTH */
	__u64 ring_full;    /* slow calls that found no room */
	__u64 unknown_ends; /* calls whose exit was not seen */
};

enum slot_state {
	SLOT_FREE,
	SLOT_RUNNING,
	SLOT_THREAD_ENDED,
	SLOT_PROCESS_ENDED,
};

struct thread_slot {
	__u32 state;
	__u32 pid, tid;
	__u16 stack_kind;
	__u16 is_parked; /* a stack that was switched away from */
	char name[THREAD_NAME_SIZE];
	__u64 ended_at;
	__u64 last_cookie;
	__u64 head; /* events written */
	__u64 tail; /* events drained, which user space writes */
	struct slot_counters counters;
	struct shadow_stack stack;
	struct hit_log hits;
	struct ring_event events[];
};

_Static_assert(sizeof(struct ring_event) == 16, "shared with BPF");
_Static_assert(sizeof(struct frame) == 32, "shared with BPF");
_Static_assert(sizeof(struct thread_slot) % 8 == 0, "array maps round values up to 8 bytes");

struct fork_news {
	__u64 time;
	__u64 pid;
};
