#include "report/line_writer.h"

#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <wchar.h>

#include "base/cleanup.h"
#include "base/error.h"

#define NARROWEST 30
#define HANGING_INDENT 4
#define LEAST_FOR_NAMES 24
/* A terminal narrower than this indents a tree by one column a level, not two. */
#define WIDE 140
#define ELLIPSIS "..."
#define RESET_COLOUR "\033[m"

static int open_memory(struct memory_stream *memory)
{
	memory->stream = open_memstream(&memory->text, &memory->size);
	return memory->stream ? 0 : fail_memory();
}

static void close_memory(struct memory_stream *memory)
{
	cleanup_stream(&memory->stream);
	free(memory->text);
}

int line_writer_init(struct line_writer *writer, FILE *out)
{
	struct winsize size;

	*writer = (struct line_writer){ .out = out };
	if (ioctl(fileno(out), TIOCGWINSZ, &size) == 0) {
		int columns = size.ws_col ?: (int)strtol(getenv("COLUMNS") ?: "80", NULL, 10);

		writer->columns = MAX(columns, NARROWEST);
		writer->has_colour =
			!*(getenv("NO_COLOR") ?: "") && strcmp(getenv("TERM") ?: "", "dumb") != 0;
		writer->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	}
	TRY(open_memory(&writer->finished));
	return open_memory(&writer->line);
}

void line_writer_deinit(struct line_writer *writer)
{
	close_memory(&writer->finished);
	close_memory(&writer->line);
	if (writer->utf8)
		freelocale(writer->utf8);
}

int line_writer_finish(struct line_writer *writer)
{
	FILE *finished = writer->finished.stream;

	if (fflush(finished) != 0 || ferror(finished) || ferror(writer->line.stream))
		return fail_memory();
	fwrite(writer->finished.text, 1, writer->finished.size, writer->out);
	return 0;
}

/* Returns how many lines there are up to `most`, and sets `*size` to their bytes. */
static size_t measure_lines(struct line_writer *writer, size_t most, size_t *size)
{
	size_t count = 0;

	fflush(writer->finished.stream);
	for (*size = 0; count < most && *size < writer->finished.size; ++*size)
		count += writer->finished.text[*size] == '\n';
	return count;
}

size_t line_writer_count(struct line_writer *writer)
{
	return measure_lines(writer, SIZE_MAX, &(size_t){ 0 });
}

void line_writer_keep(struct line_writer *writer, size_t count)
{
	size_t size;

	measure_lines(writer, count, &size);
	fseeko(writer->finished.stream, (off_t)size, SEEK_SET);
}

/* How many bytes fit in the columns. Breaks at a space if there is one in their second half. */
static size_t fit(const char *text, size_t length, int columns)
{
	size_t used = 0, space = 0;

	for (int width = 0; used < length;) {
		wchar_t character;
		size_t size = mbrtowc(&character, text + used, length - used, &(mbstate_t){ 0 });
		bool is_valid = size > 0 && size <= length - used;

		if (text[used] == ' ' && width > columns / 2)
			space = used;
		width += is_valid ? MAX(wcwidth(character), 0) : 1;
		if (width > columns)
			return space ?: used;
		used += is_valid ? size : 1;
	}
	return used;
}

static bool fits(const char *start, const char *end, int columns)
{
	return fit(start, (size_t)(end - start), columns) == (size_t)(end - start);
}

/* Removes the text from `start` up to `end`, and returns its length. */
static size_t cut_out(char *start, const char *end)
{
	memmove(start, end, strlen(end) + 1);
	return (size_t)(end - start);
}

/* Puts an ellipsis in place of a text that is longer than one. Returns the bytes saved. */
static size_t elide(char *start, const char *end)
{
	return cut_out(mempcpy(start, ELLIPSIS, strlen(ELLIPSIS)), end);
}

static size_t elide_parameters(char *name, const char *end)
{
	char *open = memchr(name, '(', (size_t)(end - name));
	char *close = memrchr(name, ')', (size_t)(end - name));

	return open && close && close - open > (int)strlen(ELLIPSIS) ? elide(open + 1, close) : 0;
}

static size_t elide_start(char *name, const char *end, int columns)
{
	const char *kept = name + strlen(ELLIPSIS);

	/* The first test keeps a UTF-8 character whole. */
	while ((*kept & 0xc0) == 0x80 || !fits(kept, end, columns - (int)strlen(ELLIPSIS)))
		kept++;
	return elide(name, kept);
}

