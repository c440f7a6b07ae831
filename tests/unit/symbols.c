/* Files made to cost time or memory, in ways that a fuzzer's small inputs seldom reach. */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <dwarf.h>
#include <fcntl.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/error.h"
#include "explain/unwind_rules.h"
#include "plan/plan.h"
#include "random.h"

TestSuite(symbols, .timeout = 120);

#define GIB (UINT64_C(1) << 30)

/* A file in memory, which changes as `header` and what it leads to are written. */
struct copy {
	int fd;
	Elf64_Ehdr *header;
	char path[32];
};

static struct copy copy_of(const char *path)
{
	AUTO_CLOSE int original = open(path, O_RDONLY | O_CLOEXEC);
	struct copy copy = { .fd = memfd_create("copy", MFD_CLOEXEC) };
	ssize_t size = sendfile(copy.fd, original, NULL, GIB);

	copy.header = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, copy.fd, 0);
	cr_assert_neq(copy.header, MAP_FAILED);
	snprintf(copy.path, sizeof(copy.path), "/proc/self/fd/%d", copy.fd);
	return copy;
}

static void *bytes_at(const struct copy *copy, uint64_t offset)
{
	return (char *)copy->header + offset;
}

static Elf64_Shdr *section_of(const struct copy *copy, const char *name)
{
	Elf64_Shdr *sections = bytes_at(copy, copy->header->e_shoff);
	const char *names = bytes_at(copy, sections[copy->header->e_shstrndx].sh_offset);

	for (int i = 0; i < copy->header->e_shnum; i++)
		if (strcmp(names + sections[i].sh_name, name) == 0)
			return &sections[i];
	cr_assert_fail("no %s", name);
	return NULL;
}

static void assert_refused(const struct copy *copy, const char *reason)
{
	AUTO(image) image = NULL;

	cr_assert_eq(image_create_from_file(copy->path, &image), -EBADMSG);
	cr_assert(strstr(error_message(), reason), "%s", error_message());
}

Test(symbols, tables_in_the_hole_of_a_sparse_file_are_refused)
{
	struct copy copy = copy_of("build/tests/shapes.so");
	Elf64_Phdr *segment = bytes_at(&copy, copy.header->e_phoff);

	cr_assert_eq(ftruncate(copy.fd, 64 * GIB), 0);
	segment->p_filesz = GIB;
	assert_refused(&copy, "its segments claim more than it holds");
	section_of(&copy, ".symtab")->sh_size = GIB;
	assert_refused(&copy, "its sections claim more than it holds");
	copy.header->e_shnum = 0;
	assert_refused(&copy, "too many headers");
}

Test(symbols, symbols_that_all_overlap_are_not_all_decoded)
{
	struct copy copy = copy_of("build/tests/shapes.so");
	const Elf64_Shdr *table = section_of(&copy, ".symtab"), *code = section_of(&copy, ".text");
	Elf64_Sym *symbols = bytes_at(&copy, table->sh_offset);
	Elf64_Phdr *segment = bytes_at(&copy, copy.header->e_phoff);
	struct selection everything = { 0 };
	AUTO(image) image = NULL;
	AUTO(plan) plan = NULL;
	uint64_t claimed = 0;

	for (size_t i = 0; i < table->sh_size / sizeof(*symbols); i++) {
		symbols[i].st_value = i;
		symbols[i].st_size = code->sh_addr + code->sh_size - i;
	}
	cr_assert(image_create_from_file(copy.path, &image) == 0 &&
		  plan_create(image, &(struct plan_options){ .selection = &everything }, &plan) ==
			  0);
	vec_for_each(function, &plan->functions)
		claimed += function->range.size;
	cr_assert_gt(claimed, 8 * segment->p_filesz);
	cr_assert_leq(image->modules.items[0]->decoded_bytes, 8 * segment->p_filesz);
}

static bool has_lines(const struct copy *copy)
{
	AUTO(image) image = NULL;
	int line;

	cr_assert_eq(image_create_from_file(copy->path, &image), 0, "%s", error_message());

	struct module *module = image->modules.items[0];

	return source_lines_find(&module->lines, module->file.elf,
				 symbol_table_export(&module->symbols, "main")->address, &line);
}

