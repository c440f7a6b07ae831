/* An instruction and the values in registers, described in the same terms for every CPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "probe_site.h"

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_SLOW, /* goes on to the next, but may take any time, as a system call does */
	FLOW_JUMP,
	FLOW_BRANCH,
	FLOW_INDIRECT_JUMP,
	FLOW_RETURN,
	FLOW_STOP,
	FLOW_INVALID,
};

enum probing {
	PROBING_EMULATED = SITE_EMULATED,
	PROBING_STEPPED = SITE_STEPPED,
	PROBING_NEVER, /* the kernel refuses it, or would run it wrongly */
};

enum register_change {
	CHANGE_NONE,
	CHANGE_ADD, /* stack pointer += amount */
	/* stack pointer = frame pointer + amount, or frame pointer = stack pointer */
	CHANGE_FROM_OTHER,
	CHANGE_UNKNOWN,
};

enum instruction_flag {
	IS_PADDING = 1 << 0,
	IS_LANDING_MARK = 1 << 1, /* marks a target of indirect jumps and does nothing else */
	IS_SYSTEM_CALL = 1 << 2,
	ACCESSES_FROM_STACK_POINTER = 1 << 3, /* memory at that register + stack_displacement */
	ACCESSES_FROM_FRAME_POINTER = 1 << 4,
	COPIES_STACK_ADDRESS = 1 << 5,
	JUMP_IS_COMPUTABLE = 1 << 6,   /* `jump` describes the destination */
	JUMP_STAYS_INSIDE = 1 << 7,    /* the compiler marked it as a switch */
	COPIES_STACK_POINTER = 1 << 8, /* or an address just beside it */
	LOADS_STACK_POINTER = 1 << 9,  /* with what `jump` describes */
	ADDS_REGISTERS = 1 << 10, /* into `written_register`, as a switch does before its jump */
	IS_RELATIVE = 1 << 11,	  /* `target` or `reference` depends on where it is */
	READS_TABLE = 1 << 12,	  /* loads `written_register` from an array of pointers */
	ENDS_UNWINDER = 1 << 13,  /* a LOADS_STACK_POINTER that only an exception's unwinder has */
	/* A trap between these two makes the second fail, so their loop would never end. */
	BEGINS_EXCLUSIVE = 1 << 14,
	ENDS_EXCLUSIVE = 1 << 15,
	/* Where a call leaves its return address in a register. */
	SAVES_RETURN_ADDRESS = 1 << 16, /* at the stack pointer + stack_displacement */
	WRITES_LINK_REGISTER = 1 << 17,
};

struct instruction {
	uint64_t address;
	uint64_t target;    /* of a direct jump or call, else 0 */
	uint64_t reference; /* an address that it reads or computes, else 0 */
	struct jump_operand jump;
	int32_t stack_amount, stack_displacement;
	uint32_t flags;
	uint8_t length, flow, probing, condition;
	uint8_t stack_change, frame_change;
	uint8_t written_register;
	uint8_t literal_size; /* of the constant among the code that it loads from `reference` */
};

/* A variable's distance from the thread pointer, or the slot in which the loader puts that. */
struct thread_local
{
	int64_t offset;
	uint64_t slot; /* or 0 */
};

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_NUMBER,
	VALUE_ADDRESS,	    /* in the file */
	VALUE_NEAR_ADDRESS, /* worked out from that address, as by rounding it */
};

struct value {
	uint64_t number;
	enum value_kind kind;
	bool is_loaded; /* the address is not `number`, but what is stored there, as in the GOT */
};

static inline struct value value_of(enum value_kind kind, uint64_t number)
{
	return (struct value){ .kind = kind, .number = number };
}

static inline struct value value_stored_at(uint64_t address)
{
	return (struct value){ .kind = VALUE_ADDRESS, .number = address, .is_loaded = true };
}

static inline struct value value_near(struct value value)
{
	if (value.kind != VALUE_UNKNOWN)
		value.kind = VALUE_NEAR_ADDRESS;
	return value;
}
