/* A thread's state, in memory that BPF writes and user space maps. */
#pragma once

#include <linux/types.h>

#include "arena.h"
#include "programs_settings.h"
#include "stack_sample.h"
#include "stretch.h"

#define MAX_DEPTH 2048
#define HIT_LOG_SIZE 512

/* This many fit in the slot itself. The rest go in blocks, which it takes when it needs them. */
#define FIRST_FRAMES 32
#define FIRST_EVENT_BYTES 4096

/* A drained ring keeps room for the end of every open call, and needs as much again to work. */
#define MIN_DRAINED_RING (4 * MAX_DEPTH)

enum event_kind {
	EVENT_ENTRY,
	EVENT_EXIT,
	/* The exit was not seen; the time is when the call was last known to be running. */
	EVENT_END_UNKNOWN,
	/* The call ended without returning. */
	EVENT_UNWOUND,
	/* The entry of a call whose real entry was lost or overwritten. */
	EVENT_BEGAN_EARLIER,
	/* Events are dropped from here until the next one, which may be there only to say so. */
	EVENT_GAP,
	EVENT_GAP_END,
	/*
	 * The first hit this high on the stack. It ends any call at or below that address that
	 * began before the probes.
	 */
	EVENT_HIGH_EXIT,
	EVENT_HIGH_UNWIND,
	EVENT_HIGH_OTHER,
};

struct ring_event {
	__u64 time;
	__u32 function;
	__u32 kind;
	__u64 cpu; /* absent from the ring without a CPU clock */
};

/* Totals for a stack, in nanoseconds. */
struct time_spent {
	__u64 blocked, runnable, on_probes;
};

/* Follows each event in the ring where slow calls are explained. */
struct event_detail {
	__s64 address; /* of the frame */
	struct time_spent spent;
};

/* A power of two, so that none lies across the end of a chunk. */
#define event_stride(settings) ((settings)->explains ? 64U : (settings)->has_cpu_clock ? 32U : 16U)
#define first_events(settings) (FIRST_EVENT_BYTES / event_stride(settings))

enum frame_flag {
	FRAME_RECORDED = 1 << 0, /* its entry is in the ring, so its end must follow */
	FRAME_HIDDEN = 1 << 1,
	FRAME_TAIL_CALLED = 1 << 2, /* it jumped away and ends when its callee does */
	FRAME_SPAN = 1 << 3,	    /* no call: it has the address of the frame that it is in */
	FRAME_ALLOCATING = 1 << 4,  /* an allocator, or a call inside one */
};

/* Makes an address negative, so it sorts as deeper than any on the thread's own stack. */
#define ON_SIGNAL_STACK (1ULL << 63)

struct frame {
	/* The stack pointer at the function's first instruction: what pairs entry and exit. */
	__s64 address;
	__u64 return_address;
	__u64 start, start_cpu;
	struct time_spent spent; /* at the start */
	__u32 function;
	__u32 flags;
};

struct shadow_stack {
	__u32 depth;
	__u32 decided;	 /* frames below this are in the ring or never will be */
	__u64 alive_at;	 /* when all open frames were last known to be running */
	__u64 alive_cpu; /* the CPU time spent on this stack by then */
	struct time_spent alive_spent;
	__s64 highest;	     /* the highest frame address that a hit has had */
	__s64 unwinder_slot; /* during an unwind: where the handler has replaced a return address */
	__u64 address_bias;  /* see frame_location() */
	/* Where the top frame has just jumped to. Cleared by the next change to the stack. */
	__u64 tail_destination;
	__u32 tail_callee;
	__u32 late_decisions; /* counts changes to frames below the top */
};

/* The upper half of a frame's flags is its entry site's `return_slot`. */
#define RETURN_SLOT_SHIFT 16
#define frame_return_slot(frame) ((frame)->flags >> RETURN_SLOT_SHIFT)

/* The real address of a frame's return address. */
#define frame_location(stack, frame)                                                               \
	(((frame)->address & ~ON_SIGNAL_STACK) + (stack)->address_bias - frame_return_slot(frame))

/* Pointer authentication puts a signature above the address, which has at least 39 bits. */
#define same_return_address(one, other) ((((one) ^ (other)) << (64 - 39)) == 0)

enum stack_kind {
	STACK_THREAD,
	STACK_COROUTINE,
	STACK_GOROUTINE,
};

/* For the governor. It only grows, also when the slot passes to another thread. */
struct hit_log {
	__u64 count;
	__u64 cost_ns;
	__u64 watching_ns; /* what the sampler and the scheduler's hooks have cost */
	__u64 measured_ns; /* in traps and stalls, as observed rather than estimated */
	__u64 cost_at_wakeup;
	__u32 sites[HIT_LOG_SIZE];
};

struct slot_counters {
	__u64 too_deep;	    /* calls beyond MAX_DEPTH */
	__u64 no_memory;    /* calls beyond FIRST_FRAMES, with no block for them */
	__u64 ring_full;    /* calls that found no room */
	__u64 unknown_ends; /* calls whose exit was not seen */
	__u64 allocations, allocated_bytes;
};

enum slot_state {
	SLOT_FREE,
	SLOT_RUNNING,
	SLOT_THREAD_ENDED,
	SLOT_PROCESS_ENDED,
};

/* The last call that set off a trigger. Its entry may have been overwritten. */
struct trigger_note {
	__u64 start, start_cpu;
	__u64 exit_position; /* in the ring */
};

