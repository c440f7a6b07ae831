#include "binary/variables.h"

#include <string.h>

#include "base/lock.h"

static bool find_in_table(Elf *elf, const char *table, const char *name,
			  struct address_range *variable)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_find_section(elf, table, &header), NULL);
	GElf_Sym entry;

	for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
		if (GELF_ST_TYPE(entry.st_info) != STT_OBJECT || entry.st_shndx == SHN_UNDEF ||
		    strcmp(elf_strptr(elf, header.sh_link, entry.st_name) ?: "", name) != 0)
			continue;
		*variable = (struct address_range){ entry.st_value, entry.st_size };
		return true;
	}
	return false;
}

bool module_find_variable(struct module *module, const char *name, struct address_range *variable)
{
	Elf *elf = NULL;
	bool is_found = elf_open(module->file.fd, module->path, &elf) == 0 &&
			(find_in_table(elf, ".dynsym", name, variable) ||
			 find_in_table(elf, ".symtab", name, variable));

	elf_end(elf);
	LOCK_SCOPE(&module->lines_lock);
	return is_found ||
	       (module->debug.elf && find_in_table(module->debug.elf, ".symtab", name, variable));
}
