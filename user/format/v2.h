/* ART's V2 block format, and the writer of its layout D. docs/trace-format.md describes it. */
#pragma once

#include <stdio.h>

#include "trace/catalog.h"
#include "trace/events.h"

#define V2_FORMAT_NAME "v2"
#define V2_MAGIC "SLOW"
#define V2_VERSION_ONE_CLOCK 4
#define V2_VERSION_TWO_CLOCKS 5
/* The last two bytes of our headers. The summary says the clock too, but comes last, if at all. */
#define V2_MARK "tr"
#define V2_MARK_CPU_ONLY "tc"
#define V2_HEADER_SIZE 32
#define V2_FREQUENCY_OFFSET 22
#define V2_ENTRIES_HEADER_SIZE 11

enum v2_tag {
	V2_THREAD,
	V2_METHOD,
	V2_ENTRIES,
	V2_SUMMARY,
};

#define V2_LONGEST_TEXT UINT16_MAX

/* The same in every layout. The last two return the text's length. */
unsigned v2_version(const struct trace_catalog *catalog);
size_t v2_format_method(const struct trace_method *method, char text[V2_LONGEST_TEXT]);
int v2_format_summary(const struct trace_catalog *catalog, char text[V2_LONGEST_TEXT]);

struct v2_writer;

/* The writer declares each of the catalog's names before its first use. `name` is for messages. */
int v2_writer_create(FILE *stream, const char *name, const struct trace_catalog *catalog,
		     struct v2_writer **writer);
void v2_writer_destroy(struct v2_writer *writer);
DEFINE_CLEANUP(v2_writer)

struct trace_sink v2_writer_sink(struct v2_writer *writer);
/* Writes the header if that is due, and all that the stream is holding. */
int v2_writer_flush(struct v2_writer *writer);
/* Writes the names that no event used and the summary, and flushes. */
int v2_writer_finish(struct v2_writer *writer);
