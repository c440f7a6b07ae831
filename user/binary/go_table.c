/*
 * The function table has no section of its own under some linkers, and its addresses count from a
 * start that it need not state. So it is found as the runtime finds it, from the module data.
 */
#include "binary/go_table.h"

#include <string.h>

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
#define WORD sizeof(uint64_t)
#define MAX_NAME 4096
#define HEADER_INSTRUCTION_UNIT 6 /* a byte */

/* Words of the runtime's pcHeader. */
enum {
	HEADER_FUNCTION_COUNT = 1,
	HEADER_NAMES = 4,
	HEADER_UNITS,
	HEADER_FILES,
	HEADER_PC_VALUES,
	HEADER_FUNCTIONS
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

uint64_t go_table_start(struct elf_file *file, const struct go_table *go, uint64_t index)
{
	return go->text + elf_file_number(file, go->functions + index * WORD, 4);
}

static uint64_t find_part(struct elf_file *file, uint64_t header, size_t word)
{
	return header + elf_file_number(file, header + word * WORD, WORD);
}

/* The module data and the table's header must agree, as the runtime too demands at its start. */
static bool read_module_data(const struct pointers *pointers, uint64_t address, struct go_table *go)
{
	struct elf_file *file = pointers->file;
	uint64_t header = pointers_read(pointers, address + MODULE_HEADER * WORD);
	uint64_t magic = elf_file_number(file, header, 4), *module = go->module;

	if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
		return false;
	*go = (struct go_table){
		.text = pointers_read(pointers, address + MODULE_TEXT * WORD),
		.names = find_part(file, header, HEADER_NAMES),
		.units = find_part(file, header, HEADER_UNITS),
		.files = find_part(file, header, HEADER_FILES),
		.pc_values = find_part(file, header, HEADER_PC_VALUES),
		.functions = find_part(file, header, HEADER_FUNCTIONS),
		.count = elf_file_number(file, header + HEADER_FUNCTION_COUNT * WORD, WORD),
		.instruction_unit =
			(unsigned)elf_file_number(file, header + HEADER_INSTRUCTION_UNIT, 1),
		.is_before_1_20 = magic == MAGIC_1_18,
	};
	for (size_t i = 0; i < GO_MODULE_WORDS; i++)
		module[i] = pointers_read(pointers, address + i * WORD);
	return go->names == module[MODULE_NAMES] && go->functions == module[MODULE_FUNCTIONS] &&
	       go->count + 1 == module[MODULE_FUNCTIONS_LENGTH] &&
	       go_table_start(file, go, 0) == module[MODULE_LOWEST_CODE] &&
	       go_table_start(file, go, go->count) == module[MODULE_HIGHEST_CODE] &&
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

bool go_table_find(const struct pointers *pointers, struct go_table *go)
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

/* A record begins with its function's start again. */
uint64_t go_table_record(struct elf_file *file, const struct go_table *go, uint64_t index)
{
	uint64_t record =
		go->functions + elf_file_number(file, go->functions + index * WORD + 4, 4);

	return go->text + elf_file_number(file, record, 4) == go_table_start(file, go, index)
		       ? record
		       : 0;
}

const char *go_table_string(struct elf_file *file, uint64_t address)
{
	size_t available;
	const uint8_t *text = elf_file_bytes(file, address, &available);

	return text && memchr(text, '\0', MIN(available, MAX_NAME)) ? (const char *)text : NULL;
}
