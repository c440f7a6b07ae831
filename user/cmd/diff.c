#include <string.h>

#include "base/error.h"
#include "base/units.h"
#include "cmd/trace_input.h"
#include "report/difference.h"

#define DEFAULT_ROWS 15

struct diff_settings {
	bool as_json;
	uint64_t rows;
};

struct side {
	struct trace_input input;
	struct own_times times;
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

static void side_deinit(struct side *side)
{
	own_times_deinit(&side->times);
	trace_input_deinit(&side->input);
}

static int read_side(struct side *side, char **path)
{
	side->input.reading.is_read_once = true;
	own_times_init(&side->times, &side->input.catalog);
	TRY(trace_input_open(&side->input, &(struct operands){ .items = path, .count = 1 }));
	TRY(trace_input_read(&side->input, own_times_sink(&side->times)));
	if (side->input.catalog.clock == CLOCK_IS_NONE || side->input.catalog.has_made_up_times)
		return fail(EINVAL, "%s has no times to compare; name a trace that has",
			    side->input.name);
	return own_times_finish(&side->times);
}

static int compare(const struct diff_settings *settings, char **paths)
{
	CLEANUP(side_deinit) struct side before = { 0 };
	CLEANUP(side_deinit) struct side after = { 0 };
	CLEANUP(difference_deinit) struct difference difference = { 0 };

	TRY(read_side(&before, paths));
	TRY(read_side(&after, paths + 1));
	if ((before.input.catalog.clock == CLOCK_IS_CPU) !=
	    (after.input.catalog.clock == CLOCK_IS_CPU))
		return fail(EINVAL, "one trace has only CPU times, and the other has wall times; "
				    "record both with the same --clock");
	TRY(difference_init(&difference, &before.times, &after.times));
	if (!settings->as_json)
		return difference_print(stdout, &difference, settings->rows);
	difference_write_json(stdout, &difference);
	return 0;
}

static int run(int count, char **arguments)
{
	struct diff_settings settings = { .rows = DEFAULT_ROWS };
	struct operands operands = command_parse(&diff_command, count, arguments, &settings);

	if (operands.count != 2)
		error_set("name two traces, as in 'tracer diff before.trace after.trace'");
	else if (strcmp(operands.items[0], "-") == 0 && strcmp(operands.items[1], "-") == 0)
		error_set("only one trace can come from standard input; name a file for the other");
	else
		return command_status(compare(&settings, operands.items));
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
