#include "report/terminal.h"

#include <ctype.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>
#include <wchar.h>

#include "base/text.h"

#define NARROWEST 30
#define HANGING_INDENT 4
#define LEAST_FOR_NAMES 24
#define WIDE 140
#define ELLIPSIS "..."
#define LAST_HEADING "function"
#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define CYAN "\033[36m"
#define YELLOW "\033[33m"
#define PLAIN "\033[m"

static bool is_figure(const char *at)
{
	at += strspn(at, ">= ~");
	return isdigit((unsigned char)*at) && at[1] != 'x';
}

/* Where the name begins in a row of figures, whose fields are two spaces apart. 0 for other lines.
 */
static size_t find_name(const char *line)
{
	const char *at = line;

	if (*line != ' ' || !is_figure(line))
		return 0;
	while (at && is_figure(at += strspn(at, " ")))
		at = strstr(at, "  ");
	return at ? (size_t)(at - line) : 0;
}

static const char *style_of(const char *line, bool begins_section)
{
	const char *second_field = strstr(line + strspn(line, " "), "  ");

	if (text_starts_with(line, "thread ") || isdigit((unsigned char)*line))
		return CYAN;
	if (text_starts_with(line, "  warning:"))
		return YELLOW;
	if (find_name(line) && second_field && second_field[strspn(second_field, " ")] == '~')
		return FAINT;
	return begins_section && *line && *line != ' ' && !strchr(line, ':') ? BOLD : NULL;
}

static void cut_out(char *from, const char *end)
{
	memmove(from, end, strlen(end) + 1);
}

static void drop_module(char *name)
{
	char *start = strstr(name, "  ["), *end = start ? strchr(start, ']') : NULL;

	if (end)
		cut_out(start, end + 1);
}

/* Without the module and the notes. */
static size_t name_length(const char *name)
{
	return (size_t)((strstr(name, "  ") ?: strchr(name, '\0')) - name);
}

static void drop_parameters(char *name)
{
	char *start = memchr(name, '(', name_length(name)),
	     *end = memrchr(name, ')', name_length(name));

	if (start && end && end - start > (int)strlen(ELLIPSIS))
		cut_out(mempcpy(start + 1, ELLIPSIS, strlen(ELLIPSIS)), end);
}

/* Halves the indentation of a tree's row, and flattens what is still too deep. */
static void narrow_indent(char *line, size_t first_column, int columns)
{
	size_t name = find_name(line), indent = name - MIN(name, first_column);
	size_t room = (size_t)MAX(columns - LEAST_FOR_NAMES - (int)first_column, 0);

	if (indent && strspn(line + first_column, " ") == indent)
		cut_out(line + first_column + MIN(indent / 2, room), line + name);
}

/* How many bytes fit, up to a space if there is one late enough. */
static size_t fit(const char *line, size_t length, int columns)
{
	size_t used = 0, space = 0;

	for (int width = 0; used < length;) {
		wchar_t character;
		size_t size = mbrtowc(&character, line + used, length - used, &(mbstate_t){ 0 });
		bool is_valid = size > 0 && size <= length - used;

		space = line[used] == ' ' && width > columns / 2 ? used : space;
		width += is_valid ? MAX(wcwidth(character), 0) : 1;
		if (width > columns)
			return space ?: used;
		used += is_valid ? size : 1;
	}
	return used;
}

static bool fits(const char *line, size_t length, int columns)
{
	return fit(line, length, columns) == length;
}

/* A name loses its module, then its parameters, and then its start. */
static void shorten(char *name, int columns)
{
	if (!fits(name, strlen(name), columns))
		drop_module(name);
	if (!fits(name, name_length(name), columns))
		drop_parameters(name);
	if (fits(name, name_length(name), columns))
		return;

	char *kept = name + strlen(ELLIPSIS), *end = name + name_length(name);

	while ((*kept & 0xc0) == 0x80 ||
	       !fits(kept, (size_t)(end - kept), columns - (int)strlen(ELLIPSIS)))
		kept++;
	cut_out(mempcpy(name, ELLIPSIS, strlen(ELLIPSIS)), kept);
}

/* A row's notes go on under its name, and a name that has no room on a line of its own. */
static void print_line(FILE *out, char *line, int columns, const char *style)
{
	size_t name = find_name(line);
	bool name_has_room = name && (int)name <= columns - LEAST_FOR_NAMES;
	int hanging =
		name_has_room ? MIN((int)name + 2, columns - LEAST_FOR_NAMES) : HANGING_INDENT;

	if (name)
		shorten(line + name, columns - (name_has_room ? (int)name : hanging));

	size_t length = strlen(line),
	       first_end = name_has_room ? name + name_length(line + name) : name;

	for (int indent = 0; !indent || length; indent = hanging) {
		size_t size = fit(line, length, columns - indent);

		if (!indent && first_end && size < length)
			size = fit(line, first_end, columns);

		size_t shown = size;

		while (shown && line[shown - 1] == ' ')
			shown--;
		fprintf(out, "%*s%s%.*s%s\n", indent, "", style ?: "", (int)shown, line,
			style ? PLAIN : "");
		size += strspn(line + size, " ");
		line += size;
		length -= size;
	}
}

static void print_lines(FILE *out, char *text, int columns, bool has_colour)
{
	size_t name_column = 0;

	for (bool begins_section = true; *text;) {
		char *line = text, *end = strchrnul(line, '\n');

		text = end + (*end == '\n');
		*end = '\0';
		if (!find_name(line) && text_ends_with(line, "  " LAST_HEADING))
			name_column = strlen(line) - strlen(LAST_HEADING);
		if (name_column && columns < WIDE)
			narrow_indent(line, name_column, columns);
		print_line(out, line, columns, has_colour ? style_of(line, begins_section) : NULL);
		begins_section = !*line;
	}
}

void terminal_print(FILE *out, char *text)
{
	struct winsize size;

	if (ioctl(fileno(out), TIOCGWINSZ, &size) < 0) {
		fputs(text, out);
		return;
	}

	bool has_colour = !*(getenv("NO_COLOR") ?: "") && strcmp(getenv("TERM") ?: "", "dumb") != 0;
	int columns = size.ws_col ?: (int)strtol(getenv("COLUMNS") ?: "80", NULL, 10);
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);

	print_lines(out, text, MAX(columns, NARROWEST), has_colour);
	uselocale(before);
	if (utf8)
		freelocale(utf8);
}
