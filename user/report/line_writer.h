/*
 * Lays out a report's lines. A pipe gets each line whole. On a terminal, long lines wrap with a
 * hanging indent, a table's names are shortened to fit, and there is colour unless NO_COLOR is set.
 */
#pragma once

#include <locale.h>
#include <stdbool.h>
#include <stdio.h>

enum line_style {
	STYLE_PLAIN,
	STYLE_HEADING,
	STYLE_THREAD,
	STYLE_WARNING,
	STYLE_INFERRED,
};

struct memory_stream {
	FILE *stream;
	char *text;
	size_t size;
};

struct line_writer {
	FILE *out;
	int columns; /* 0 unless `out` is a terminal */
	bool has_colour;
	locale_t utf8;
	struct memory_stream finished, line;

	/* Of the current line. */
	enum line_style style;
	struct row_parts {
		size_t name, module, notes; /* offsets, or 0 for a part that it does not have */
	} row;
};

int line_writer_init(struct line_writer *writer, FILE *out);
void line_writer_deinit(struct line_writer *writer);
/* Writes all the lines in one piece, as a traced command may be writing to the same stream. */
int line_writer_finish(struct line_writer *writer);

/* The lines so far as they will be shown, so after wrapping. */
size_t line_writer_count(struct line_writer *writer);
/* Takes back all but the first so many. */
void line_writer_keep(struct line_writer *writer, size_t count);

/* These add a whole line. */
void line_print(struct line_writer *writer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void line_print_heading(struct line_writer *writer, const char *title);
void line_print_blank(struct line_writer *writer);

/* These build a line in parts. The style may be set at any time before the line ends. */
void line_set_style(struct line_writer *writer, enum line_style style);
/* Returns the number of bytes added. */
int line_add(struct line_writer *writer, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* What is printed to this is added to the current line. It must hold no line feed. */
FILE *line_stream(struct line_writer *writer);
void line_end(struct line_writer *writer);

/*
 * A table's row is its figures, then a name, and optionally the name's module and notes. Calling
 * this after the figures makes the line a row, with its name indented by `level` steps. Returns the
 * column at which the name begins on a pipe.
 */
int row_begin_name(struct line_writer *writer, size_t level);
/* These have no effect on a line that is not a row. */
void row_begin_module(struct line_writer *writer);
void row_begin_notes(struct line_writer *writer);
