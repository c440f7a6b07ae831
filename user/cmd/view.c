#include <inttypes.h>
#include <limits.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "cmd/comparison.h"
#include "cmd/desktop.h"
#include "viewer/page.h"

/* A browser holds no text of over 512 MB. */
#define MAX_CALLS_IN_PAGE 10000000

struct view_settings {
	const char *output;
	bool stays_closed;
	uint64_t max_calls;
	struct trace_input input;
	struct page_baseline baseline; /* with two traces */
};

static int set_output(void *settings, const char *value)
{
	return parse_output(value, &((struct view_settings *)settings)->output);
}

static int set_no_open(void *settings, const char *value)
{
	(void)value;
	((struct view_settings *)settings)->stays_closed = true;
	return 0;
}

static int set_max_calls(void *settings, const char *value)
{
	uint64_t *most = &((struct view_settings *)settings)->max_calls;

	if (units_parse_size(value, most) < 0 || *most < 1 || *most > MAX_CALLS_IN_PAGE)
		return fail(EINVAL, "'%s' is not a count from 1 to %d", value, MAX_CALLS_IN_PAGE);
	return 0;
}

static const struct option_spec options[] = {
	{ "output", 'o', "FILE", "HTML file to write (TRACE.html)", set_output },
	{ "no-open", 0, NULL, "do not open it in a browser", set_no_open },
	{ "max-calls", 0, "COUNT", "most calls to show in the timeline (1000000)", set_max_calls },
	{ 0 },
};

static void print_patterns(FILE *out, const char *option, const struct patterns *patterns)
{
	vec_for_each(pattern, &patterns->list) {
		fprintf(out, " %s '", option);
		text_print(out, *pattern);
		fputc('\'', out);
	}
}

/* In full, since rounding would name another range. */
static void print_time(FILE *out, const char *option, uint64_t ns)
{
	uint64_t fraction = ns % SECOND;
	int digits = 9;

	for (; digits && fraction % 10 == 0; digits--)
		fraction /= 10;
	if (ns)
		fprintf(out, " %s %" PRIu64 "%s%.*" PRIu64 "s", option, (uint64_t)(ns / SECOND),
			digits ? "." : "", digits, fraction);
}

/* A page gets passed around, so it says which part of the trace it has. */
static int describe_selection(const struct filter_options *filter, char **text)
{
	size_t size;
	FILE *out = open_memstream(text, &size);

	if (!out)
		return fail_memory();
	print_patterns(out, "--thread", &filter->threads);
	print_patterns(out, "-f", &filter->functions);
	print_patterns(out, "-x", &filter->excluded);
	print_time(out, "--since", filter->since);
	print_time(out, "--until", filter->until);
	return fclose(out) == 0 ? 0 : fail_memory();
}

static int write_page(struct conversion *conversion, const void *context)
{
	const struct view_settings *settings = context;
	AUTO_FREE char *selection = NULL;
	char title[4 * NAME_MAX + 1];

	text_escape(basename(settings->input.name), title, sizeof(title));
	TRY(describe_selection(&settings->input.filter, &selection));
	return page_write(conversion,
			  &(struct page_options){
				  title, selection, settings->max_calls, &settings->input.filter,
				  settings->baseline.difference ? &settings->baseline : NULL });
}

/* "app.trace.gz" gives "app.html". */
static void name_page(const char *trace_path, char *path, size_t size)
{
	static const char *const suffixes[] = { ".trace", ".trace.gz" };
	const char *name = basename(trace_path);
	size_t length = strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (text_ends_with(name + 1, suffixes[i]))
			length -= strlen(suffixes[i]);
	snprintf(path, size, "%.*s.html", (int)length, name);
}

static int write_and_open(struct view_settings *settings)
{
	struct trace_input *input = &settings->input;
	char default_path[PATH_MAX];
	const char *path = settings->output ?: default_path;

	name_page(input->reading.path ?: DEFAULT_TRACE_PATH, default_path, sizeof(default_path));
	TRY(trace_input_write(input, path, true, write_page, settings));
	if (!settings->stays_closed && strcmp(path, "-") != 0)
		desktop_open_page(path);
	return 0;
}

/* The page would take its place, and of two inputs trace_input_write() guards only its own. */
static int check_not_output(const struct trace_input *input, const char *output)
{
	struct stat other;

	if (output && stat(output, &other) == 0 && trace_input_is_file(input, &other))
		return fail(EEXIST, "%s is one of the traces; choose another path with -o", output);
	return 0;
}

static int view_change(struct view_settings *settings, struct trace_input *before,
		       const struct operands *operands)
{
	CLEANUP(comparison_deinit) struct comparison comparison = { 0 };
	char title[4 * NAME_MAX + 1];

	TRY(comparison_read(&comparison, before, &settings->input, operands));
	TRY(check_not_output(before, settings->output));
	text_escape(basename(before->name), title, sizeof(title));
	settings->baseline = (struct page_baseline){ title, trace_input_conversion(before),
						     &comparison.difference };
	return write_and_open(settings);
}

static int view(struct view_settings *settings, const struct operands *operands)
{
	if (operands->count != 2)
		return trace_input_open(&settings->input, operands) ?: write_and_open(settings);

	struct trace_input before = { .filter = settings->input.filter,
				      .reading = settings->input.reading };
	int result = view_change(settings, &before, operands);

	/* The filter is the other input's to free. */
	before.filter = (struct filter_options){ 0 };
	trace_input_deinit(&before);
	return result;
}

static int run(int count, char **arguments)
{
	struct view_settings settings = { .max_calls = DEFAULT_CALLS_IN_PAGE,
					  .input.reading.numbers_events = true };
	struct operands operands = command_parse(&view_command, count, arguments, &settings);
	int result = view(&settings, &operands);

	trace_input_deinit(&settings.input);
	return command_status(result);
}

const struct command view_command = {
	.name = "view",
	.usage = "tracer view [OPTIONS] [FILE|DIR | BEFORE AFTER]",
	.summary = "Open a trace, or what changed between two, in a browser.",
	.examples = "tracer view\n"
		    "tracer view before.trace after.trace\n"
		    "tracer view app.trace --thread main --since 1s --until 1.5s -o main.html",
	.groups = { { options, 0 }, { input_options, offsetof(struct view_settings, input) } },
	.run = run,
};
