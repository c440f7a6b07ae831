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
#define HANGING_INDENT 12
#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define CYAN "\033[36m"
#define YELLOW "\033[33m"
#define PLAIN "\033[m"

static const char *style_of(const char *line, size_t length, bool begins_section)
{
	if (text_starts_with(line, "thread ") || isdigit((unsigned char)*line))
		return CYAN;
	if (text_starts_with(line, "  warning:"))
		return YELLOW;
	if (memchr(line, '~', length) && *line == ' ')
		return FAINT;
	return begins_section && *line != ' ' && !memchr(line, ':', length) ? BOLD : NULL;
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

static void print_line(FILE *out, const char *line, size_t length, int columns, const char *style)
{
	for (int indent = 0; !indent || length; indent = HANGING_INDENT) {
		size_t size = fit(line, length, columns - indent), shown = size;

		while (shown && line[shown - 1] == ' ')
			shown--;
		fprintf(out, "%*s%s%.*s%s\n", indent, "", style ?: "", (int)shown, line,
			style ? PLAIN : "");
		size += MIN(strspn(line + size, " "), length - size);
		line += size;
		length -= size;
	}
}

void terminal_print(FILE *out, const char *text)
{
	struct winsize size;

	if (ioctl(fileno(out), TIOCGWINSZ, &size) < 0) {
		fputs(text, out);
		return;
	}

	bool has_colour = !*(getenv("NO_COLOR") ?: "") && strcmp(getenv("TERM") ?: "", "dumb") != 0;
	int columns = size.ws_col ?: (int)strtol(getenv("COLUMNS") ?: "80", NULL, 10);
	locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);

	for (const char *line = text; *line;) {
		size_t length = strcspn(line, "\n");

		print_line(out, line, length, MAX(columns, NARROWEST),
			   has_colour && length
				   ? style_of(line, length, line < text + 2 || line[-2] == '\n')
				   : NULL);
		line += length + (line[length] == '\n');
	}
	uselocale(before);
	if (utf8)
		freelocale(utf8);
}
