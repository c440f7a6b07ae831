/* The functions that cpu.c puts in the table. arch/cpu.h says what each does. */
#pragma once

#include <string.h>

#include "arch/cpu.h"

#define A64_SIZE 4

/* Words of struct pt_regs. x0 to x30 are the first. In an encoding, 31 is sp or a zero. */
enum {
	A64_FP = 29,
	A64_LR,
	A64_SP,
	A64_PC,
	A64_PSTATE,
	A64_ORIG_X0,
	A64_SYSCALLNO
};

static inline uint32_t a64_word(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return le32toh(word);
}

static inline uint32_t a64_bits(uint32_t word, int lowest, int count)
{
	return word >> lowest & ((1U << count) - 1);
}

static inline int64_t a64_signed_bits(uint32_t word, int lowest, int count)
{
	int64_t sign = INT64_C(1) << (count - 1);

	return ((int64_t)a64_bits(word, lowest, count) ^ sign) - sign;
}

/* The usual places of the register written, the first one read and the second. */
#define A64_RD(word) ((uint8_t)a64_bits(word, 0, 5))
#define A64_RN(word) ((uint8_t)a64_bits(word, 5, 5))
#define A64_RM(word) ((uint8_t)a64_bits(word, 16, 5))

/* Encodings, from the Arm Architecture Reference Manual. All of these are the 64-bit forms. */
#define A64_IS_ADR(word) (((word)&0x9f000000) == 0x10000000)
#define A64_IS_ADRP(word) (((word)&0x9f000000) == 0x90000000)
#define A64_IS_ADD_CONSTANT(word) (((word)&0xff800000) == 0x91000000)
#define A64_IS_SUB_CONSTANT(word) (((word)&0xff800000) == 0xd1000000)
#define A64_IS_LOAD_WORD(word) (((word)&0xffc00000) == 0xf9400000) /* ldr xD, [xN, #offset] */
#define A64_IS_BR(word) (((word)&0xfffffc1f) == 0xd61f0000)
#define A64_IS_DIRECT_JUMP_OR_CALL(word) (((word)&0x7c000000) == 0x14000000)
#define A64_IS_HINT(word) (((word)&0xfffff01f) == 0xd503201f)
#define A64_NOP 0xd503201fU

/* Of adr and adrp. */
static inline uint64_t a64_relative_address(uint32_t word, uint64_t address)
{
	uint64_t distance = (uint64_t)a64_signed_bits(word, 5, 19) * 4 + a64_bits(word, 29, 2);

	return A64_IS_ADRP(word) ? (address & ~UINT64_C(0xfff)) + (distance << 12)
				 : address + distance;
}

/* Of an add or sub with a constant. */
static inline int64_t a64_added_constant(uint32_t word)
{
	int64_t amount = (int64_t)a64_bits(word, 10, 12) << 12 * a64_bits(word, 22, 1);

	return a64_bits(word, 30, 1) ? -amount : amount;
}

/* Of an A64_IS_LOAD_WORD. */
static inline uint64_t a64_load_offset(uint32_t word)
{
	return a64_bits(word, 10, 12) * sizeof(uint64_t);
}

/* decode.c */
void a64_decode(const uint8_t *bytes, size_t available, uint64_t address, bool fixed_address,
		struct instruction *instruction);
const char *a64_mnemonic(const uint8_t *bytes, size_t available);

/* branches.c and memory_access.c each describe one group of encodings for decode.c. */
void a64_describe_branch(uint32_t word, struct instruction *out);
void a64_describe_access(uint32_t word, struct instruction *out);
/* For them: the instruction gives the register a value that is not followed. */
void a64_note_write(uint8_t which, struct instruction *out);

/* values.c */
void a64_track_values(const uint8_t *bytes, size_t available, uint64_t address,
		      struct value registers[MAX_REGISTERS]);

/* idioms.c */
size_t a64_skip_to_stack_load(const uint8_t *bytes, size_t size, uint64_t address);
size_t a64_skip_to_call(const uint8_t *bytes, size_t size, uint64_t address, uint64_t *target);
uint64_t a64_find_stub_slot(const uint8_t *bytes, size_t available, uint64_t address);
uint64_t a64_read_jump_table(struct cursor *entries, uint64_t table, int format);
bool a64_is_signal_return(const uint8_t *bytes, size_t available);

/* native.c */
uint64_t a64_get_program_counter(pid_t thread);
void a64_set_program_counter(pid_t thread, uint64_t address);
bool a64_has_shadow_stacks(void);
void a64_calibrate_emulated(void);
void a64_calibrate_stepped(void);
void a64_calibrate_return(void);
