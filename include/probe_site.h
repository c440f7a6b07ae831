/* What the planner tells the BPF programs about each probe and each function. */
#pragma once

#include <linux/types.h>

#define NO_FUNCTION 0xffffffffU

/* A cookie holds the site's index below and the serial number of its attachment above. */
#define COOKIE_SERIAL_SHIFT 32

enum site_flag {
	SITE_ENTRY = 1 << 0,
	/* The entry is a loop's head: a hit on an open frame is not a new call. */
	SITE_REPEATS = 1 << 1,
	/* Followed only to see a tail call end; its own calls are not recorded. */
	SITE_HIDDEN = 1 << 2,
	/* The frame address is relative to the frame pointer, not the stack pointer. */
	SITE_FROM_FRAME_POINTER = 1 << 3,
	/* A tail call whose destination is computed from `jump` at each hit. */
	SITE_COMPUTED_JUMP = 1 << 4,
	/* In a Go program, so the call may be on a goroutine. */
	SITE_IN_GO = 1 << 5,
	/* The entry of an allocator, before any argument has been overwritten. */
	SITE_ALLOCATES = 1 << 6,
	/* A marker at which a span begins, if this is an entry, or else ends. */
	SITE_SPAN = 1 << 7,
};

/* What it means when execution leaves a site along an edge. */
enum site_action {
	ACTION_NONE,
	ACTION_EXIT,
	ACTION_TAIL_CALL,
	/*
	 * These three load the stack pointer from `jump`. It has grown by `frame_offset` when
	 * execution leaves the function.
	 */
	ACTION_UNWIND,	    /* the frames that it leaves are over */
	ACTION_SWITCH,	    /* the stack that it leaves can be resumed */
	ACTION_SET_CONTEXT, /* a switch, unless it leads back into a call that is open */
	/* The goroutine is ending, and the runtime will use its record for another. */
	ACTION_END_GOROUTINE,
};

/* How the kernel gets past the breakpoint, which decides what a hit costs. */
enum site_kind {
	SITE_EMULATED,
	SITE_STEPPED,
	SITE_RETURN_PROBE,
	SITE_KINDS,
};

#define CONDITION_ALWAYS 0xff
/* Of a branch that does not test the flags. A site on it cannot tell which way it goes. */
#define CONDITION_UNKNOWN 0xfe
#define NO_REGISTER 0xff

/* base + index * scale + displacement. Registers are word indexes into struct pt_regs. */
struct jump_operand {
	__s32 displacement;
	__u8 base, index, scale;
	__u8 in_memory; /* the sum is where the destination is stored */
};

/* Where an allocator's arguments say how much is wanted: size * count. */
struct allocation_size {
	__u8 size_register, count_register; /* the second may be NO_REGISTER */
	__u8 frees_at_zero;		    /* as realloc does, if its first argument is not null */
};

struct probe_site {
	__u32 function;
	__u32 callee;	       /* of a tail call, or NO_FUNCTION */
	__s32 frame_offset;    /* register + this = the frame's address: see struct frame */
	__s32 function_offset; /* from the function's first instruction to the site */
	struct jump_operand jump;
	__u8 flags;
	__u8 kind;
	__u8 condition; /* the CPU's condition code, or CONDITION_ALWAYS */
	__u8 if_taken, if_not_taken;
	struct allocation_size allocation;
	/*
	 * With SITE_IN_GO on x86-64, the running goroutine is at this offset from the thread
	 * pointer. A shared library gets that number from the loader, in each process, and the
	 * offset then leads from the site to it.
	 */
	__s32 goroutine_offset;
	__u16 goroutine_is_indirect;
	/* At an entry: how far below the frame's address the link register is saved, or 0. */
	__u16 return_slot;
};

#define NOT_LIVE 0xffffffffffffffffULL

/* Counting no more than these keeps threads from fighting over a cache line. */
#define COUNTED_FAST_CALLS 1024

struct function_state {
	/*
	 * All of the function's probes have been in place since this time, or NOT_LIVE. A call that
	 * began earlier may have returned unseen, so it is never measured.
	 */
	__u64 live_since;
	__u64 trigger_ns; /* a longer call sets off the trigger; 0 for never */
	__u64 spans;	  /* how many have begun, if this is one */
	__u64 fast_ns;	  /* in all, of its first calls that were under the threshold */
	__u32 fast_calls;
	__u32 size;
	__u16 was_slow, was_hit;
	__u16 keeps_arguments;
	__u16 string_arguments; /* a bit for each value of struct call_arguments */
};

_Static_assert(sizeof(struct probe_site) == 40, "shared with BPF");
_Static_assert(sizeof(struct function_state) == 48, "shared with BPF");
