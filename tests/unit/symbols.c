/* Files made to cost time or memory, in ways that a fuzzer's small inputs seldom reach. */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <dwarf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/error.h"
#include "plan/plan.h"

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
