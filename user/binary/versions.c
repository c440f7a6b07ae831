#include "binary/versions.h"

#include <string.h>

#include "base/error.h"
#include "binary/demangle.h"

struct version_names {
	VEC(const char *) list; /* by index */
};

static int read_version_names(Elf *elf, struct version_names *names)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_find_section(elf, ".gnu.version_d", &header), NULL);
	GElf_Verdef version;
	GElf_Verdaux name;

	for (uint64_t at = 0; data && at < INT32_MAX && gelf_getverdef(data, (int)at, &version);
	     at += version.vd_next) {
		TRY(vec_cover(&names->list, version.vd_ndx));
		if (at + version.vd_aux < INT32_MAX &&
		    gelf_getverdaux(data, (int)(at + version.vd_aux), &name))
			names->list.items[version.vd_ndx] =
				elf_strptr(elf, header.sh_link, name.vda_name);
		if (!version.vd_next)
			break;
	}
	return 0;
}

static int add_version(struct symbol_table *table, struct symbol *symbol,
		       const struct version_names *names)
{
	uint16_t index = symbol->old_version;
	char name[FUNCTION_NAME_SIZE];

	if (!index || index >= names->list.count || !names->list.items[index])
		return 0;
	snprintf(name, sizeof(name), "%s@%s", symbol->name, names->list.items[index]);
	TRY(vec_push(&table->made_names, NULL));
	*vec_last(&table->made_names) = strdup(name);
	if (!*vec_last(&table->made_names))
		return fail_memory();
	symbol->name = *vec_last(&table->made_names);
	return 0;
}

static int compare_names(const void *left, const void *right)
{
	const struct symbol *a = *(struct symbol *const *)left, *b = *(struct symbol *const *)right;

	return strcmp(a->name, b->name) ?: COMPARE(a->address, b->address);
}

static bool has_old_versions(const struct symbol_table *table)
{
	vec_for_each(symbol, &table->symbols)
		if (symbol->old_version)
			return true;
	return false;
}

int versions_add_to_names(struct symbol_table *table, Elf *elf)
{
	AUTO_VEC struct version_names names = { 0 };
	AUTO_VEC VEC(struct symbol *) exports = { 0 };

	if (!has_old_versions(table))
		return 0;
	TRY(read_version_names(elf, &names));
	vec_for_each(symbol, &table->symbols)
		if (symbol->is_exported)
			TRY(vec_push(&exports, symbol));
	vec_sort(&exports, compare_names);
	for (size_t first = 0, end = 0; first < exports.count; first = end) {
		struct symbol **all = exports.items;

		while (end < exports.count && strcmp(all[end]->name, all[first]->name) == 0)
			end++;
		for (size_t i = first; i < end && all[first]->address != all[end - 1]->address; i++)
			TRY(add_version(table, all[i], &names));
	}
	return 0;
}
