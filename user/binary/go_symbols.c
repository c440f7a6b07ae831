#include "binary/go_symbols.h"

#include "base/error.h"
#include "binary/go_table.h"

#define RECORD_NAME 4

static const char *name_of(struct elf_file *file, const struct go_table *go, uint64_t index)
{
	uint64_t record = go_table_record(file, go, index);

	return record ? go_table_string(file,
					go->names + elf_file_number(file, record + RECORD_NAME, 4))
		      : NULL;
}

static int add_functions(struct symbol_table *table, struct elf_file *file,
			 const struct go_table *go)
{
	size_t available;

	elf_file_bytes(file, go->functions, &available);
	for (uint64_t i = 0; i < MIN(go->count, available / sizeof(uint64_t)); i++) {
		uint64_t start = go_table_start(file, go, i), end = go_table_start(file, go, i + 1);
		const char *name = name_of(file, go, i);

		if (end < start)
			break;
		if (name && *name && end > start && elf_file_is_code(file, start))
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
	table->lacks_go_names = !go_table_find(&pointers, &go);
	return table->lacks_go_names ? 0 : add_functions(table, file, &go);
}

/* A plugin has only gogo, and Go before 1.17 only setg_gcc. */
const struct symbol *go_symbols_find_setter(const struct symbol_table *table)
{
	return symbol_table_named(table, "setg_gcc") ?: symbol_table_named(table, "gogo");
}
