#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "arch/cpu.h"
#include "base/error.h"
#include "plan/decoding_cache.h"
#include "plan/plan.h"
#include "random.h"

#define SHAPES "build/tests/shapes.so"

static void stay_offline(void)
{
	unsetenv("DEBUGINFOD_URLS");
}

TestSuite(planner, .init = stay_offline);

static void describe_site(FILE *out, const struct planned_function *function,
			  const struct planned_site *site)
{
	static const char *const actions[] = { "", "exit", "tail" };
	const struct probe_site *probe = &site->probe;
	size_t available;
	const uint8_t *bytes = elf_file_bytes(&function->module->file, site->address, &available);

	fprintf(out, "[%s %s%+d%s%s",
		probe->kind == SITE_RETURN_PROBE
			? "uretprobe"
			: function->module->file.cpu->mnemonic(bytes, available),
		probe->flags & SITE_FROM_FRAME_POINTER ? "fp" : "sp", probe->frame_offset,
		probe->flags & SITE_ENTRY ? " entry" : "",
		probe->flags & SITE_REPEATS ? " repeats" : "");
	if (probe->if_taken)
		fprintf(out, " %s", actions[probe->if_taken]);
	if (probe->if_not_taken)
		fprintf(out, " else-%s", actions[probe->if_not_taken]);
	fputc(']', out);
}

static void expect_plan(enum exits exits, const char *name, const char *expected)
{
	struct selection selection = { .functions.list = { &name, 1, 1 } };
	AUTO(image) image = NULL;
	AUTO(plan) plan = NULL;
	AUTO_FREE char *text = NULL;
	size_t size;

	cr_assert_eq(image_create_from_file(SHAPES, &image), 0, "%s", error_message());
	cr_assert_eq(plan_create(image, &(struct plan_options){ &selection, exits, false }, &plan),
		     0, "%s", error_message());

	const struct planned_function *function = plan->functions.items;
	FILE *out = open_memstream(&text, &size);

	fputs(function->skip ? skip_reason(function->skip) : "", out);
	for (uint32_t i = 0; i < function->site_count; i++)
		describe_site(out, function, &plan->sites.items[function->first_site + i]);
	fclose(out);
	cr_expect_str_eq(text, expected, "%s: %s", name, text);
}

Test(planner, an_entry_slides_to_an_emulated_instruction_that_runs_once)
{
	expect_plan(EXITS_AUTO, "slides", "[call sp+24 entry][ret sp+0 exit]");
	expect_plan(EXITS_AUTO, "stops_at_target", "[xor sp+0 entry][ret sp+0 exit]");
	expect_plan(EXITS_AUTO, "stops_at_syscall", "[mov sp+0 entry][push sp+0 exit]");
	expect_plan(EXITS_AUTO, "loop_head", "[jnz sp+0 entry repeats else-exit]");
	expect_plan(EXITS_AUTO, "avoids_avx", "[mov sp+0 entry][ret sp+0 exit]");
}

Test(planner, an_exit_is_a_branch_unless_that_is_in_a_loop_or_can_be_bypassed)
{
	expect_plan(EXITS_AUTO, "guarded", "[push sp+0 entry][jnz sp+24 else-exit]");
	expect_plan(EXITS_AUTO, "framed", "[push sp+0 entry][jz fp+8 exit]");
	expect_plan(EXITS_AUTO, "tiny", "[lea sp+0 entry exit]");
	expect_plan(EXITS_AUTO, "loops", "[push sp+0 entry][ret sp+0 exit]");
	expect_plan(EXITS_AUTO, "switches", "[jnbe sp+0 entry exit][ret sp+0 exit][jnz sp+0 exit]");
	expect_plan(EXITS_AUTO, "has_cold_part",
		    "[push sp+0 entry][js sp+8 else-exit][ret sp+0 exit]");
	expect_plan(EXITS_AUTO, "tail_calls", "[jz sp+0 entry tail][jmp sp+0 tail][jmp sp+0 exit]");
}

Test(planner, data_is_never_probed_and_doubt_skips_the_function)
{
	expect_plan(EXITS_AUTO, "hides_data", "[jmp sp+0 entry][ret sp+0 exit]");
	expect_plan(EXITS_AUTO, "misaligns", skip_reason(SKIP_DATA_IN_CODE));
	expect_plan(EXITS_AUTO, "reads_itself", skip_reason(SKIP_DATA_IN_CODE));
	expect_plan(EXITS_AUTO, "thunk", skip_reason(SKIP_CALLS_INTO_ITSELF));
	expect_plan(EXITS_AUTO, "returns_elsewhere", skip_reason(SKIP_UNWIND_MISMATCH));
	expect_plan(EXITS_AUTO, "not_called", skip_reason(SKIP_NOT_CALLED));
	expect_plan(EXITS_AUTO, "unprobeable", skip_reason(SKIP_NO_PROBE_SITE));
}

