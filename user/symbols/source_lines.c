#include "symbols/source_lines.h"

#include "base/error.h"

static int compare_units(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	return COMPARE(a->range.start, b->range.start);
}

/* clang writes no .debug_aranges, so ask each unit. */
static int index_units(struct source_lines *lines)
{
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(lines->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		Dwarf_Addr base, start, end;

		for (ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &start, &end)) > 0;)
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

const char *source_lines_find(struct source_lines *lines, Elf *elf, uint64_t address, int *line)
{
	if (!lines->opened) {
		lines->opened = true;
		lines->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
		if (lines->dwarf && index_units(lines) < 0)
			vec_free(&lines->units);
	}

	size_t after = vec_partition(&lines->units, entry, entry->range.start <= address);

	if (!after || !range_contains(lines->units.items[after - 1].range, address))
		return NULL;

	Dwarf_Line *row = first_row_at(&lines->units.items[after - 1].unit, address);

	return row && dwarf_lineno(row, line) == 0 ? dwarf_linesrc(row, NULL, NULL) : NULL;
}
