#include "symbols/go_names.h"

#include <string.h>

#include "base/cursor.h"
#include "base/error.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

/* The header's 8-byte words. */
enum {
	WORD_MAGIC,
	WORD_FUNCTIONS,
	WORD_FILES,
	WORD_TEXT,
	WORD_NAMES,
	WORD_FUNCTION_TABLE = 8,
	WORDS
};

static struct cursor cursor_from(const Elf_Data *data, uint64_t offset)
{
	size_t skipped = MIN(offset, data->d_size);

	return cursor_over((const char *)data->d_buf + skipped, data->d_size - skipped);
}

/* A function's record holds its entry again, and then where its name is. */
static const char *name_of(const Elf_Data *data, const uint64_t *header, uint64_t record_offset)
{
	struct cursor record = cursor_from(data, header[WORD_FUNCTION_TABLE] + record_offset);
	struct cursor name =
		cursor_from(data, header[WORD_NAMES] + (cursor_unsigned(&record, 8) >> 32));

	return !record.overrun && memchr(name.at, '\0', MIN(cursor_left(&name), 4096))
		       ? (const char *)name.at
		       : "";
}

int go_names_add(struct symbol_table *table, const struct elf_file *file)
{
	GElf_Shdr section, text;
	Elf_Data *data = elf_rawdata(
		elf_find_section(file->elf, ".gopclntab", &section)
			?: elf_find_section(file->elf, ".data.rel.ro.gopclntab", &section),
		NULL);
	uint64_t header[WORDS];

	if (!data || !data->d_buf || !elf_find_section(file->elf, ".text", &text))
		return 0;

	struct cursor cursor = cursor_from(data, 0);

	for (int i = 0; i < WORDS; i++)
		header[i] = cursor_unsigned(&cursor, 8);
	if ((uint32_t)header[WORD_MAGIC] != MAGIC_1_18 &&
	    (uint32_t)header[WORD_MAGIC] != MAGIC_1_20)
		return 0;
	cursor = cursor_from(data, header[WORD_FUNCTION_TABLE]);

	uint64_t base = header[WORD_TEXT] ?: text.sh_addr, start = cursor_unsigned(&cursor, 4);

	for (uint64_t i = 0; i < header[WORD_FUNCTIONS]; i++) {
		const char *name = name_of(data, header, cursor_unsigned(&cursor, 4));
		uint64_t end = cursor_unsigned(&cursor, 4);

		if (cursor.overrun || end < start)
			break;
		if (*name && elf_file_is_code(file, base + start))
			TRY(vec_push(&table->symbols, (struct symbol){ .address = base + start,
								       .size = end - start,
								       .name = name,
								       .is_local = true }));
		start = end;
	}
	return 0;
}
