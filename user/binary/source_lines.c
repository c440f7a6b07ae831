#include "binary/source_lines.h"

#include <endian.h>
#include <string.h>
#include <zstd.h>

#include "base/error.h"

#define MAX_UNIT_RANGES (1U << 21)
/* Real DWARF compresses to a third or a fifth. Far more means a file made to exhaust memory. */
#define MAX_EXPANSION 32
#define ALWAYS_UNPACKED (16U << 20)
#define PACKED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD */

static bool is_plausible_size(uint64_t unpacked, uint64_t packed)
{
	return unpacked <= ALWAYS_UNPACKED || unpacked / MAX_EXPANSION <= packed;
}

/* The old form, .zdebug: "ZLIB", and then the size. */
static bool has_gnu_header(Elf_Scn *section, uint64_t *size)
{
	Elf_Data *data = elf_getdata(section, NULL);

	if (!data || !data->d_buf || data->d_size < 12 || memcmp(data->d_buf, "ZLIB", 4) != 0)
		return false;
	memcpy(size, (const char *)data->d_buf + 4, sizeof(*size));
	*size = be64toh(*size);
	return true;
}

/* libelf does this itself only from 0.189. */
static bool unpack_zstd(struct source_lines *lines, Elf_Scn *section, GElf_Shdr header, size_t size)
{
	Elf_Data *data = elf_getdata(section, NULL);
	AUTO_FREE void *bytes = malloc(size);

	header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	if (!bytes || !data || data->d_size < sizeof(Elf64_Chdr) ||
	    ZSTD_decompress(bytes, size, (char *)data->d_buf + sizeof(Elf64_Chdr),
			    data->d_size - sizeof(Elf64_Chdr)) != size ||
	    !gelf_update_shdr(section, &header) || vec_push(&lines->unpacked, bytes) < 0)
		return false;
	data->d_buf = TAKE(bytes);
	data->d_size = size;
	data->d_type = ELF_T_BYTE;
	return true;
}

static bool unpack(struct source_lines *lines, Elf_Scn *section, const GElf_Shdr *header)
{
	GElf_Chdr packed;
	uint64_t size;

	if (header->sh_flags & SHF_COMPRESSED) {
		if (!gelf_getchdr(section, &packed) ||
		    !is_plausible_size(packed.ch_size, header->sh_size))
			return false;
		if (packed.ch_type == PACKED_BY_ZSTD
			    ? !unpack_zstd(lines, section, *header, packed.ch_size)
			    : elf_compress(section, 0, 0) < 0)
			return false;
	} else if (has_gnu_header(section, &size) && (!is_plausible_size(size, header->sh_size) ||
						      elf_compress_gnu(section, 0, 0) < 0)) {
		return false;
	}
	return !has_gnu_header(section, &size);
}

/* libdw reads past the section if its last string is not terminated. */
static void end_last_string(Elf_Scn *section)
{
	Elf_Data *data = elf_getdata(section, NULL);

	if (data && data->d_buf && data->d_size)
		((char *)data->d_buf)[data->d_size - 1] = '\0';
}

/* False if lines do not need the section, or it is unfit. `seen` has a bit for each kind. */
static bool prepare_section(struct source_lines *lines, Elf_Scn *section, const GElf_Shdr *header,
			    const char *name, unsigned *seen)
{
	static const struct {
		const char *name;
		bool has_strings;
	} needed[] = { { "debug_info", true },	      { "debug_str", true },
		       { "debug_line_str", true },    { "debug_line", false },
		       { "debug_abbrev", false },     { "debug_addr", false },
		       { "debug_ranges", false },     { "debug_rnglists", false },
		       { "debug_str_offsets", false } };

	name += strspn(name, ".z");
	for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
		if (strcmp(name, needed[i].name) != 0 || *seen & 1U << i)
			continue;
		*seen |= 1U << i;
		if (!unpack(lines, section, header))
			return false;
		if (needed[i].has_strings)
			end_last_string(section);
		return true;
	}
	return false;
}

/*
 * Hides the other debug sections, in our copy of the headers. That saves reading them, and one of
 * them, .gnu_debugaltlink, names a file that libdw would open outside the target's root.
 */
static Dwarf *open_dwarf(struct source_lines *lines, Elf *elf)
{
	unsigned seen = 0;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *name = elf_section_name(elf, section, &header);

		if (!strstr(name, "debug") || prepare_section(lines, section, &header, name, &seen))
			continue;
		header.sh_name = 0;
		header.sh_type = SHT_NOBITS;
		if (!gelf_update_shdr(section, &header))
			return NULL;
	}
	return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

static int compare_units(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	return COMPARE(a->range.start, b->range.start);
}

/* clang writes no .debug_aranges, so ask each unit. */
static int index_units(struct source_lines *lines)
{
	size_t ranges = 0;
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		Dwarf_Addr base, start, end;

		for (ptrdiff_t at = 0; ranges++ < MAX_UNIT_RANGES &&
				       (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
			if (start && end > start)
				TRY(vec_push(&lines->units,
					     (struct unit_range){ { start, end - start }, die }));
	}
	vec_sort(&lines->units, compare_units);
	return 0;
}

void source_lines_deinit(struct source_lines *lines)
{
	vec_free(&lines->units);
	dwarf_end(lines->dwarf);
	vec_for_each(bytes, &lines->unpacked)
		free(*bytes);
	vec_free(&lines->unpacked);
}

/* Of the rows for one address, the first is the function's and the rest are inlined code's. */
static Dwarf_Line *first_row_at(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Lines *rows;
	Dwarf_Addr found;
	size_t count, low = 0;

	if (dwarf_getsrclines(unit, &rows, &count) != 0)
		return NULL;
	for (size_t high = count; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (dwarf_lineaddr(dwarf_onesrcline(rows, middle), &found) == 0 && found < address)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < count; low++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, low);
		bool ends_sequence;

		if (dwarf_lineaddr(row, &found) != 0 || found != address)
			break;
		if (dwarf_lineendsequence(row, &ends_sequence) == 0 && !ends_sequence)
			return row;
	}
	return NULL;
}

Dwarf_Die *source_lines_unit(struct source_lines *lines, Elf *elf, uint64_t address)
{
	if (!lines->opened) {
		lines->opened = true;
		lines->dwarf = open_dwarf(lines, elf);
		if (lines->dwarf && index_units(lines) < 0)
			vec_free(&lines->units);
	}

	size_t after = vec_partition(&lines->units, entry, entry->range.start <= address);

	return after && range_contains(lines->units.items[after - 1].range, address)
		       ? &lines->units.items[after - 1].unit
		       : NULL;
}

const char *source_lines_find(struct source_lines *lines, Elf *elf, uint64_t address, int *line)
{
	Dwarf_Die *unit = source_lines_unit(lines, elf, address);
	Dwarf_Line *row = unit ? first_row_at(unit, address) : NULL;

	return row && dwarf_lineno(row, line) == 0 ? dwarf_linesrc(row, NULL, NULL) : NULL;
}
