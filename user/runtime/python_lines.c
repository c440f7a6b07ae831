#include "runtime/python_lines.h"

#include <limits.h>

#define NO_LINE_3_10 (-128)

/* From 3.11, an entry's first byte has its form in bits 3 to 6, and its length below them. */
#define ENTRY_START 0x80
enum {
	FORM_SAME_LINE = 10, /* and the next two are for the lines after it */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NO_LINE,
};

/* Pairs of changes: to the offset at which a line begins, and to the line. */
static int64_t line_in_3_9(struct cursor table, int64_t line, uint32_t offset)
{
	for (uint64_t at = 0; cursor_left(&table) >= 2;) {
		at += cursor_unsigned(&table, 1);
		if (at > offset)
			break;
		line += (int8_t)cursor_unsigned(&table, 1);
	}
	return line;
}

/* Pairs of a length, and the change to the line for that length. */
static int64_t line_in_3_10(struct cursor table, int64_t line, uint32_t offset)
{
	for (uint64_t end = 0; cursor_left(&table) >= 2;) {
		end += cursor_unsigned(&table, 1);

		int8_t change = (int8_t)cursor_unsigned(&table, 1);

		line += change == NO_LINE_3_10 ? 0 : change;
		if (end > offset)
			return change == NO_LINE_3_10 ? 0 : line;
	}
	return 0;
}

/* Six bits to a byte, lowest first, and the sign in the lowest of all. */
static int64_t read_change(struct cursor *table)
{
	uint64_t value = 0, byte = 0x40;

	for (unsigned shift = 0; shift < 36 && byte & 0x40; shift += 6) {
		byte = cursor_unsigned(table, 1);
		value |= (byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

static int64_t line_in_locations(struct cursor table, int64_t line, uint32_t offset)
{
	for (uint64_t end = 0; cursor_left(&table);) {
		uint64_t first = cursor_unsigned(&table, 1);
		int form = (int)(first >> 3 & 15);

		if (!(first & ENTRY_START))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_change(&table);
		else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
			line += form - FORM_SAME_LINE;
		end += 2 * ((first & 7) + 1);
		if (end > offset)
			return form == FORM_NO_LINE ? 0 : line;
	}
	return 0;
}

int python_line_at(unsigned minor_version, struct cursor table, int first_line, uint32_t offset)
{
	int64_t line = minor_version == 9    ? line_in_3_9(table, first_line, offset)
		       : minor_version == 10 ? line_in_3_10(table, first_line, offset)
					     : line_in_locations(table, first_line, offset);

	return line > 0 && line <= INT_MAX ? (int)line : 0;
}
