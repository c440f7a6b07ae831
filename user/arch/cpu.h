/* What the planner needs to know of a CPU. Each has one file that fills in a `struct cpu`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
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
	CHANGE_ADD,	   /* stack pointer += amount */
	CHANGE_FROM_OTHER, /* stack pointer = frame pointer + amount; frame pointer = stack pointer
			    */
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
};

struct instruction {
	uint64_t address;
	uint64_t target;    /* of a direct jump or call, else 0 */
	uint64_t reference; /* an address that it reads or computes, else 0 */
	struct jump_operand jump;
	int32_t stack_amount, stack_displacement;
	uint16_t flags;
	uint8_t length, flow, probing, condition;
	uint8_t stack_change, frame_change;
	uint8_t written_register;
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
	enum value_kind kind;
	uint64_t number;
};

#define MAX_REGISTERS 32

struct cpu {
	const char *name;
	uint16_t elf_machine;
	unsigned dwarf_stack_pointer, dwarf_frame_pointer;
	/* These three are words of struct pt_regs. */
	uint8_t dwarf_registers[17]; /* the last is the program counter */
	uint8_t argument_registers[5];
	uint8_t system_call_register;
	uint8_t direct_call_size;
	int return_address_size;			   /* what a call pushes */
	const char *features_field, *shadow_stack_feature; /* in /proc/cpuinfo */
	uint8_t breakpoint;	       /* one byte, after which the program counter stops */
	size_t ptrace_program_counter; /* its offset for PTRACE_PEEKUSER */
	/* Functions of our own, each beginning with an instruction on which to time that kind. */
	void (*calibration_code[SITE_KINDS])(void);
	/* Always yields an instruction, FLOW_INVALID at worst. */
	void (*decode)(const uint8_t *bytes, size_t available, uint64_t address, bool fixed_address,
		       struct instruction *instruction);
	/* How many bytes come before the first that could begin a LOADS_STACK_POINTER. */
	size_t (*skip_to_stack_load)(const uint8_t *bytes, size_t size);
	/* How many come before the first that could begin a call or jump to `target`, or through
	 * it. */
	size_t (*skip_to_call)(const uint8_t *bytes, size_t size, uint64_t address,
			       uint64_t *target);
	/* Applies one instruction to what is known of the registers, by their words. */
	void (*track_values)(const uint8_t *bytes, size_t available, uint64_t address,
			     struct value registers[MAX_REGISTERS]);
	/* The thread-local variable in which a function begins by storing a register. */
	bool (*find_thread_local_store)(const uint8_t *bytes, size_t size, uint64_t address,
					struct thread_local *variable);
	const char *(*mnemonic)(const uint8_t *bytes, size_t available);
};

/* The CPU that this build runs on and traces. */
extern const struct cpu *const native_cpu;
