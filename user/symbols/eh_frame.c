#include "symbols/eh_frame.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/error.h"

struct section {
	const unsigned char *identity;
	Elf_Data *data;
	uint64_t address;
};

/* How the entries that share a CIE encode their pointers. */
struct encodings {
	Dwarf_Off cie;
	uint8_t address, handler_table;
};

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return cursor_leb(cursor, encoding & DW_EH_PE_signed);
	case DW_EH_PE_udata2:
		return cursor_unsigned(cursor, 2);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)cursor_unsigned(cursor, 2);
	case DW_EH_PE_udata4:
		return cursor_unsigned(cursor, 4);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_unsigned(cursor, 4);
	default:
		return cursor_unsigned(cursor, 8);
	}
}

static bool read_encodings(const struct section *section, Dwarf_Off offset, struct encodings *out)
{
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (dwarf_next_cfi(section->identity, section->data, true, offset, &next, &entry) != 0 ||
	    !dwarf_cfi_cie_p(&entry))
		return false;
	*out = (struct encodings){ offset, DW_EH_PE_absptr, DW_EH_PE_omit };
	if (entry.cie.augmentation[0] != 'z')
		return true;

	struct cursor data =
		cursor_over(entry.cie.augmentation_data, entry.cie.augmentation_data_size);

	for (const char *letter = entry.cie.augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			out->address = (uint8_t)cursor_unsigned(&data, 1);
		else if (*letter == 'L')
			out->handler_table = (uint8_t)cursor_unsigned(&data, 1);
		else if (*letter == 'P')
			read_encoded(&data, (uint8_t)cursor_unsigned(&data, 1));
	}
	return !data.overrun;
}

static bool read_range(const struct section *section, const Dwarf_FDE *fde,
		       const struct encodings *encodings, struct unwind_range *out)
{
	struct cursor cursor = cursor_over(fde->start, (size_t)(fde->end - fde->start));
	uint64_t here =
		section->address + (uint64_t)(fde->start - (const uint8_t *)section->data->d_buf);
	uint8_t relative_to = encodings->address & 0x70;

	out->range.start = read_encoded(&cursor, encodings->address) + (relative_to ? here : 0);
	out->range.size = read_encoded(&cursor, encodings->address);
	out->has_landing_pads = encodings->handler_table != DW_EH_PE_omit &&
				cursor_leb(&cursor, false) > 0 &&
				read_encoded(&cursor, encodings->handler_table) != 0;
	return !cursor.overrun && out->range.size &&
	       (!relative_to || relative_to == DW_EH_PE_pcrel);
}

static int read_ranges(struct eh_frame *table, const struct section *section)
{
	struct encodings encodings = { .cie = (Dwarf_Off)-1 };

	for (Dwarf_Off offset = 0, next = 0;; offset = next) {
		struct unwind_range range;
		Dwarf_CFI_Entry entry;

		if (dwarf_next_cfi(section->identity, section->data, true, offset, &next, &entry) !=
			    0 ||
		    next <= offset)
			return 0;
		if (dwarf_cfi_cie_p(&entry))
			continue;
		if (entry.fde.CIE_pointer != encodings.cie &&
		    !read_encodings(section, entry.fde.CIE_pointer, &encodings))
			continue;
		if (read_range(section, &entry.fde, &encodings, &range))
			TRY(vec_push(&table->ranges, range));
	}
}

static int compare_ranges(const void *left, const void *right)
{
	const struct unwind_range *a = left, *b = right;

	return COMPARE(a->range.start, b->range.start);
}

int eh_frame_init(struct eh_frame *table, const struct elf_file *file)
{
	GElf_Shdr header;
	Elf_Data *data = elf_rawdata(elf_find_section(file->elf, ".eh_frame", &header), NULL);

	*table = (struct eh_frame){ 0 };
	if (!data || !data->d_buf)
		return 0;

	struct section section = { (const unsigned char *)elf_getident(file->elf, NULL), data,
				   header.sh_addr };

	table->cfi = dwarf_getcfi_elf(file->elf);
	TRY(read_ranges(table, &section));
	vec_sort(&table->ranges, compare_ranges);
	return 0;
}

void eh_frame_deinit(struct eh_frame *table)
{
	if (table->cfi)
		dwarf_cfi_end(table->cfi);
	vec_free(&table->ranges);
}

const struct unwind_range *eh_frame_find(const struct eh_frame *table, uint64_t address)
{
	size_t after = vec_partition(&table->ranges, entry, entry->range.start <= address);
	const struct unwind_range *found = after ? &table->ranges.items[after - 1] : NULL;

	return found && range_contains(found->range, address) ? found : NULL;
}

bool eh_frame_cfa(const struct eh_frame *table, uint64_t address, struct cfa_rule *rule)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *operations;
	size_t count;

	if (!table->cfi || !eh_frame_find(table, address) ||
	    dwarf_cfi_addrframe(table->cfi, address, &frame) != 0 ||
	    dwarf_frame_cfa(frame, &operations, &count) != 0 || count != 1 ||
	    operations[0].atom != DW_OP_bregx)
		return false;
	rule->dwarf_register = (unsigned)operations[0].number;
	rule->offset = (int64_t)operations[0].number2;
	return true;
}
