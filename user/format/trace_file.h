/* Any method trace, whatever its format and wrapping. docs/formats.md lists them. */
#pragma once

#include "base/cleanup.h"
#include "format/source.h"
#include "trace/catalog.h"
#include "trace/events.h"

struct trace_file;

struct reading_options {
	const char *path;   /* beside which a summary may be, or NULL */
	const char *format; /* NULL to go by the bytes */
	/* The events will be read only once, and names may turn up as they go by. A pipe then needs
	 * no copy. */
	bool is_read_once;
	bool numbers_events; /* gives each event of a dump without times a microsecond */
};

/* Fills the catalog. A file that was cut off gives what is whole, and sets `truncated` there. */
int trace_file_open(FILE *stream, const char *name, const struct reading_options *options,
		    struct trace_catalog *catalog, struct trace_file **file);
void trace_file_destroy(struct trace_file *file);
DEFINE_CLEANUP(trace_file)

int trace_file_read(struct trace_file *file, struct trace_sink sink);
/* What the user should know of how it was read. NULL after the last. */
const char *trace_file_remark(const struct trace_file *file, size_t index);

/* Opens and reads. */
int trace_read(FILE *stream, const char *name, struct trace_catalog *catalog,
	       struct trace_sink sink);
int trace_format_check(const char *name);
