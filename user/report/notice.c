#include "report/notice.h"

#include <inttypes.h>
#include <limits.h>

#include "base/clock.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/units.h"
#include "report/cause_text.h"

#define LONGEST_REQUEST 120

struct date_text date_text(uint64_t date, bool for_programs)
{
	time_t seconds = (time_t)(date / SECOND);
	struct date_text date_text = { "" };
	struct tm parts = { 0 };

	(for_programs ? gmtime_r : localtime_r)(&seconds, &parts);

	size_t length = strftime(date_text.text, sizeof(date_text.text),
				 for_programs ? "%FT%T" : "%F %T", &parts);

	snprintf(date_text.text + length, sizeof(date_text.text) - length, ".%03" PRIu64 "%s",
		 date % SECOND / MILLISECOND, for_programs ? "Z" : "");
	return date_text;
}

static int write_description(FILE *stream, const struct incident *incident)
{
	CLEANUP(line_writer_deinit) struct line_writer out = { 0 };

	TRY(line_writer_init(&out, stream));
	cause_and_function_add(&out, &(struct trace_catalog){ 0 }, incident);
	line_end(&out);
	return line_writer_finish(&out);
}

int incident_describe(const struct incident *incident, char **text)
{
	size_t size;
	FILE *stream = open_memstream(text, &size);

	if (!stream)
		return fail_memory();

	int result = write_description(stream, incident);

	if (fclose(stream) != 0)
		return fail_memory();
	if (size)
		(*text)[size - 1] = '\0';
	return result;
}

static void write_text(FILE *out, const struct notice *notice, const char *description,
		       const char *path)
{
	const struct occurrence *occurrence = notice->occurrence;
	const char *request = occurrence_text(notice->incident, occurrence, FACT_REQUEST);
	char cut[LONGEST_REQUEST];

	fprintf(out, "%s %s (%" PRIu32 "): %s%s: %s", date_text(occurrence->start, false).text,
		notice->target, occurrence->pid,
		notice->is_ongoing	     ? "stalled, so far "
		: occurrence->is_lower_bound ? "at least "
					     : "",
		TIME_TEXT(occurrence->duration), description);
	if (request) {
		size_t length = text_escape(request, cut, sizeof(cut));

		fprintf(out, "; serving %s%s", cut, request[length] ? "..." : "");
	}
	if (notice->usual_ns)
		fprintf(out, "; usually up to %s", TIME_TEXT(notice->usual_ns));
	if (notice->count > 1)
		fprintf(out, "; %" PRIu64 " times so far", notice->count);
	fprintf(out, "%s%s\n", path ? "; " : "", path ?: "");
}

static void write_json(FILE *out, const struct notice *notice, const char *description,
		       const char *path)
{
	const struct incident *incident = notice->incident;
	const struct occurrence *occurrence = notice->occurrence;
	const struct trace_method *function = incident_function(incident);
	struct json_writer json = { .out = out, .is_compact = true };
	char id[16];

	snprintf(id, sizeof(id), "%08" PRIx32, notice->id);
	json_open(&json, NULL, '{');
	json_text(&json, "time", date_text(occurrence->start, true).text);
	json_text(&json, "target", notice->target);
	json_unsigned(&json, "pid", occurrence->pid);
	json_unsigned(&json, "tid", occurrence->tid);
	json_unsigned(&json, "duration_ns", occurrence->duration);
	json_bool(&json, "lower_bound", occurrence->is_lower_bound);
	json_bool(&json, "ongoing", notice->is_ongoing);
	json_text(&json, "id", id);
	json_unsigned(&json, "count", notice->count);
	json_unsigned(&json, "usual_ns", notice->usual_ns);
	json_text(&json, "cause", cause_name(incident->cause));
	json_text(&json, "function", function ? function->text.name : NULL);
	json_text(&json, "text", description);
	json_text(&json, "request", occurrence_text(incident, occurrence, FACT_REQUEST));
	json_text(&json, "trace", path);
	json_open(&json, "stack", '[');
	vec_for_each(frame, &incident->stack)
		json_text(&json, NULL, frame->text.name);
	json_close(&json, ']');
	json_close(&json, '}');
}

int notice_line(const struct notice *notice, const char *path, bool as_json, char **line)
{
	AUTO_FREE char *description = NULL;
	char escaped[2 * PATH_MAX];
	size_t size;

	TRY(incident_describe(notice->incident, &description));
	text_escape(path ?: "", escaped, sizeof(escaped));

	FILE *out = open_memstream(line, &size);

	if (!out)
		return fail_memory();
	(as_json ? write_json : write_text)(out, notice, description, path ? escaped : NULL);
	return fclose(out) == 0 ? 0 : fail_memory();
}
