/*
 * All that user space knows of a CPU, as one table that the CPU's folder fills in. Code that reads
 * a file uses the table in its struct elf_file. Code about running threads uses `native_cpu`.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#include "arch/instruction.h"
#include "base/cursor.h"

/* These size arrays, so each is the most that any supported CPU needs. */
#define MAX_REGISTERS 36     /* words of struct pt_regs */
#define UNWOUND_REGISTERS 17 /* DWARF numbers, the return address included */
#define MAX_BREAKPOINT_SIZE 4

#define KNOWN_ARGUMENTS 5

struct cpu {
	const char *name;

	/* ELF files. */
	uint16_t elf_machine;
	uint32_t relative_relocation, ifunc_relocation;
	uint8_t stub_alignment; /* every PLT stub starts at a multiple of this */

	/* Registers by their DWARF numbers, less that of the first which is unwound. */
	unsigned first_dwarf_register;
	unsigned dwarf_stack_pointer, dwarf_frame_pointer, dwarf_program_counter;
	unsigned dwarf_return_address; /* the link register, or else the program counter */

	/* Registers by their words in struct pt_regs, which is how samples and sites name them. */
	uint8_t dwarf_registers[UNWOUND_REGISTERS];
	uint8_t argument_registers[KNOWN_ARGUMENTS], result_register;
	uint8_t system_call_arguments[KNOWN_ARGUMENTS];
	uint8_t system_call_register; /* its number, while the thread is in one */

	/*
	 * Go restarts a sequence that uses this register if it preempts the goroutine within it, so
	 * a probe there could fire twice. NO_REGISTER if it has none.
	 */
	uint8_t go_temporary_register;

	/* Calls. */
	uint8_t direct_call_size;
	int return_address_size;   /* what a call pushes */
	int return_address_offset; /* from the frame pointer, which points at the caller's */
	uint8_t bytes_below_stack; /* that a sample copies, as Go keeps a frame pointer there */

	/* Breakpoints. */
	uint8_t breakpoint[MAX_BREAKPOINT_SIZE];
	uint8_t breakpoint_size;    /* which is also their alignment */
	uint8_t breakpoint_advance; /* how far beyond one the program counter is when it traps */
	uint16_t uprobe_slot_size;  /* the kernel's room for an instruction that it steps */
	int refusal_error;	    /* with which it turns an instruction down */

	/* Decoding. `decode` always yields an instruction, FLOW_INVALID at worst. */
	uint8_t longest_instruction;
	void (*decode)(const uint8_t *bytes, size_t available, uint64_t address, bool fixed_address,
		       struct instruction *instruction);
	const char *(*mnemonic)(const uint8_t *bytes, size_t available);
	/* Applies one instruction to what is known of the registers, by their words. */
	void (*track_values)(const uint8_t *bytes, size_t available, uint64_t address,
			     struct value registers[MAX_REGISTERS]);

	/* The offset of the first byte that could begin a LOADS_STACK_POINTER, or `size`. */
	size_t (*skip_to_stack_load)(const uint8_t *bytes, size_t size, uint64_t address);
	/* The same for a call or jump. `target` is its destination, or the slot that has that. */
	size_t (*skip_to_call)(const uint8_t *bytes, size_t size, uint64_t address,
			       uint64_t *target);

	/*
	 * The thread-local variable in which a function begins by storing a register. NULL where Go
	 * needs none to know its goroutine.
	 */
	bool (*find_thread_local_store)(const uint8_t *bytes, size_t size, uint64_t address,
					struct thread_local *variable);
	/* The import slot that the PLT stub at `address` jumps through, or 0. */
	uint64_t (*find_stub_slot)(const uint8_t *bytes, size_t available, uint64_t address);
	/* Reads the next target from the table at `table`. Formats are numbered from 0. */
	uint64_t (*read_jump_table)(struct cursor *entries, uint64_t table, int format);
	int jump_table_formats;
	/*
	 * The code that a signal handler returns to, and how far above the stack pointer the
	 * interrupted registers then are. NULL where the unwind table says so.
	 */
	bool (*is_signal_return)(const uint8_t *bytes, size_t available);
	uint16_t signal_registers_offset;

	/* The rest works only in `native_cpu`. First, for a thread that ptrace has stopped. */
	uint64_t (*get_program_counter)(pid_t thread);
	void (*set_program_counter)(pid_t thread, uint64_t address);
	/* Whether the machine lets a process turn on a hardware shadow stack. */
	bool (*has_shadow_stacks)(void);
	/* Functions of our own, each beginning with an instruction on which to time that kind. */
	void (*calibration_code[SITE_KINDS])(void);
};

extern const struct cpu cpu_x86_64, cpu_arm64;
/* The CPU that this build runs on and traces. */
extern const struct cpu *const native_cpu;

/* By an ELF header's e_machine. NULL if there is no table for it. */
const struct cpu *cpu_for_machine(uint16_t machine);

static inline bool cpu_has_link_register(const struct cpu *cpu)
{
	return cpu->return_address_size == 0;
}

bool cpu_is_breakpoint(const struct cpu *cpu, const uint8_t *bytes, size_t available);
/* Whether a breakpoint over `address` would put this byte there. */
bool cpu_is_breakpoint_byte(const struct cpu *cpu, uint64_t address, uint8_t byte);
