#include "viewer/page_text.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "report/difference.h"
#include "report/report.h"

struct lines {
	struct memory_stream memory;
	struct line_writer writer;
};

static int lines_init(struct lines *lines)
{
	lines->memory.stream = open_memstream(&lines->memory.text, &lines->memory.size);
	return lines->memory.stream ? line_writer_init(&lines->writer, lines->memory.stream)
				    : fail_memory();
}

static void lines_deinit(struct lines *lines)
{
	line_writer_deinit(&lines->writer);
	cleanup_stream(&lines->memory.stream);
	free(lines->memory.text);
}

/* As an array, without the blank ones. */
static int write_lines(struct json_writer *json, const char *key, struct lines *lines)
{
	TRY(line_writer_finish(&lines->writer));
	if (fflush(lines->memory.stream) != 0)
		return fail_memory();
	json_open(json, key, '[');
	for (char *rest, *line = strtok_r(lines->memory.text, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		json_text(json, NULL, line);
	json_close(json, ']');
	return 0;
}

/* A file that was cut off has lost the summary that the footer is made from. */
int page_text_write_footer(struct json_writer *json, const struct trace_catalog *catalog,
			   uint64_t events)
{
	CLEANUP(lines_deinit) struct lines lines = { 0 };

	TRY(lines_init(&lines));
	if (!trace_catalog_is_cut_off(catalog))
		report_summary(&lines.writer, catalog, events, false);
	return write_lines(json, "account", &lines);
}

int page_text_write_incidents(struct json_writer *json, const struct trace_catalog *catalog,
			      const struct incidents *incidents)
{
	size_t number = 0;

	report_incidents_json(json, incidents);
	json_open(json, "incidentLines", '[');
	vec_for_each(incident, &incidents->list) {
		CLEANUP(lines_deinit) struct lines lines = { 0 };

		TRY(lines_init(&lines));
		if (incident->cause != CAUSE_TRACER)
			report_incident(&lines.writer, catalog, incident, ++number);
		TRY(write_lines(json, NULL, &lines));
	}
	json_close(json, ']');
	return 0;
}

int page_text_write_difference(struct json_writer *json, const struct difference *difference)
{
	CLEANUP(lines_deinit) struct lines lines = { 0 };

	TRY(lines_init(&lines));
	difference_write_json(json, "difference", difference);
	difference_print_caveats(&lines.writer, difference);
	return write_lines(json, "caveats", &lines);
}
