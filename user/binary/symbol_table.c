#include "binary/symbol_table.h"

#include <string.h>

#include "base/error.h"
#include "binary/go_symbols.h"
#include "binary/versions.h"

#define VERSION_IS_HIDDEN 0x8000

static uint16_t old_version_of(Elf_Data *versions, int index)
{
	GElf_Versym version;

	return versions && gelf_getversym(versions, index, &version) && version & VERSION_IS_HIDDEN
		       ? version & ~VERSION_IS_HIDDEN
		       : 0;
}

static int read_symbols(struct symbol_table *table, const struct elf_file *file, Elf *holder,
			Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *versions =
		header->sh_type == SHT_DYNSYM
			? elf_getdata(elf_find_section(holder, ".gnu.version", &(GElf_Shdr){ 0 }),
				      NULL)
			: NULL;
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym entry;

	for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
		int type = GELF_ST_TYPE(entry.st_info);
		bool is_local = GELF_ST_BIND(entry.st_info) == STB_LOCAL;

		if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
		    entry.st_shndx == SHN_UNDEF || !elf_file_is_code(file, entry.st_value))
			continue;

		const char *name = elf_strptr(holder, header->sh_link, entry.st_name);
		struct symbol symbol = { .address = entry.st_value,
					 .size = entry.st_size,
					 .name = name,
					 .is_exported = header->sh_type == SHT_DYNSYM && !is_local,
					 .is_local = is_local,
					 .is_resolver = type == STT_GNU_IFUNC,
					 .old_version = old_version_of(versions, i) };

		/* $x and $d only tell arm64's code from its data. */
		if (!name || !*name || (type == STT_NOTYPE && *name == '$'))
			continue;
		if (type == STT_NOTYPE)
			TRY(vec_push(&table->labels, symbol));
		else
			TRY(vec_push(&table->symbols, symbol));
	}
	return 0;
}

static int note_relocation(struct symbol_table *table, const struct elf_file *file,
			   const GElf_Rela *relocation)
{
	uint64_t type = GELF_R_TYPE(relocation->r_info);

	if (type && elf_file_is_code(file, relocation->r_offset))
		TRY(vec_push(&table->relocated_code, relocation->r_offset));
	if (type != file->cpu->ifunc_relocation)
		return 0;
	return vec_push(&table->ifunc_slots, (struct ifunc_slot){ (uint64_t)relocation->r_addend,
								  relocation->r_offset });
}

static int read_imports(struct symbol_table *table, const struct elf_file *file, Elf_Scn *section,
			const GElf_Shdr *header)
{
	Elf_Scn *symbol_section = elf_getscn(file->elf, header->sh_link);
	GElf_Shdr symbol_header;

	if (!gelf_getshdr(symbol_section, &symbol_header) || symbol_header.sh_type != SHT_DYNSYM)
		return 0;

	Elf_Data *data = elf_getdata(section, NULL), *symbols = elf_getdata(symbol_section, NULL);
	GElf_Rela relocation;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
		int index = (int)GELF_R_SYM(relocation.r_info);
		GElf_Sym symbol;

		TRY(note_relocation(table, file, &relocation));
		if (!index || !gelf_getsym(symbols, index, &symbol))
			continue;

		const char *name = elf_strptr(file->elf, symbol_header.sh_link, symbol.st_name);

		if (name)
			TRY(vec_push(&table->imports,
				     (struct import){ relocation.r_offset, name }));
	}
	return 0;
}

/* The plainest name comes first: fewest leading underscores, then shortest. */
static int compare_aliases(const char *a, const char *b)
{
	int order = strcmp(a, b);

	/* Most symbols are in both of a file's tables. */
	if (!order)
		return 0;
	if (strspn(a, "_") != strspn(b, "_"))
		return COMPARE(strspn(a, "_"), strspn(b, "_"));
	return COMPARE(strlen(a), strlen(b)) ?: order;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	if (a->is_resolver != b->is_resolver)
		return COMPARE(a->is_resolver, b->is_resolver);
	if (!a->size != !b->size)
		return COMPARE(!a->size, !b->size);
	if (a->is_local != b->is_local)
		return COMPARE(a->is_local, b->is_local);
	return compare_aliases(a->name, b->name);
}

/* If several have one name, the ifunc is the one in use. */
static int compare_exports(const void *left, const void *right)
{
	const struct symbol *a = *(const struct symbol **)left, *b = *(const struct symbol **)right;

	return strcmp(a->name, b->name) ?: COMPARE(b->is_resolver, a->is_resolver);
}

static int compare_ifunc_slots(const void *left, const void *right)
{
	const struct ifunc_slot *a = left, *b = right;

	return COMPARE(a->resolver, b->resolver);
}