Test(symbols, lines_are_read_from_packed_sections_unless_they_claim_too_much)
{
	struct copy copy = copy_of("build/fuzz/seeds/packed"),
		    old = copy_of("build/fuzz/seeds/packed-gnu");

	cr_assert(has_lines(&copy) && has_lines(&old));
	memcpy(bytes_at(&copy, section_of(&copy, ".debug_info")->sh_offset +
				       offsetof(Elf64_Chdr, ch_size)),
	       &(uint64_t){ 64 * GIB }, sizeof(uint64_t));
	cr_assert_not(has_lines(&copy));
}

Test(symbols, lines_are_read_from_sections_packed_by_zstd_unless_they_are_damaged)
{
	struct copy copy = copy_of("build/fuzz/seeds/packed-zstd");
	Elf64_Chdr packed;
	void *header = bytes_at(&copy, section_of(&copy, ".debug_info")->sh_offset);

	memcpy(&packed, header, sizeof(packed));
	cr_assert_eq(packed.ch_type, 2);
	cr_assert(has_lines(&copy));
	packed.ch_size++;
	memcpy(header, &packed, sizeof(packed));
	cr_assert_not(has_lines(&copy));
}

/* The names of the functions that `glob` chooses, each followed by a space. */
static const char *chosen_names(const char *path, const char *glob)
{
	static char names[256];
	struct selection selection = { .functions.list = { &glob, 1, 1 } };
	AUTO(image) image = NULL;
	AUTO(plan) plan = NULL;

	cr_assert_eq(image_create_from_file(path, &image), 0, "%s", error_message());
	if (plan_create(image, &(struct plan_options){ .selection = &selection }, &plan) < 0)
		return image->modules.items[0]->symbols.lacks_go_names ? "no Go table" : "none";
	names[0] = '\0';
	vec_for_each(function, &plan->functions) {
		struct function_name name;

		planned_function_name(function, &name);
		snprintf(names + strlen(names), sizeof(names) - strlen(names), "%s ", name.name);
	}
	return names;
}

Test(symbols, an_old_version_of_a_function_is_named_as_such)
{
	const char *path = "build/fuzz/seeds/versions";

	cr_assert_str_eq(chosen_names(path, "work"), "work@V1 work ");
	cr_assert_str_eq(chosen_names(path, "work@V1"), "work@V1 ");
	cr_assert_str_eq(chosen_names(path, "shop::add"), "shop::add@V1 shop::add ");
	cr_assert_str_eq(chosen_names(path, "same"), "same ");
}

Test(symbols, gos_table_is_not_used_unless_the_module_data_agrees_with_it)
{
	struct copy copy = copy_of("build/fuzz/seeds/go");
	char *header = bytes_at(&copy, section_of(&copy, ".gopclntab")->sh_offset);
	uint32_t first_function = 1;
	uint64_t functions;

	cr_assert_str_eq(chosen_names(copy.path, "main.*"), "main.first ");
	memcpy(&functions, header + 8 * sizeof(functions), sizeof(functions));
	memcpy(header + functions, &first_function, sizeof(first_function));
	cr_assert_str_eq(chosen_names(copy.path, "main.*"), "no Go table");
}

Test(symbols, the_last_string_of_a_debug_section_need_not_end)
{
	struct copy copy = copy_of("build/fuzz/seeds/c");
	const Elf64_Shdr *strings = section_of(&copy, ".debug_line_str");

	memset(bytes_at(&copy, strings->sh_offset), 'x', strings->sh_size);
	cr_assert(has_lines(&copy));
}

Test(symbols, a_name_that_doubles_forty_times_is_cut)
{
	char symbol[1024] = "_Z1f1AIiiE";
	struct function_name name;

	for (int i = 0; i < 40; i++) {
		char id[3] = { (char)('0' + i / 36),
			       "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i % 36] };

		snprintf(symbol + strlen(symbol), 32, "S_IS%s_S%s_E", id + (i < 36), id + (i < 36));
	}
	demangle(symbol, &name);
	cr_assert_str_eq(name.name, "f");
	cr_assert_eq(strlen(name.signature), SIGNATURE_SIZE - 1);
}

static bool ask_libdw(Dwarf_CFI *cfi, uint64_t address, struct cfa_rule *rule)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_cfi_addrframe(cfi, address, &frame) != 0 ||
	    dwarf_frame_cfa(frame, &operations, &count) != 0 || count != 1 ||
	    operations[0].atom != DW_OP_bregx)
		return false;
	*rule = (struct cfa_rule){ (unsigned)operations[0].number, (int64_t)operations[0].number2 };
	return true;
}

