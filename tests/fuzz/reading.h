/* What the fuzzers of the trace readers share: all that the commands do with a file. */
#pragma once

#include <stdlib.h>

#include "format/convert.h"
#include "format/trace_file.h"
#include "report/difference.h"
#include "report/dump.h"
#include "report/report.h"
#include "trace/filter.h"
#include "viewer/page.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

struct input {
	struct trace_catalog catalog;
	struct trace_file *file;
	struct filter_options filter;
	uint64_t elapsed;
};

static inline void input_deinit(struct input *input)
{
	trace_file_destroy(input->file);
	trace_catalog_deinit(&input->catalog);
}

static inline int read_input(void *context, struct trace_sink sink)
{
	struct input *input = context;
	CLEANUP(filter_deinit) struct filter filter;

	TRY(filter_init(&filter, &input->filter, &input->catalog, sink));
	return trace_file_read(input->file, filter_sink(&filter))
		       ?: filter_finish(&filter, input->elapsed);
}

/* A file that can be read can also be reported on. */
static inline int report_input(struct input *input, FILE *out)
{
	CLEANUP(analysis_deinit) struct analysis analysis;
	CLEANUP(dump_deinit)
	struct dump dump = { .out = out, .catalog = &input->catalog, .with_times = true };

	analysis_init(&analysis, &input->catalog);
	analysis.detail = "*";
	TRY(read_input(input, analysis_sink(&analysis)));
	if (analysis_finish(&analysis) < 0 || report_text(out, &analysis, DEFAULT_TREES) < 0 ||
	    report_first_screen(out, &analysis) < 0 ||
	    report_json(out, &analysis, DEFAULT_TREES) < 0 ||
	    report_detail(out, &analysis, DEFAULT_TREES) < 0 ||
	    read_input(input, dump_sink(&dump)) < 0)
		abort();
	return 0;
}

/* Nothing differs between a trace and itself. */
static inline void compare_input(struct input *input, FILE *out)
{
	CLEANUP(own_times_deinit) struct own_times times;
	CLEANUP(difference_deinit) struct difference difference = { 0 };

	own_times_init(&times, &input->catalog);
	if (read_input(input, own_times_sink(&times)) < 0 || own_times_finish(&times) < 0 ||
	    difference_init(&difference, &times, &times) < 0 || difference.conclusive ||
	    difference_print(out, &difference, DEFAULT_TREES) < 0)
		abort();
}

static inline int count_events(void *total, uint32_t thread, const struct trace_event *events,
			       size_t count)
{
	(void)thread, (void)events;
	*(uint64_t *)total += count;
	return 0;
}

/* What is written as a trace must read back whole. */
static inline void rewrite_input(struct input *input, const struct writer *writer)
{
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };
	AUTO_FCLOSE FILE *out = tmpfile();
	struct conversion conversion = { &input->catalog, read_input, input, out,
					 .name = "output" };
	uint64_t events = 0;

	if (!out || convert(writer, &conversion) < 0 || !conversion.extent.events)
		return;
	rewind(out);
	if (trace_read(out, "output", &catalog,
		       (struct trace_sink){ .take = count_events, .context = &events }) < 0 ||
	    catalog.truncated || events != conversion.extent.events)
		abort();
}

static inline void view_input(struct input *input, FILE *out, uint64_t max_calls)
{
	struct conversion conversion = { &input->catalog, read_input, input, out, .name = "page" };

	page_write(&conversion, &(struct page_options){ .title = "input",
							.selection = "",
							.max_calls = max_calls });
}

/* The size chooses the output and the filter, so that every file is a seed as it is. */
static inline int fuzz_reader(const uint8_t *bytes, size_t size, const char *format)
{
	const struct writer *const writers[] = { &v2d_writer,	    &v2a_writer,    &classic_writer,
						 &streaming_writer, &chrome_writer, &pprof_writer,
						 &folded_writer };
	const struct writer *writer = writers[size % ARRAY_SIZE(writers)];
	struct reading_options options = { .format = format,
					   .numbers_events = writer->needs_times };
	AUTO_FCLOSE FILE *in = fmemopen((void *)bytes, size, "r");
	AUTO_FCLOSE FILE *out = fopen("/dev/null", "w");
	CLEANUP(input_deinit) struct input input = { 0 };

	if (!in || trace_file_open(in, "input", &options, &input.catalog, &input.file) < 0)
		return 0;
	input.elapsed = trace_catalog_elapsed(&input.catalog);
	if (size % 3 == 0)
		input.filter = (struct filter_options){ .since = 120, .until = 280000 };
	if (report_input(&input, out) < 0)
		return 0;
	compare_input(&input, out);
	rewrite_input(&input, writer);
	if (writer->needs_times && size % 4 == 0)
		view_input(&input, out, 1 + size % 17);
	return 0;
}