/* Which of a process's stacks are wanted in a recording of slow calls. */
enum sampling_scope {
	SAMPLING_SLOW_CALLS,
	SAMPLING_ALL,	     /* it has no probes, so samples are all there is */
	SAMPLING_GOROUTINES, /* it is Go, whose threads matter only for the goroutines that they run
			      */
};

/* What the sampler and the scheduler's hooks keep. */
struct thread_watch {
	__u32 sequence; /* changes at each switch, and is odd while the sample is being written */
	__u32 sample_block;
	__u8 sample_is_large; /* so it is in that block */
	__u8 sample_is_of_wait;
	__u8 is_capturing;
	__u8 was_there_at_start;
	__u8 owes_first_sample;
	__u8 was_woken_on_cpu;
	__u8 waits_in_goroutine;
	__u64 unprobed_since; /* when it began to be sampled as SAMPLING_ALL has it, or 0 */
	__u64 next_tick;
	__u64 copying_paid_at; /* when the budget will have covered the stacks copied at switches */
	__u64 blocked_ns, runnable_ns;
	__u64 idle_start, idle_end; /* of its longest recent wait for input */
	__u64 released_at;	    /* when it last had a SAMPLE_RELEASE */
	struct wait wait;
	__u64 counts[MAX_COUNTERS];
};

struct thread_slot {
	__u32 state;
	__u32 pid, tid;
	__u8 stack_kind;
	__u8 is_parked; /* a stack that was switched away from */
	__u8 is_in_gap; /* calls are being dropped */
	__u8 is_held;	/* a ring that overwrites must not pass `tail` until it has been saved */
	char name[THREAD_NAME_SIZE];
	__u32 block, ring_block, frames_block;
	__u32 sequence; /* odd while BPF is changing the stack or the ring */
	__u64 ended_at;
	__u64 last_cookie;
	__u64 claimed_at;
	__u64 cpu, spent_on_probes; /* on this stack */
	__u64 head;		    /* events written */
	__u64 tail;		    /* events drained, which user space writes */
	struct slot_counters counters;
	struct trigger_note trigger;
	struct thread_watch watch;
	struct stretch_state stretch;
	struct sample_details details;
	struct received_data request, request_before_idling;
	struct go_request go_request;
	__u64 goroutine; /* its address, if this is the slot of one */
	struct shadow_stack stack;
	struct frame first_frames[FIRST_FRAMES];
	struct hit_log hits;
	/* The first events follow, and then a small sample. */
};

/* The verifier must see a whole page wherever part of one is copied to. */
#define PAGE_OF_SLACK 4096
#define SMALL_SAMPLE (sizeof(struct stack_sample) + SMALL_STACK)
#define LARGE_SAMPLE (sizeof(struct stack_sample) + LARGE_STACK)
#define STACK_BLOCK_SIZE (MAX_DEPTH * sizeof(struct frame))
#define slot_size(settings)                                                                        \
	(sizeof(struct thread_slot) + FIRST_EVENT_BYTES +                                          \
	 ((settings)->tick_ns ? SMALL_SAMPLE + PAGE_OF_SLACK : 0))
#define small_sample_offset(slot)                                                                  \
	(block_offset((slot)->block) + sizeof(struct thread_slot) + FIRST_EVENT_BYTES)

#define SHARED static inline __attribute__((always_inline))

SHARED __u64 frame_offset(const struct thread_slot *slot, __u32 index)
{
	return index * sizeof(struct frame) +
	       (index < FIRST_FRAMES ? block_offset(slot->block) +
					       __builtin_offsetof(struct thread_slot, first_frames)
				     : block_offset(slot->frames_block));
}

SHARED __u64 event_offset(const struct thread_slot *slot,
			  const volatile struct programs_settings *settings, __u64 position)
{
	if (position < first_events(settings))
		return block_offset(slot->block) + sizeof(*slot) +
		       position * event_stride(settings);
	return block_offset(slot->ring_block) +
	       (position & settings->ring_mask) * event_stride(settings);
}

SHARED struct time_spent time_spent(const struct thread_slot *slot)
{
	return (struct time_spent){ slot->watch.blocked_ns, slot->watch.runnable_ns,
				    slot->spent_on_probes };
}

_Static_assert(sizeof(struct ring_event) == 24, "shared with BPF");
_Static_assert(sizeof(struct frame) == 64, "shared with BPF");
_Static_assert(sizeof(struct runtime_stack) <= PAGE_OF_SLACK, "it follows a sample");
_Static_assert(LARGE_SAMPLE + PAGE_OF_SLACK <= STACK_BLOCK_SIZE, "one kind of block serves both");

/* Without probes, a shorter wait for input is not sampled: a busy server has one for each request.
 */
#define LONG_IDLE_NS 500000000

#define MAX_PROCESSES 8192

struct fork_event {
	__u64 time;
	__u32 pid, parent;
};

/* Where the sampler found a child that may have inherited breakpoints. */
struct child_place {
	__u64 address;
	__u64 pid;
};

struct trigger_state {
	__u32 is_armed; /* cleared by the call that the next three describe */
	__u32 function, tid;
	__u64 duration;
	__u64 passed_over; /* calls that were slow enough while it was not armed */
};

/* The sampler's timer on one CPU. Each has a cache line of its own. */
struct cpu_timer {
	__u32 is_wanted; /* BPF sets it when a traced thread arrives, and wakes user space */
	__u32 was_used;	 /* by a traced thread, since user space last looked */
	__u32 is_in_use; /* now */
} __attribute__((aligned(64)));