Test(symbols, frame_rules_agree_with_libdw_throughout_the_c_library)
{
	AUTO(image) image = NULL;
	size_t compared = 0;
	Dl_info libc;

	cr_assert(dladdr(getppid, &libc) && image_create_from_file(libc.dli_fname, &image) == 0);

	const struct module *module = image->modules.items[0];
	Dwarf_CFI *cfi = dwarf_getcfi_elf(module->file.elf);

	vec_for_each(unwind, &module->eh_frame.ranges) {
		for (uint64_t at = unwind->range.start; range_contains(unwind->range, at);
		     at += 13) {
			struct cfa_rule ours, theirs;
			bool known = eh_frame_cfa(&module->eh_frame, at, &ours);

			if (known != ask_libdw(cfi, at, &theirs) ||
			    (known && (ours.dwarf_register != theirs.dwarf_register ||
				       ours.offset != theirs.offset)))
				cr_assert_fail("they differ at %#lx", at);
			compared += known;
		}
	}
	dwarf_cfi_end(cfi);
	cr_assert_gt(compared, 10000);
}

#define STACK_WORDS (1U << 18)
#define STACK_START 0x70000000

/* Registers and stack words all point into the middle half, so that any rule can be followed. */
static uint64_t made_up_stack[STACK_WORDS];

static uint64_t made_up_pointer(void)
{
	static uint64_t seed;
	uint64_t word = STACK_WORDS / 4 + random_below(&seed, STACK_WORDS / 2);

	return STACK_START + word * sizeof(uint64_t);
}

static uint64_t word_at(const struct frame_state *state, uint64_t address)
{
	uint64_t word;

	if (!frame_state_read(state, address, &word))
		cr_assert_fail("%#lx is not on the stack", address);
	return word;
}

static uint64_t binary_operation(uint8_t atom, uint64_t left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_and:
		return left & right;
	case DW_OP_shl:
		return left << right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	default:
		cr_assert_fail("the test cannot evaluate operation %#x", atom);
		return 0;
	}
}

/* libdw only decodes a rule, into operations that this evaluates. */
static uint64_t evaluate(const Dwarf_Op *operations, size_t count, const struct frame_state *state,
			 uint64_t cfa)
{
	uint64_t stack[16] = { 0 }, *top = stack;

	for (const Dwarf_Op *at = operations; at < operations + count; at++) {
		if (at->atom == DW_OP_call_frame_cfa) {
			*++top = cfa;
		} else if (at->atom >= DW_OP_lit0 && at->atom <= DW_OP_lit31) {
			*++top = at->atom - DW_OP_lit0;
		} else if (at->atom >= DW_OP_breg0 && at->atom <= DW_OP_breg31) {
			*++top = state->registers[at->atom - DW_OP_breg0] + at->number;
		} else if (at->atom == DW_OP_bregx) {
			*++top = state->registers[at->number] + at->number2;
		} else if (at->atom == DW_OP_plus_uconst) {
			*top += at->number;
		} else if (at->atom == DW_OP_deref) {
			*top = word_at(state, *top);
		} else {
			if (top == stack)
				cr_assert_fail("operation %#x has no operands", at->atom);
			top--;
			*top = binary_operation(at->atom, top[0], top[1]);
		}
	}
	return *top;
}

/* False if the register is undefined in the caller. `value` is then left as it is in this frame. */
static bool libdw_restores(Dwarf_Frame *frame, unsigned number, const struct frame_state *state,
			   uint64_t cfa, uint64_t *value)
{
	Dwarf_Op room[3], *operations;
	size_t count;

	if (dwarf_frame_register(frame, (int)number, room, &operations, &count) != 0)
		cr_assert_fail("%s", dwarf_errmsg(-1));
	if (count == 0)
		*value = state->registers[number];
	else if (operations[0].atom == DW_OP_regx)
		*value = state->registers[operations[0].number];
	else if (operations[count - 1].atom == DW_OP_stack_value)
		*value = evaluate(operations, count - 1, state, cfa);
	else
		*value = word_at(state, evaluate(operations, count, state, cfa));
	return count || !operations;
}

