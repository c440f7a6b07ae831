#include "report/report.h"

#include "base/error.h"
#include "base/units.h"
#include "cmd/trace_input.h"

#define MOST_TREES 1000

struct report_settings {
	bool as_json;
	uint64_t trees;
};

static int set_json(void *settings, const char *value)
{
	(void)value;
	((struct report_settings *)settings)->as_json = true;
	return 0;
}

static int set_top(void *settings, const char *value)
{
	uint64_t *trees = &((struct report_settings *)settings)->trees;

	if (units_parse_size(value, trees) < 0 || *trees < 1 || *trees > MOST_TREES)
		return fail(EINVAL, "'%s' is not a count from 1 to %d", value, MOST_TREES);
	return 0;
}

static const struct option_spec options[] = {
	{ "json", 0, NULL, "print JSON, with every function", set_json },
	{ "top", 0, "COUNT", "show this many call trees (10)", set_top },
	{ 0 },
};

static int report(const char *path, const struct report_settings *settings)
{
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };
	CLEANUP(analysis_deinit) struct analysis analysis;

	analysis_init(&analysis, &catalog);
	TRY(trace_input_read(path, &catalog, analysis_sink(&analysis)));
	TRY(analysis_finish(&analysis));
	return (settings->as_json ? report_json : report_text)(stdout, &analysis, settings->trees);
}

static int run(int count, char **arguments)
{
	struct report_settings settings = { .trees = DEFAULT_TREES };
	struct operands operands = command_parse(&report_command, count, arguments, &settings);

	return command_status(report(trace_input_path(&operands), &settings));
}

const struct command report_command = {
	.name = "report",
	.usage = "tracer report [OPTIONS] [FILE]",
	.summary = "Print a trace's slowest calls, and what its recording missed and cost.",
	.examples = "tracer report\n"
		    "tracer report --json out.trace",
	.groups = { { options, 0 } },
	.run = run,
};
