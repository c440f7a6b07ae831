#include <elf.h>

#include "arch/x86_64/operations.h"

static const struct cpu cpu_x86_64 = {
	.name = "x86-64",
	.elf_machine = EM_X86_64,
	.dwarf_stack_pointer = 7,
	.dwarf_frame_pointer = 6,
	.argument_registers = { WORD_OF(rdi), WORD_OF(rsi), WORD_OF(rdx), WORD_OF(rcx),
				WORD_OF(r8) },
	.dwarf_registers = { WORD_OF(rax), WORD_OF(rdx), WORD_OF(rcx), WORD_OF(rbx), WORD_OF(rsi),
			     WORD_OF(rdi), WORD_OF(rbp), WORD_OF(rsp), WORD_OF(r8), WORD_OF(r9),
			     WORD_OF(r10), WORD_OF(r11), WORD_OF(r12), WORD_OF(r13), WORD_OF(r14),
			     WORD_OF(r15), WORD_OF(rip) },
	.system_call_register = WORD_OF(orig_rax),
	.direct_call_size = 5,
	.return_address_size = 8,
	.features_field = "flags",
	.shadow_stack_feature = "user_shstk",
	.breakpoint = 0xcc,
	.ptrace_program_counter = offsetof(struct pt_regs, rip),
	.calibration_code = { x86_calibrate_emulated, x86_calibrate_stepped, x86_calibrate_return },
	.decode = x86_decode,
	.skip_to_stack_load = x86_skip_to_stack_load,
	.skip_to_call = x86_skip_to_call,
	.track_values = x86_track_values,
	.find_thread_local_store = x86_find_thread_local_store,
	.mnemonic = x86_mnemonic,
};

const struct cpu *const native_cpu = &cpu_x86_64;
