#include <elf.h>
#include <errno.h>

#include "arch/x86_64/operations.h"
#include "stack_sample.h"

_Static_assert(WORD_OF(ss) < SAVED_REGISTERS, "a sample holds them");
_Static_assert(WORD_OF(ss) < MAX_REGISTERS, "the planner tracks them");

const struct cpu cpu_x86_64 = {
	.name = "x86-64",

	.elf_machine = EM_X86_64,
	.relative_relocation = R_X86_64_RELATIVE,
	.ifunc_relocation = R_X86_64_IRELATIVE,
	.stub_alignment = 8,

	.dwarf_stack_pointer = 7,
	.dwarf_frame_pointer = 6,
	.dwarf_program_counter = 16,
	.dwarf_return_address = 16,

	.dwarf_registers = { WORD_OF(rax), WORD_OF(rdx), WORD_OF(rcx), WORD_OF(rbx), WORD_OF(rsi),
			     WORD_OF(rdi), WORD_OF(rbp), WORD_OF(rsp), WORD_OF(r8), WORD_OF(r9),
			     WORD_OF(r10), WORD_OF(r11), WORD_OF(r12), WORD_OF(r13), WORD_OF(r14),
			     WORD_OF(r15), WORD_OF(rip) },
	.argument_registers = { WORD_OF(rdi), WORD_OF(rsi), WORD_OF(rdx), WORD_OF(rcx),
				WORD_OF(r8) },
	.result_register = WORD_OF(rax),
	.system_call_arguments = { WORD_OF(rdi), WORD_OF(rsi), WORD_OF(rdx), WORD_OF(r10),
				   WORD_OF(r8) },
	.system_call_register = WORD_OF(orig_rax),
	.go_temporary_register = NO_REGISTER,

	.direct_call_size = 5,
	.return_address_size = 8,
	.return_address_offset = 8,

	.breakpoint = { 0xcc },
	.breakpoint_size = 1,
	.breakpoint_advance = 1,
	.uprobe_slot_size = 128,
	.refusal_error = ENOEXEC,

	.longest_instruction = 15,
	.decode = x86_decode,
	.mnemonic = x86_mnemonic,
	.track_values = x86_track_values,

	.skip_to_stack_load = x86_skip_to_stack_load,
	.skip_to_call = x86_skip_to_call,

	.find_thread_local_store = x86_find_thread_local_store,
	.find_stub_slot = x86_find_stub_slot,
	.read_jump_table = x86_read_jump_table,
	.jump_table_formats = X86_JUMP_TABLE_FORMATS,

#ifdef __x86_64__
	.get_program_counter = x86_get_program_counter,
	.set_program_counter = x86_set_program_counter,
	.has_shadow_stacks = x86_has_shadow_stacks,
	.calibration_code = { x86_calibrate_emulated, x86_calibrate_stepped, x86_calibrate_return },
#endif
};
