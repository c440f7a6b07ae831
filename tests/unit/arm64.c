/* The arm64 decoder, which runs on any host. Encodings are from llvm-mc. */
#include <criterion/criterion.h>

#include "arch/cpu.h"

#define ADDRESS 0x10000

static struct instruction decode_words(const uint32_t *words, size_t count)
{
	struct instruction instruction;

	cpu_arm64.decode((const uint8_t *)words, count * sizeof(*words), ADDRESS, false,
			 &instruction);
	return instruction;
}

static struct instruction decode(uint32_t word)
{
	return decode_words(&word, 1);
}

Test(arm64, what_the_kernel_would_refuse_or_run_wrongly_gets_no_probe)
{
	static const uint32_t words[] = {
		0xc85ffc02, /* ldaxr x2, [x0] */
		0xc803fc02, /* stlxr w3, x2, [x0] */
		0x58000040, /* ldr x0, .+8 */
		0xd503245f, /* bti c */
		0xd503233f, /* paciasp */
		0xd50323bf, /* autiasp */
		0xd65f0bff, /* retaa */
		0xd71f0801, /* braa x0, x1 */
		0xd4000001, /* svc #0 */
		0xd53bd040, /* mrs x0, tpidr_el0 */
		0x54000050, /* bc.eq .+8 */
	};

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
		cr_expect_eq(decode(words[i]).probing, PROBING_NEVER, "%08x", words[i]);
}

Test(arm64, changes_of_the_stack_pointer_are_followed)
{
	static const struct {
		uint32_t word;
		int change, amount;
	} cases[] = {
		{ 0xa9be7bfd, CHANGE_ADD, -32 },      /* stp x29, x30, [sp, #-32]! */
		{ 0xa8c27bfd, CHANGE_ADD, 32 },	      /* ldp x29, x30, [sp], #32 */
		{ 0xf81e0ffe, CHANGE_ADD, -32 },      /* str x30, [sp, #-32]! */
		{ 0xd14007ff, CHANGE_ADD, -4096 },    /* sub sp, sp, #1, lsl #12 */
		{ 0x910003bf, CHANGE_FROM_OTHER, 0 }, /* mov sp, x29 */
		{ 0xcb2063ff, CHANGE_UNKNOWN, 0 },    /* sub sp, sp, x0 */
		{ 0x043f57ff, CHANGE_UNKNOWN, 0 },    /* addvl sp, sp, #-1 */
		{ 0xf100041f, CHANGE_NONE, 0 },	      /* cmp x0, #1 */
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct instruction instruction = decode(cases[i].word);

		cr_expect_eq(instruction.stack_change, cases[i].change, "%08x", cases[i].word);
		cr_expect_eq(instruction.stack_amount, cases[i].amount, "%08x", cases[i].word);
	}
}

Test(arm64, the_saved_link_register_and_a_stubs_slot_are_found)
{
	/* adrp x16, .+4096; ldr x17, [x16, #24] */
	static const uint32_t stub[] = { 0xb0000010, 0xf9400e11 };
	struct instruction save = decode(0xa9be7bfd);

	cr_assert(save.flags & SAVES_RETURN_ADDRESS);
	cr_assert_eq(save.stack_displacement, -24);
	cr_assert_eq(cpu_arm64.find_stub_slot((const uint8_t *)stub, sizeof(stub), ADDRESS),
		     ADDRESS + 4096 + 24);
	cr_assert_eq(decode_words(stub, 2).reference, ADDRESS + 4096 + 24);
}

/* The masks are those of arm_probe_decode_insn() in Linux, less the loads of literals. */
Test(arm64, only_what_the_kernel_simulates_is_called_emulated)
{
	uint32_t word = 1;
	size_t emulated = 0;

	for (int i = 0; i < 1000000; i++) {
		word = word * 1664525 + 1013904223;

		bool is_simulated =
			(word & 0x7c000000) == 0x14000000 || (word & 0x7c000000) == 0x34000000 ||
			(word & 0xff000010) == 0x54000000 || (word & 0x1f000000) == 0x10000000 ||
			(word & 0xff9ffc1f) == 0xd61f0000;

		if (decode(word).probing == PROBING_EMULATED) {
			cr_assert(is_simulated, "%08x", word);
			emulated++;
		}
	}
	cr_assert_gt(emulated, 50000);
}
