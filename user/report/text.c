/* Puts the text report together: all of it, or what fits on one screen. */
#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "report/report.h"
#include "trace/vocabulary.h"

/* Of 40, as a recording prints three more. */
#define SCREEN_LINES 37
#define MAX_ORIGIN_LINES 2
#define MAX_FOOTER_LINES 15
#define FIRST_SCREEN_ROWS 6

static void print_origin(struct line_writer *out, const struct trace_catalog *catalog)
{
	const char *command = trace_catalog_text(catalog, KEY_COMMAND),
		   *host = trace_catalog_text(catalog, KEY_HOST),
		   *program = trace_catalog_text(catalog, KEY_PROGRAM);
	time_t began = (time_t)(trace_catalog_start_date(catalog) / SECOND);
	char date[64] = "", cut[120];
	struct tm parts;

	if (!command)
		return;
	if (began && localtime_r(&began, &parts))
		strftime(date, sizeof(date), "%F %T %Z: ", &parts);
	if (program && host)
		line_add(out, "%s on %s, ", program, host);

	size_t length = text_escape(command, cut, sizeof(cut));

	line_print(out, "%s%s%s", date, cut, command[length] ? "..." : "");
}

static void print_naming_hint(struct line_writer *out, const struct trace_catalog *catalog)
{
	const char *file = trace_catalog_text(catalog, KEY_UNNAMED_FILE),
		   *package = trace_catalog_text(catalog, KEY_UNNAMED_PACKAGE);

	if (file)
		line_print(
			out,
			"Some functions of %s have no names; install %s, or set DEBUGINFOD_URLS, "
			"and record again.",
			trace_catalog_file_name(catalog, file), package ?: "its debug symbols");
}

static void print_brief_ending(struct line_writer *out, const struct analysis *analysis)
{
	size_t last = line_writer_count(out) + MAX_FOOTER_LINES;

	line_print_blank(out);
	report_footer(out, analysis, true);
	print_naming_hint(out, analysis->catalog);
	if (line_writer_count(out) > last) {
		line_writer_keep(out, last - 1);
		line_print(out, "  ...");
	}
	line_print(out, "More: tracer report --full, tracer view");
}

bool report_has_slow_work(const struct incidents *incidents)
{
	vec_for_each(incident, &incidents->list)
		if (incident->cause != CAUSE_TRACER)
			return true;
	return false;
}

int report_first_screen(FILE *stream, const struct analysis *analysis)
{
	CLEANUP(line_writer_deinit) struct line_writer out = { 0 };

	TRY(line_writer_init(&out, stream));
	print_brief_ending(&out, analysis);

	size_t last_line = SCREEN_LINES - line_writer_count(&out);

	line_writer_keep(&out, 0);
	print_origin(&out, analysis->catalog);
	line_writer_keep(&out, MAX_ORIGIN_LINES);
	if (trace_catalog_text(analysis->catalog, KEY_INCIDENTS))
		report_incidents(&out, analysis->catalog, &analysis->incidents, last_line);
	TRY(report_calls(&out, analysis, FIRST_SCREEN_ROWS, last_line));
	line_writer_keep(&out, last_line);
	print_brief_ending(&out, analysis);
	return line_writer_finish(&out);
}

int report_text(FILE *stream, const struct analysis *analysis, size_t max_trees)
{
	CLEANUP(line_writer_deinit) struct line_writer out = { 0 };

	TRY(line_writer_init(&out, stream));
	print_origin(&out, analysis->catalog);
	if (trace_catalog_text(analysis->catalog, KEY_INCIDENTS))
		report_incidents(&out, analysis->catalog, &analysis->incidents, ALL_LINES);
	TRY(report_calls(&out, analysis, max_trees, ALL_LINES));
	line_print_blank(&out);
	report_footer(&out, analysis, false);
	print_naming_hint(&out, analysis->catalog);
	return line_writer_finish(&out);
}
