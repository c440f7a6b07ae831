/* The functions that cpu.c puts in the table. arch/cpu.h says what each does. */
#pragma once

#include <asm/ptrace.h>

#include "arch/cpu.h"

/* A register's index among the words of struct pt_regs. */
#define WORD_OF(field) (offsetof(struct pt_regs, field) / sizeof(long))

/* decode.c */
void x86_decode(const uint8_t *bytes, size_t available, uint64_t address, bool fixed_address,
		struct instruction *instruction);
const char *x86_mnemonic(const uint8_t *bytes, size_t available);

/* byte_search.c */
size_t x86_skip_to_stack_load(const uint8_t *bytes, size_t size);
size_t x86_skip_to_call(const uint8_t *bytes, size_t size, uint64_t address, uint64_t *target);

/* values.c */
void x86_track_values(const uint8_t *bytes, size_t available, uint64_t address,
		      struct value registers[MAX_REGISTERS]);

/* idioms.c */
bool x86_find_thread_local_store(const uint8_t *bytes, size_t size, uint64_t address,
				 struct thread_local *variable);

/* native.c */
void x86_calibrate_emulated(void);
void x86_calibrate_stepped(void);
void x86_calibrate_return(void);
