#include "binary/pointers.h"

#include "base/error.h"

static int read_relocations(struct pointers *pointers, Elf_Scn *section)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Rela entry;

	for (int i = 0; data && gelf_getrela(data, i, &entry); i++)
		if (GELF_R_TYPE(entry.r_info) == pointers->file->cpu->relative_relocation)
			TRY(vec_push(&pointers->relocated,
				     (struct relocated_pointer){ entry.r_offset,
								 (uint64_t)entry.r_addend }));
	return 0;
}

static int compare_pointers(const void *left, const void *right)
{
	const struct relocated_pointer *a = left, *b = right;

	return COMPARE(a->address, b->address);
}

int pointers_init(struct pointers *pointers, struct elf_file *file)
{
	*pointers = (struct pointers){ .file = file };
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    header.sh_flags & SHF_ALLOC)
			TRY(read_relocations(pointers, section));
	}
	vec_sort(&pointers->relocated, compare_pointers);
	return 0;
}

void pointers_deinit(struct pointers *pointers)
{
	vec_free(&pointers->relocated);
}

uint64_t pointers_read(const struct pointers *pointers, uint64_t address)
{
	size_t at = vec_partition(&pointers->relocated, entry, entry->address < address);

	if (at < pointers->relocated.count && pointers->relocated.items[at].address == address)
		return pointers->relocated.items[at].value;
	return elf_file_number(pointers->file, address, sizeof(uint64_t));
}
