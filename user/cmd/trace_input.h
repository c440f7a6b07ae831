/* The trace that a reading command was given, and the part of it that is wanted. */
#pragma once

#include <sys/stat.h>

#include "cmd/command.h"
#include "format/convert.h"
#include "format/trace_file.h"
#include "trace/filter.h"

/* A zeroed one is ready for the options. */
struct trace_input {
	struct filter_options filter;
	struct reading_options reading;
	const char *name;
	FILE *stream;
	struct trace_file *file;
	struct trace_catalog catalog;
	bool was_read;
	uint64_t elapsed; /* as the file has it, since writers change the summary */
};

extern const struct option_spec input_options[];

/* Opens the one operand, or the default; "-" is standard input. Exits with a usage error if there
 * are more. */
int trace_input_open(struct trace_input *input, const struct operands *operands);
void trace_input_deinit(struct trace_input *input);
int trace_input_read(struct trace_input *input, struct trace_sink sink);
/* Whether it is being read from that regular file. */
bool trace_input_is_file(const struct trace_input *input, const struct stat *other);
/* To standard output. */
struct conversion trace_input_conversion(struct trace_input *input);

/* Has `write` make a file, or with "-" standard output, from the trace. */
int trace_input_write(struct trace_input *input, const char *path, bool is_text,
		      int (*write)(struct conversion *conversion, const void *context),
		      const void *context);