/* Unwinds one frame from `address` both ways. Returns what differs, or NULL. */
static const char *difference_at(const struct cpu *cpu, const struct unwind_row *row,
				 Dwarf_Frame *frame, uint64_t address)
{
	struct frame_state before = { .cpu = cpu,
				      .stack_start = STACK_START,
				      .stack = cursor_over(made_up_stack, sizeof(made_up_stack)) };
	Dwarf_Op *operations;
	uint64_t cfa, expected;
	size_t count;

	for (unsigned i = 0; i < UNWOUND_REGISTERS; i++)
		before.registers[i] = made_up_pointer();
	/* The PLT's rule depends on it. */
	before.registers[cpu->dwarf_program_counter] = address;

	struct frame_state after = before;

	if (dwarf_frame_cfa(frame, &operations, &count) != 0 ||
	    !rules_find_cfa(row, &after, &cfa) || cfa != evaluate(operations, count, &before, 0))
		return "the CFA";

	bool has_caller =
		libdw_restores(frame, cpu->dwarf_program_counter, &before, cfa, &expected);

	if (has_caller != (row->registers[cpu->dwarf_program_counter].kind != RULE_UNDEFINED) ||
	    has_caller != rules_restore(row, &after, cfa))
		return "whether there is a caller";
	/* With no rule of its own, the stack pointer is the CFA. The unwinder sets that itself. */
	if (row->registers[cpu->dwarf_stack_pointer].kind == RULE_SAME)
		after.registers[cpu->dwarf_stack_pointer] = cfa;
	for (unsigned i = 0; has_caller && i < UNWOUND_REGISTERS; i++) {
		libdw_restores(frame, i, &before, cfa, &expected);
		if (after.registers[i] != expected)
			return "a register";
	}
	return NULL;
}

struct rows_compared {
	size_t all, with_expressions, of_signal_frames;
};

/* Checks the first and the last byte of the row that begins at `start`. Returns where it ends. */
static uint64_t compare_row(const struct module *module, Dwarf_CFI *cfi,
			    const struct unwind_range *unwind, uint64_t start,
			    struct rows_compared *compared)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	struct unwind_row row;
	bool is_signal_frame;
	Dwarf_Addr end;

	if (dwarf_cfi_addrframe(cfi, start, &frame) != 0 ||
	    dwarf_frame_info(frame, NULL, &end, &is_signal_frame) !=
		    (int)module->file.cpu->dwarf_program_counter ||
	    is_signal_frame != module->eh_frame.commons.items[unwind->common].is_signal_frame)
		cr_assert_fail("%s+%#lx: the entries differ", module->name, start);

	const uint64_t addresses[] = { start, end - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		const char *difference = "whether there is a row";

		if (eh_frame_row(&module->eh_frame, unwind, addresses[i], &row))
			difference = difference_at(module->file.cpu, &row, frame, addresses[i]);
		if (difference)
			cr_assert_fail("%s+%#lx: they differ in %s", module->name, addresses[i],
				       difference);
	}
	compared->all++;
	compared->with_expressions += row.cfa.kind == RULE_EXPRESSION;
	compared->of_signal_frames += is_signal_frame;
	return end;
}

static struct rows_compared compare_all_rows(const char *soname)
{
	void *library = dlopen(soname, RTLD_LAZY);
	struct rows_compared compared = { 0 };
	AUTO(image) image = NULL;
	struct link_map *loaded;

	cr_assert(library && dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0, "%s", dlerror());
	cr_assert_eq(image_create_from_file(loaded->l_name, &image), 0, "%s", error_message());

	const struct module *module = image->modules.items[0];
	Dwarf_CFI *cfi = dwarf_getcfi_elf(module->file.elf);

	vec_for_each(unwind, &module->eh_frame.ranges)
		for (uint64_t at = unwind->range.start; range_contains(unwind->range, at);)
			at = compare_row(module, cfi, unwind, at, &compared);
	dwarf_cfi_end(cfi);
	return compared;
}

Test(symbols, every_row_of_the_system_libraries_unwinds_as_libdw_reads_it)
{
	for (size_t i = 0; i < STACK_WORDS; i++)
		made_up_stack[i] = made_up_pointer();

	struct rows_compared libc = compare_all_rows(LIBC_SO);

	cr_assert(libc.all > 10000 && libc.with_expressions > 1 && libc.of_signal_frames > 0);
	cr_assert_gt(compare_all_rows("libstdc++.so.6").all, 10000);
	cr_assert_gt(compare_all_rows(LD_SO).all, 1000);
}