/* To fit, a name loses its module, then its parameters, and then its start. Returns its new end. */
static size_t shorten_name(char *line, struct row_parts row, int columns)
{
	size_t length = strlen(line), notes = row.notes ?: length;
	char *name = line + row.name, *end = line + (row.module ?: notes);

	if (!fits(name, line + length, columns))
		cut_out(end, line + notes);
	if (!fits(name, end, columns))
		end -= elide_parameters(name, end);
	if (!fits(name, end, columns))
		end -= elide_start(name, end, columns);
	return (size_t)(end - line);
}

static const char *colour_of(const struct line_writer *writer, const char *line)
{
	static const char *const colours[] = {
		[STYLE_HEADING] = "\033[1m",
		[STYLE_THREAD] = "\033[36m",
		[STYLE_WARNING] = "\033[33m",
		[STYLE_INFERRED] = "\033[2m",
	};

	/* A heading with a colon in it is left plain. */
	if (!writer->has_colour || (writer->style == STYLE_HEADING && strchr(line, ':')))
		return NULL;
	return colours[writer->style];
}

/* If the line must wrap, its first part ends at `first_break` at the latest, unless that is 0. */
static void put_wrapped(struct line_writer *writer, const char *line, size_t first_break,
			int hanging)
{
	const char *colour = colour_of(writer, line);
	size_t length = strlen(line);

	for (int indent = 0; !indent || length; indent = hanging) {
		size_t size = fit(line, length, writer->columns - indent);

		if (!indent && first_break && size < length)
			size = fit(line, first_break, writer->columns);

		size_t shown = size;

		while (shown && line[shown - 1] == ' ')
			shown--;
		fprintf(writer->finished.stream, "%*s%s%.*s%s\n", indent, "", colour ?: "",
			(int)shown, line, colour ? RESET_COLOUR : "");
		size += strspn(line + size, " ");
		line += size;
		length -= size;
	}
}

/* A row's notes wrap under its name. A name with no room beside the figures goes below them. */
static void put_on_terminal(struct line_writer *writer, char *line)
{
	int name = (int)writer->row.name, last_name_column = writer->columns - LEAST_FOR_NAMES;

	if (!name) {
		put_wrapped(writer, line, 0, HANGING_INDENT);
	} else if (name <= last_name_column) {
		size_t name_end = shorten_name(line, writer->row, writer->columns - name);

		put_wrapped(writer, line, name_end, MIN(name + 2, last_name_column));
	} else {
		shorten_name(line, writer->row, writer->columns - HANGING_INDENT);
		put_wrapped(writer, line, writer->row.name, HANGING_INDENT);
	}
}

void line_end(struct line_writer *writer)
{
	struct memory_stream *line = &writer->line;

	/* A failure stays in the stream, for line_writer_finish() to report. */
	if (fputc('\0', line->stream) == EOF || fflush(line->stream) != 0)
		return;
	if (writer->columns) {
		locale_t before = uselocale(writer->utf8);

		put_on_terminal(writer, line->text);
		uselocale(before);
	} else {
		fprintf(writer->finished.stream, "%s\n", line->text);
	}
	fseeko(line->stream, 0, SEEK_SET);
	writer->style = STYLE_PLAIN;
	writer->row = (struct row_parts){ 0 };
}

void line_set_style(struct line_writer *writer, enum line_style style)
{
	writer->style = style;
}

FILE *line_stream(struct line_writer *writer)
{
	return writer->line.stream;
}

int line_add(struct line_writer *writer, const char *format, ...)
{
	va_list values;

	va_start(values, format);

	int length = vfprintf(writer->line.stream, format, values);

	va_end(values);
	return length;
}

void line_print(struct line_writer *writer, const char *format, ...)
{
	va_list values;

	va_start(values, format);
	vfprintf(writer->line.stream, format, values);
	va_end(values);
	line_end(writer);
}

void line_print_heading(struct line_writer *writer, const char *title)
{
	line_set_style(writer, STYLE_HEADING);
	line_print(writer, "%s", title);
}

void line_print_blank(struct line_writer *writer)
{
	line_end(writer);
}

static size_t line_length(const struct line_writer *writer)
{
	return (size_t)ftello(writer->line.stream);
}

int row_begin_name(struct line_writer *writer, size_t level)
{
	int figures = (int)line_length(writer), indent = 2 * (int)level;

	if (writer->columns && writer->columns < WIDE)
		indent = MIN((int)level, MAX(writer->columns - LEAST_FOR_NAMES - figures, 0));
	line_add(writer, "%*s", indent, "");
	writer->row.name = line_length(writer);
	return figures + 2 * (int)level;
}

void row_begin_module(struct line_writer *writer)
{
	writer->row.module = line_length(writer);
}

void row_begin_notes(struct line_writer *writer)
{
	writer->row.notes = line_length(writer);
}
