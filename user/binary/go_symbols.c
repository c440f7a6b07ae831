/*
 * The function table has no section of its own under some linkers, and its addresses count from a
 * start that it need not state. So it is found as the runtime finds it, from the module data.
 */
#include "binary/go_symbols.h"

#include <string.h>

#include "base/error.h"
#include "binary/pointers.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
#define WORD sizeof(uint64_t)
#define MAX_NAME 4096

/* Words of the runtime's pcHeader. */
enum {
	HEADER_FUNCTION_COUNT = 1,
	HEADER_NAMES = 4,
	HEADER_FUNCTIONS = 8
};

/* Words of its moduledata. A slice is a pointer, a length and a capacity. */
enum {
	MODULE_HEADER,
	MODULE_NAMES,
	MODULE_FUNCTIONS = 16,
	MODULE_FUNCTIONS_LENGTH,
	MODULE_FUNCTIONS_CAPACITY,
	MODULE_LOWEST_CODE = 20,
	MODULE_HIGHEST_CODE,
	MODULE_TEXT,
	MODULE_WORDS
};

/* `functions` has two 4-byte offsets for each, of its code and of its record, and then the end. */
struct go_table {
	uint64_t text, names, functions, count;
};

static uint64_t function_start(struct elf_file *file, const struct go_table *go, uint64_t index)
{
	return go->text + elf_file_number(file, go->functions + index * WORD, 4);
}

/* The module data and the table's header must agree, as the runtime too demands at its start. */
static bool read_module_data(const struct pointers *pointers, uint64_t address, struct go_table *go)
{
	struct elf_file *file = pointers->file;
	uint64_t header = pointers_read(pointers, address + MODULE_HEADER * WORD);
	uint64_t magic = elf_file_number(file, header, 4), module[MODULE_WORDS];

	if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
		return false;
	for (size_t i = 0; i < MODULE_WORDS; i++)
		module[i] = pointers_read(pointers, address + i * WORD);
	*go = (struct go_table){
		.text = module[MODULE_TEXT],
		.names = header + elf_file_number(file, header + HEADER_NAMES * WORD, WORD),
		.functions = header + elf_file_number(file, header + HEADER_FUNCTIONS * WORD, WORD),
		.count = elf_file_number(file, header + HEADER_FUNCTION_COUNT * WORD, WORD),
	};
	return go->names == module[MODULE_NAMES] && go->functions == module[MODULE_FUNCTIONS] &&
	       go->count + 1 == module[MODULE_FUNCTIONS_LENGTH] &&
	       function_start(file, go, 0) == module[MODULE_LOWEST_CODE] &&
	       function_start(file, go, go->count) == module[MODULE_HIGHEST_CODE] &&
	       elf_file_is_code(file, module[MODULE_LOWEST_CODE]);
}

/* A quick test that needs no relocations. */
static bool may_be_module_data(const uint8_t *bytes)
{
	uint64_t length, capacity;

	memcpy(&length, bytes + MODULE_FUNCTIONS_LENGTH * WORD, WORD);
	memcpy(&capacity, bytes + MODULE_FUNCTIONS_CAPACITY * WORD, WORD);
	return length > 1 && length == capacity;
}

static bool find_table(const struct pointers *pointers, struct go_table *go)
{
	vec_for_each(segment, &pointers->file->segments) {
		size_t size = 0;
		const uint8_t *bytes =
			segment->is_writable
				? elf_file_bytes(pointers->file, segment->address, &size)
				: NULL;

		for (size_t at = -segment->address % WORD;
		     bytes && at + MODULE_WORDS * WORD <= size; at += WORD)
			if (may_be_module_data(bytes + at) &&
			    read_module_data(pointers, segment->address + at, go))
				return true;
	}
	return false;
}

/* A function's record holds its start again, and then where its name is. */
static const char *name_of(struct elf_file *file, const struct go_table *go, uint64_t index)
{
	uint64_t record =
		go->functions + elf_file_number(file, go->functions + index * WORD + 4, 4);
	size_t available;
	const uint8_t *name =
		elf_file_bytes(file, go->names + elf_file_number(file, record + 4, 4), &available);

	if (go->text + elf_file_number(file, record, 4) != function_start(file, go, index))
		return "";
	return name && memchr(name, '\0', MIN(available, MAX_NAME)) ? (const char *)name : "";
}

static int add_functions(struct symbol_table *table, struct elf_file *file,
			 const struct go_table *go)
{
	size_t available;

	elf_file_bytes(file, go->functions, &available);
	for (uint64_t i = 0; i < MIN(go->count, available / WORD); i++) {
		uint64_t start = function_start(file, go, i), end = function_start(file, go, i + 1);
		const char *name = name_of(file, go, i);

		if (end < start)
			break;
		if (*name && end > start && elf_file_is_code(file, start))
			TRY(vec_push(&table->symbols, (struct symbol){ .address = start,
								       .size = end - start,
								       .name = name,
								       .is_local = true }));
	}
	return 0;
}

int go_symbols_add(struct symbol_table *table, struct elf_file *file)
{
	CLEANUP(pointers_deinit) struct pointers pointers = { 0 };
	struct go_table go;

	TRY(pointers_init(&pointers, file));
	table->lacks_go_names = !find_table(&pointers, &go);
	return table->lacks_go_names ? 0 : add_functions(table, file, &go);
}

/* A plugin has only gogo, and Go before 1.17 only setg_gcc. */
const struct symbol *go_symbols_find_setter(const struct symbol_table *table)
{
	return symbol_table_named(table, "setg_gcc") ?: symbol_table_named(table, "gogo");
}
