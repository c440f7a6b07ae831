#include "binary/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "base/error.h"

/*
 * A CIE's instructions are run for every lookup, so their size is bounded. Compilers write under
 * ten bytes.
 */
#define MAX_INITIAL_BYTES 256

struct section {
	const unsigned char *identity;
	Elf_Data *data;
	uint64_t address;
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

static struct cursor cursor_between(const uint8_t *start, const uint8_t *end)
{
	return cursor_over(start, end > start ? (size_t)(end - start) : 0);
}

static bool read_augmentation(const Dwarf_CIE *cie, struct common_entry *out)
{
	struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);

	for (const char *letter = cie->augmentation + 1; *letter; letter++) {
		if (*letter == 'S')
			out->is_signal_frame = true;
		else if (*letter == 'R')
			out->address_encoding = (uint8_t)cursor_unsigned(&data, 1);
		else if (*letter == 'L')
			out->handler_table_encoding = (uint8_t)cursor_unsigned(&data, 1);
		else if (*letter == 'P')
			read_encoded(&data, (uint8_t)cursor_unsigned(&data, 1));
	}
	return !data.overrun;
}

static int add_common(struct eh_frame *table, Dwarf_Off offset, const Dwarf_CIE *cie)
{
	struct common_entry common = {
		.offset = offset,
		.address_encoding = DW_EH_PE_absptr,
		.handler_table_encoding = DW_EH_PE_omit,
		.has_augmentation = cie->augmentation[0] == 'z',
		.program = { .initial = cursor_between(cie->initial_instructions,
						       cie->initial_instructions_end),
			     .code_alignment = cie->code_alignment_factor,
			     .data_alignment = (uint64_t)cie->data_alignment_factor },
	};

	if (cursor_left(&common.program.initial) > MAX_INITIAL_BYTES ||
	    (common.has_augmentation && !read_augmentation(cie, &common)))
		return 0;
	return vec_push(&table->commons, common);
}

static bool read_range(const struct section *section, const Dwarf_FDE *fde,
		       const struct common_entry *common, struct unwind_range *out)
{
	struct cursor cursor = cursor_between(fde->start, fde->end);
	uint64_t here =
		section->address + (uint64_t)(fde->start - (const uint8_t *)section->data->d_buf);
	uint8_t relative_to = common->address_encoding & 0x70;

	out->range.start =
		read_encoded(&cursor, common->address_encoding) + (relative_to ? here : 0);
	out->range.size = read_encoded(&cursor, common->address_encoding);

	uint64_t augmentation = common->has_augmentation ? cursor_leb(&cursor, false) : 0;

	if (augmentation > cursor_left(&cursor))
		return false;
	out->instructions = cursor.at + augmentation;
	out->instruction_bytes = (uint32_t)(cursor_left(&cursor) - augmentation);
	out->has_landing_pads = augmentation && common->handler_table_encoding != DW_EH_PE_omit &&
				read_encoded(&cursor, common->handler_table_encoding) != 0;
	return !cursor.overrun && out->range.size &&
	       (!relative_to || relative_to == DW_EH_PE_pcrel);
}

static int add_range(struct eh_frame *table, const struct section *section, const Dwarf_FDE *fde)
{
	size_t at = vec_partition(&table->commons, common, common->offset < fde->CIE_pointer);
	struct unwind_range range = { .common = (uint32_t)at };

	if (at == table->commons.count || table->commons.items[at].offset != fde->CIE_pointer ||
	    !read_range(section, fde, &table->commons.items[at], &range))
		return 0;
	return vec_push(&table->ranges, range);
}

static int read_ranges(struct eh_frame *table, const struct section *section)
{
	for (Dwarf_Off offset = 0, next = 0;; offset = next) {
		Dwarf_CFI_Entry entry;

		if (dwarf_next_cfi(section->identity, section->data, true, offset, &next, &entry) !=
			    0 ||
		    next <= offset)
			return 0;
		if (dwarf_cfi_cie_p(&entry))
			TRY(add_common(table, offset, &entry.cie));
		else
			TRY(add_range(table, section, &entry.fde));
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

	TRY(read_ranges(table, &section));
	vec_for_each(common, &table->commons)
		common->program.first_register = file->cpu->first_dwarf_register;
	vec_sort(&table->ranges, compare_ranges);
	return 0;
}

void eh_frame_deinit(struct eh_frame *table)
{
	vec_free(&table->commons);
	vec_free(&table->ranges);
}

const struct unwind_range *eh_frame_find(const struct eh_frame *table, uint64_t address)
{
	size_t after = vec_partition(&table->ranges, entry, entry->range.start <= address);
	const struct unwind_range *found = after ? &table->ranges.items[after - 1] : NULL;

	return found && range_contains(found->range, address) ? found : NULL;
}

bool eh_frame_row(const struct eh_frame *table, const struct unwind_range *range, uint64_t address,
		  struct unwind_row *row)
{
	struct cfa_program program = table->commons.items[range->common].program;

	program.instructions = cursor_over(range->instructions, range->instruction_bytes);
	return cfa_program_run(&program, address - range->range.start, row);
}

bool eh_frame_cfa(const struct eh_frame *table, uint64_t address, struct cfa_rule *rule)
{
	const struct unwind_range *found = eh_frame_find(table, address);
	struct unwind_row row;

	if (!found || !eh_frame_row(table, found, address, &row) || row.cfa.kind != RULE_REGISTER)
		return false;
	*rule = (struct cfa_rule){ (unsigned)row.cfa.value, row.cfa_offset };
	return true;
}
