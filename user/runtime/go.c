#include "runtime/go.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "binary/go_symbols.h"
#include "binary/pointers.h"

#define FIPS_SECTION ".go.fipsinfo"
/* The offset in that section, after a magic string, the hash and a pointer to itself. */
#define FIPS_CODE_BOUNDS 56

/* The linker places the pointer among any C thread-locals, so only the code that sets it knows. */
bool go_find_goroutine_pointer(struct module *module, struct thread_local *pointer)
{
	const struct symbol *setter = go_symbols_find_setter(&module->symbols);
	size_t available;
	const uint8_t *bytes =
		setter ? elf_file_bytes(&module->file, setter->address, &available) : NULL;

	if (!module->file.cpu->find_thread_local_store) {
		*pointer = (struct thread_local){ 0 };
		return bytes;
	}
	return bytes && module->file.cpu->find_thread_local_store(
				bytes, MIN(available, setter->size), setter->address, pointer);
}

bool go_mark_site(const struct thread_local *pointer, uint64_t address, struct probe_site *probe)
{
	int64_t offset = pointer->slot ? (int64_t)(pointer->slot - address) : pointer->offset;

	probe->flags |= SITE_IN_GO;
	probe->goroutine_offset = (int32_t)offset;
	probe->goroutine_is_indirect = pointer->slot != 0;
	return offset == probe->goroutine_offset;
}

/* Only C has unwind entries, and it runs on the thread's own stack. */
bool go_runs_on_goroutine(const struct module *module, uint64_t address)
{
	return !eh_frame_find(&module->eh_frame, address);
}

const struct symbol *go_find_goroutine_exit(const struct module *module)
{
	return symbol_table_named(&module->symbols, "runtime.goexit1");
}

bool go_switches_to_scheduler(const struct module *module, uint64_t address)
{
	const struct symbol *callee = symbol_table_find(&module->symbols, address);

	return callee && strcmp(callee->name, "runtime.mcall") == 0;
}

struct address_range go_code_range(const struct module *module)
{
	uint64_t start = 0, end = 0;

	if (!module->file.is_go)
		return (struct address_range){ 0 };
	vec_for_each(symbol, &module->symbols.symbols) {
		if (strchr(symbol->name, '/') || text_starts_with(symbol->name, "main.")) {
			start = start ?: symbol->address;
			end = symbol->address + symbol->size;
		}
	}
	return (struct address_range){ start, end - start };
}

bool go_has_fips_module(const struct elf_file *file)
{
	return elf_find_section(file->elf, FIPS_SECTION, &(GElf_Shdr){ 0 });
}

bool go_was_built_with(const struct elf_file *file, const char *setting)
{
	Elf_Data *build =
		elf_rawdata(elf_find_section(file->elf, ".go.buildinfo", &(GElf_Shdr){ 0 }), NULL);

	return build && build->d_buf &&
	       memmem(build->d_buf, build->d_size, setting, strlen(setting));
}

int go_find_fips_code(struct elf_file *file, uint64_t *start, uint64_t *end)
{
	CLEANUP(pointers_deinit) struct pointers pointers = { 0 };
	GElf_Shdr info;

	*start = *end = 0;
	if (!elf_find_section(file->elf, FIPS_SECTION, &info))
		return 0;
	TRY(pointers_init(&pointers, file));
	*start = pointers_read(&pointers, info.sh_addr + FIPS_CODE_BOUNDS);
	*end = pointers_read(&pointers, info.sh_addr + FIPS_CODE_BOUNDS + sizeof(uint64_t));
	return 0;
}

bool go_is_in_standard_library(const char *name)
{
	static const char *const packages[] = {
		"archive",  "bufio",	"bytes",  "compress", "container", "context", "crypto",
		"database", "encoding", "errors", "fmt",      "hash",	   "html",    "image",
		"index",    "io",	"iter",	  "log",      "maps",	   "math",    "mime",
		"net",	    "os",	"path",	  "reflect",  "regexp",	   "slices",  "sort",
		"strconv",  "strings",	"sync",	  "syscall",  "text",	   "time",    "unicode",
		"vendor",   "cmp",	"unique",
	};
	size_t length = strcspn(name, "./");

	for (size_t i = 0; i < ARRAY_SIZE(packages); i++)
		if (strlen(packages[i]) == length && strncmp(name, packages[i], length) == 0)
			return true;
	return false;
}