Test(planner, code_without_unwind_rules_must_leave_the_stack_as_it_found_it)
{
	expect_plan(EXITS_AUTO, "pops_more", skip_reason(SKIP_NOT_CALLED));
	expect_plan(EXITS_AUTO, "leaves_anothers_frame", skip_reason(SKIP_NOT_CALLED));
	expect_plan(EXITS_AUTO, "pushes_an_argument", skip_reason(SKIP_UNBALANCED_STACK));
	expect_plan(EXITS_AUTO, "falls_from_abort", "[jz sp+0 entry][ret sp+0 exit]");
}

Test(planner, a_return_probe_needs_the_return_address_on_top_and_left_alone)
{
	expect_plan(EXITS_URETPROBE, "loops", "[push sp+0 entry][uretprobe sp-8 exit]");
	expect_plan(EXITS_URETPROBE, "slides", "[endbr64 sp+0 entry][uretprobe sp-8 exit]");
	expect_plan(EXITS_URETPROBE, "loop_head", "[jnz sp+0 entry repeats else-exit]");
	expect_plan(EXITS_URETPROBE, "reads_return_address", "[push sp+0 entry][ret sp+0 exit]");
	expect_plan(EXITS_URETPROBE, "recurses", "[push sp+0 entry][ret sp+0 exit]");
}

Test(planner, a_corrupted_file_gives_a_plan_or_an_error)
{
	static uint8_t original[65536], bytes[sizeof(original)];
	AUTO_CLOSE int shapes = open(SHAPES, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int fd = memfd_create("corrupted", MFD_CLOEXEC);
	size_t size = (size_t)read(shapes, original, sizeof(original));
	uint64_t seed = 4;
	int planned = 0, refused = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	for (int round = 0; round < 1500; round++) {
		struct selection everything = { 0 };
		AUTO(image) image = NULL;
		AUTO(plan) plan = NULL;

		memcpy(bytes, original, size);
		for (int i = 0; i <= round % 60; i++)
			bytes[random_below(&seed, size)] = (uint8_t)random_next(&seed);
		cr_assert_eq(pwrite(fd, bytes, size, 0), (ssize_t)size);
		if (image_create_from_file(path, &image) < 0 ||
		    plan_create(image, &(struct plan_options){ &everything, round % 3, round % 2 },
				&plan) < 0) {
			refused++;
			continue;
		}
		planned++;
		vec_for_each(site, &plan->sites)
			if (!elf_file_is_code(&image->modules.items[0]->file, site->address))
				cr_assert_fail("round %d placed a probe outside the code", round);
	}
	cr_assert(planned > 100 && refused > 10, "%d planned, %d refused", planned, refused);
}

static bool same_instruction(const struct instruction *a, const struct instruction *b)
{
	return a->address == b->address && a->target == b->target && a->reference == b->reference &&
	       memcmp(&a->jump, &b->jump, sizeof(a->jump)) == 0 &&
	       a->stack_amount == b->stack_amount &&
	       a->stack_displacement == b->stack_displacement && a->flags == b->flags &&
	       a->length == b->length && a->flow == b->flow && a->probing == b->probing &&
	       a->condition == b->condition && a->stack_change == b->stack_change &&
	       a->frame_change == b->frame_change && a->written_register == b->written_register;
}

/* Starting at any byte of real code gives repeats, near misses and rubbish. */
Test(planner, the_decoding_cache_changes_no_result)
{
	AUTO(decoding_cache) cache = NULL;
	AUTO(image) image = NULL;
	uint64_t seed = 1;
	size_t size;

	cr_assert_eq(decoding_cache_create(native_cpu, &cache), 0);
	cr_assert_eq(image_create_from_file("/proc/self/exe", &image), 0, "%s", error_message());

	struct elf_file *file = &image->modules.items[0]->file;
	const uint8_t *code = elf_file_bytes(file, file->entry, &size);

	for (int i = 0; i < 200000; i++) {
		size_t at = random_below(&seed, MIN(size, 50000) - 16),
		       available = 1 + random_below(&seed, 16);
		uint64_t address = random_next(&seed);
		bool fixed_address = random_below(&seed, 8) == 0;
		struct instruction cached, decoded;

		decoding_cache_decode(cache, code + at, available, address, fixed_address, &cached);
		native_cpu->decode(code + at, available, address, fixed_address, &decoded);
		if (!same_instruction(&cached, &decoded))
			cr_assert_fail("they differ at %zu, in round %d", at, i);
	}
}

Test(planner, a_stack_load_is_found_at_any_offset)
{
	static const uint8_t loads[][3] = { { 0x48, 0x89, 0xfc }, { 0x48, 0x8b, 0x27 } };

	for (size_t at = 0; at <= 61; at++) {
		uint8_t code[64] = { 0 };

		memcpy(code + at, loads[at % 2], 3);
		cr_assert_eq(cpu_x86_64.skip_to_stack_load(code, sizeof(code), 0), at);
		cr_assert_eq(cpu_x86_64.skip_to_stack_load(code, at + 2, 0), at + 2);
	}
}
