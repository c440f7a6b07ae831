#include "report/report.h"

#include <strings.h>

#include "base/error.h"
#include "base/units.h"
#include "cmd/trace_input.h"

#define MAX_TREES 1000

struct report_settings {
	bool as_json, is_full;
	uint64_t trees;
	const char *detail;
	enum sort_key sort_key;
	bool sort_key_is_chosen;
	bool on_wall_clock, on_cpu_clock;
	struct trace_input input;
};

static int set_json(void *settings, const char *value)
{
	(void)value;
	((struct report_settings *)settings)->as_json = true;
	return 0;
}

static int set_full(void *settings, const char *value)
{
	(void)value;
	((struct report_settings *)settings)->is_full = true;
	return 0;
}

static int set_top(void *settings, const char *value)
{
	uint64_t *trees = &((struct report_settings *)settings)->trees;

	set_full(settings, NULL);
	if (units_parse_size(value, trees) < 0 || *trees < 1 || *trees > MAX_TREES)
		return fail(EINVAL, "'%s' is not a count from 1 to %d", value, MAX_TREES);
	return 0;
}

static int set_detail(void *settings, const char *value)
{
	((struct report_settings *)settings)->detail = value;
	return 0;
}

static int set_sort_key(void *settings, const char *value)
{
	((struct report_settings *)settings)->sort_key_is_chosen = true;
	for (enum sort_key key = 0; key < SORT_KEYS; key++) {
		((struct report_settings *)settings)->sort_key = key;
		if (strcasecmp(value, sort_key_name(key)) == 0)
			return 0;
	}
	return fail(EINVAL,
		    "'%s' is not a column; write total, self, calls, median, p99, max or name",
		    value);
}

static int set_clock(void *context, const char *value)
{
	struct report_settings *settings = context;

	settings->on_wall_clock = strcasecmp(value, trace_clock_name(CLOCK_IS_WALL)) == 0;
	settings->on_cpu_clock = strcasecmp(value, trace_clock_name(CLOCK_IS_CPU)) == 0 ||
				 strcasecmp(value, "cpu") == 0;
	return settings->on_wall_clock || settings->on_cpu_clock
		       ? 0
		       : fail(EINVAL, "'%s' is not a clock; write wall or thread-cpu", value);
}

static const struct option_spec options[] = {
	{ "full", 0, NULL, "print the whole report, not its first screen", set_full },
	{ "json", 0, NULL, "print JSON, with every function", set_json },
	{ "top", 0, "COUNT", "show this many call trees and functions (10)", set_top },
	{ "sort", 0, "COLUMN", "total, self, calls, median, p99, max or name", set_sort_key },
	{ "clock", 0, "CLOCK", "wall or thread-cpu if the trace has both (wall)", set_clock },
	{ "detail", 0, "GLOB", "a function's callers, callees and histogram", set_detail },
	{ 0 },
};

static int choose_clock(struct report_settings *settings)
{
	enum trace_clock clock = settings->input.catalog.clock,
			 wanted = settings->on_cpu_clock ? CLOCK_IS_CPU : CLOCK_IS_WALL;

	settings->input.filter.on_cpu_clock = settings->on_cpu_clock && clock == CLOCK_IS_DUAL;
	if ((settings->on_wall_clock || settings->on_cpu_clock) && clock != CLOCK_IS_DUAL &&
	    clock != wanted)
		return fail(EINVAL, "%s has no %s clock; drop --clock, or record with --clock dual",
			    settings->input.name, trace_clock_name(wanted));
	return 0;
}

static int report(struct report_settings *settings, const struct operands *operands)
{
	struct trace_input *input = &settings->input;
	CLEANUP(analysis_deinit) struct analysis analysis;

	analysis_init(&analysis, &input->catalog);
	analysis.detail = settings->detail;
	analysis.sort_key = settings->sort_key;
	analysis.sort_key_is_chosen = settings->sort_key_is_chosen;
	TRY(trace_input_open(input, operands));
	TRY(choose_clock(settings));
	TRY(trace_input_read(input, analysis_sink(&analysis)));
	input->catalog.clock = input->filter.on_cpu_clock ? CLOCK_IS_CPU : input->catalog.clock;
	TRY(analysis_finish(&analysis));
	filter_incidents(&input->filter, &input->catalog, &analysis.incidents);
	if (analysis.detail && !analysis_has_detail(&analysis))
		return fail(ENOENT,
			    "no call of '%s' is in the trace; 'tracer report --json' lists the "
			    "functions",
			    analysis.detail);
	if (settings->as_json)
		return report_json(stdout, &analysis, settings->trees);
	if (analysis.detail)
		return report_detail(stdout, &analysis, settings->trees);
	if (settings->is_full || settings->sort_key_is_chosen)
		return report_text(stdout, &analysis, settings->trees);
	return report_first_screen(stdout, &analysis);
}

static int run(int count, char **arguments)
{
	struct report_settings settings = { .trees = DEFAULT_TREES,
					    .input.reading.is_read_once = true };
	struct operands operands = command_parse(&report_command, count, arguments, &settings);
	int result = report(&settings, &operands);

	trace_input_deinit(&settings.input);
	return command_status(result);
}

const struct command report_command = {
	.name = "report",
	.usage = "tracer report [OPTIONS] [FILE|DIR]",
	.summary = "Print a trace's slow work, lost events and overhead.",
	.examples = "tracer report\n"
		    "tracer report --sort p99 --thread main --until 2s app.trace.gz\n"
		    "tracer report --detail parse\n"
		    "tracer report --json out.trace",
	.groups = { { options, 0 }, { input_options, offsetof(struct report_settings, input) } },
	.run = run,
};