static int compare_imports(const void *left, const void *right)
{
	return COMPARE(((const struct import *)left)->slot, ((const struct import *)right)->slot);
}

/* .symtab and .dynsym both list an exported function. */
static void merge_duplicates(struct symbol_table *table)
{
	size_t kept = 0;

	vec_for_each(symbol, &table->symbols) {
		if (kept && compare_symbols(&table->symbols.items[kept - 1], symbol) == 0)
			table->symbols.items[kept - 1].is_exported |= symbol->is_exported;
		else
			table->symbols.items[kept++] = *symbol;
	}
	table->symbols.count = kept;
}

static int index_symbols(struct symbol_table *table)
{
	vec_sort(&table->symbols, compare_symbols);
	merge_duplicates(table);
	table->exports.count = 0;
	vec_for_each(symbol, &table->symbols)
		if (symbol->is_exported)
			TRY(vec_push(&table->exports, symbol));
	vec_sort(&table->exports, compare_exports);
	return 0;
}

/*
 * Tests for one of the runtime's local symbols. Any stripping removes those, even one that leaves a
 * .symtab.
 */
static bool is_stripped_go(const struct symbol_table *table, const struct elf_file *file)
{
	return file->is_go && !go_symbols_find_setter(table);
}

int symbol_table_init(struct symbol_table *table, struct elf_file *file)
{
	*table = (struct symbol_table){ 0 };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header))
			continue;
		if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
			TRY(read_symbols(table, file, file->elf, section, &header));
		else if (header.sh_type == SHT_RELA)
			TRY(read_imports(table, file, section, &header));
	}
	TRY(versions_add_to_names(table, file->elf));
	if (is_stripped_go(table, file) &&
	    elf_find_section(file->elf, ".symtab", &(GElf_Shdr){ 0 }))
		TRY(go_symbols_add(table, file));
	vec_sort(&table->imports, compare_imports);
	vec_sort(&table->ifunc_slots, compare_ifunc_slots);
	return index_symbols(table);
}

int symbol_table_add_stripped(struct symbol_table *table, struct elf_file *file, Elf *debug)
{
	GElf_Shdr header;
	Elf_Scn *section = debug ? elf_find_section(debug, ".symtab", &header) : NULL;

	if (section)
		TRY(read_symbols(table, file, debug, section, &header));
	if (is_stripped_go(table, file))
		TRY(go_symbols_add(table, file));
	return index_symbols(table);
}

void symbol_table_deinit(struct symbol_table *table)
{
	vec_free(&table->symbols);
	vec_free(&table->exports);
	vec_free(&table->imports);
	vec_free(&table->ifunc_slots);
	vec_free(&table->relocated_code);
	vec_free(&table->labels);
	vec_for_each(name, &table->made_names)
		free(*name);
	vec_free(&table->made_names);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbols = table->symbols.items;
	size_t after = vec_partition(&table->symbols, symbol, symbol->address <= address);

	if (after == 0)
		return NULL;

	uint64_t start = symbols[after - 1].address;
	const struct symbol *first =
		&symbols[vec_partition(&table->symbols, symbol, symbol->address < start)];

	return address == start || address - start < first->size ? first : NULL;
}

size_t symbol_table_aliases(const struct symbol_table *table, const struct symbol *first)
{
	const struct symbol *end = table->symbols.items + table->symbols.count, *at = first;

	while (at < end && at->address == first->address)
		at++;
	return (size_t)(at - first);
}

const struct symbol *symbol_table_export(const struct symbol_table *table, const char *name)
{
	size_t at = vec_partition(&table->exports, export, strcmp((*export)->name, name) < 0);

	if (at < table->exports.count && strcmp(table->exports.items[at]->name, name) == 0)
		return table->exports.items[at];
	return NULL;
}

const char *symbol_table_import(const struct symbol_table *table, uint64_t slot)
{
	size_t at = vec_partition(&table->imports, import, import->slot < slot);

	if (at < table->imports.count && table->imports.items[at].slot == slot)
		return table->imports.items[at].name;
	return NULL;
}

uint64_t symbol_table_ifunc_slot(const struct symbol_table *table, uint64_t resolver)
{
	size_t at = vec_partition(&table->ifunc_slots, entry, entry->resolver < resolver);

	if (at < table->ifunc_slots.count && table->ifunc_slots.items[at].resolver == resolver)
		return table->ifunc_slots.items[at].slot;
	return 0;
}

bool symbol_is_cold_part(const struct symbol *symbol)
{
	const char *suffix = strstr(symbol->name, ".cold");

	return suffix && (suffix[5] == '\0' || suffix[5] == '.');
}

const struct symbol *symbol_table_named(const struct symbol_table *table, const char *name)
{
	vec_for_each(symbol, &table->symbols)
		if (strcmp(symbol->name, name) == 0)
			return symbol;
	return NULL;
}
