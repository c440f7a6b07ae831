#include <elf.h>
#include <errno.h>

#include "arch/arm64/operations.h"
#include "stack_sample.h"

/* Nothing below x16 helps to find a caller, so the unwinder's registers begin there. */
#define FIRST_UNWOUND 16

_Static_assert(A64_SYSCALLNO < SAVED_REGISTERS, "a sample holds them");
_Static_assert(A64_SYSCALLNO < MAX_REGISTERS, "the planner tracks them");

const struct cpu cpu_arm64 = {
	.name = "arm64",

	.elf_machine = EM_AARCH64,
	.relative_relocation = R_AARCH64_RELATIVE,
	.ifunc_relocation = R_AARCH64_IRELATIVE,
	.stub_alignment = 8,

	.first_dwarf_register = FIRST_UNWOUND,
	.dwarf_stack_pointer = A64_SP - FIRST_UNWOUND,
	.dwarf_frame_pointer = A64_FP - FIRST_UNWOUND,
	.dwarf_program_counter = A64_PC - FIRST_UNWOUND,
	.dwarf_return_address = A64_LR - FIRST_UNWOUND,

	.dwarf_registers = { 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, A64_FP, A64_LR,
			     A64_SP, A64_PC },
	.argument_registers = { 0, 1, 2, 3, 4 },
	.result_register = 0,
	.system_call_arguments = { A64_ORIG_X0, 1, 2, 3, 4 },
	.system_call_register = A64_SYSCALLNO,
	.go_temporary_register = 27,

	.direct_call_size = A64_SIZE,
	.return_address_size = 0,
	.return_address_offset = 8,
	.bytes_below_stack = 16,
	/* A siginfo, the start of a ucontext, and the address of the fault. */
	.signal_registers_offset = 128 + 176 + 8,

	.breakpoint = { 0xa0, 0x00, 0x20, 0xd4 },
	.breakpoint_size = A64_SIZE,
	.breakpoint_advance = 0,
	.uprobe_slot_size = A64_SIZE,
	.refusal_error = EINVAL,

	.longest_instruction = A64_SIZE,
	.decode = a64_decode,
	.mnemonic = a64_mnemonic,
	.track_values = a64_track_values,

	.skip_to_stack_load = a64_skip_to_stack_load,
	.skip_to_call = a64_skip_to_call,

	.find_stub_slot = a64_find_stub_slot,
	.read_jump_table = a64_read_jump_table,
	.jump_table_formats = 1,
	.is_signal_return = a64_is_signal_return,

#ifdef __aarch64__
	.get_program_counter = a64_get_program_counter,
	.set_program_counter = a64_set_program_counter,
	.has_shadow_stacks = a64_has_shadow_stacks,
	.calibration_code = { a64_calibrate_emulated, a64_calibrate_stepped, a64_calibrate_return },
#endif
};
