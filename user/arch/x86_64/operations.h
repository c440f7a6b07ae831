/* The functions that cpu.c puts in the table. arch/cpu.h says what each does. */
#pragma once

#include "arch/cpu.h"

/* struct pt_regs, which the headers of a machine with another CPU do not have. */
struct x86_registers {
	uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
	uint64_t orig_rax, rip, cs, eflags, rsp, ss;
};

#define WORD_OF(field) (offsetof(struct x86_registers, field) / sizeof(uint64_t))

enum x86_jump_table_format {
	X86_TABLE_OF_OFFSETS,	/* 32 bits each, from the table's start */
	X86_TABLE_OF_ADDRESSES, /* 64 bits each */
	X86_JUMP_TABLE_FORMATS
};

/* decode.c */
void x86_decode(const uint8_t *bytes, size_t available, uint64_t address, bool fixed_address,
		struct instruction *instruction);
const char *x86_mnemonic(const uint8_t *bytes, size_t available);

/* byte_search.c */
size_t x86_skip_to_stack_load(const uint8_t *bytes, size_t size, uint64_t address);
size_t x86_skip_to_call(const uint8_t *bytes, size_t size, uint64_t address, uint64_t *target);

/* values.c */
void x86_track_values(const uint8_t *bytes, size_t available, uint64_t address,
		      struct value registers[MAX_REGISTERS]);

/* idioms.c */
bool x86_find_thread_local_store(const uint8_t *bytes, size_t size, uint64_t address,
				 struct thread_local *variable);
uint64_t x86_find_stub_slot(const uint8_t *bytes, size_t available, uint64_t address);
uint64_t x86_read_jump_table(struct cursor *entries, uint64_t table, int format);

/* native.c */
uint64_t x86_get_program_counter(pid_t thread);
void x86_set_program_counter(pid_t thread, uint64_t address);
bool x86_has_shadow_stacks(void);
void x86_calibrate_emulated(void);
void x86_calibrate_stepped(void);
void x86_calibrate_return(void);
