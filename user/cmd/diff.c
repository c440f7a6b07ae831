#include "base/error.h"
#include "base/units.h"
#include "cmd/comparison.h"
#include "report/difference.h"

#define DEFAULT_ROWS 15

struct diff_settings {
	bool as_json;
	uint64_t rows;
};

static int set_json(void *settings, const char *value)
{
	(void)value;
	((struct diff_settings *)settings)->as_json = true;
	return 0;
}

static int set_top(void *settings, const char *value)
{
	uint64_t *rows = &((struct diff_settings *)settings)->rows;

	return units_parse_size(value, rows) == 0 && *rows
		       ? 0
		       : fail(EINVAL, "'%s' is not a count; give a number from 1 up", value);
}

static const struct option_spec options[] = {
	{ "json", 0, NULL, "print JSON, with every function", set_json },
	{ "top", 0, "COUNT", "show this many functions (15)", set_top },
	{ 0 },
};

static int compare(const struct diff_settings *settings, const struct operands *operands)
{
	CLEANUP(trace_input_deinit) struct trace_input before = { .reading.is_read_once = true };
	CLEANUP(trace_input_deinit) struct trace_input after = { .reading.is_read_once = true };
	CLEANUP(comparison_deinit) struct comparison comparison = { 0 };

	TRY(comparison_read(&comparison, &before, &after, operands));
	if (!settings->as_json)
		return difference_print(stdout, &comparison.difference, settings->rows);
	difference_write_json(&(struct json_writer){ .out = stdout }, NULL, &comparison.difference);
	return 0;
}

static int run(int count, char **arguments)
{
	struct diff_settings settings = { .rows = DEFAULT_ROWS };
	struct operands operands = command_parse(&diff_command, count, arguments, &settings);

	if (operands.count == 2)
		return command_status(compare(&settings, &operands));
	error_set("name two traces, as in 'tracer diff before.trace after.trace'");
	return command_failed(STATUS_USAGE);
}

const struct command diff_command = {
	.name = "diff",
	.usage = "tracer diff [OPTIONS] BEFORE AFTER",
	.summary = "Say which functions got slower or faster between two traces.",
	.examples = "tracer diff tracer.trace.old tracer.trace\n"
		    "tracer diff --json v1.trace v2.trace",
	.groups = { { options, 0 } },
	.run = run,
};
