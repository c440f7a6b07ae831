#include "report/dump.h"

#include "cmd/trace_input.h"

static int set_times(void *dump, const char *value)
{
	(void)value;
	((struct dump *)dump)->with_times = true;
	return 0;
}

static int set_tids(void *dump, const char *value)
{
	(void)value;
	((struct dump *)dump)->with_tids = true;
	return 0;
}

static const struct option_spec options[] = {
	{ "times", 0, NULL, "begin each line with seconds since the start", set_times },
	{ "tids", 0, NULL, "add the thread's id, since names can repeat", set_tids },
	{ 0 },
};

static int run(int count, char **arguments)
{
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };
	CLEANUP(dump_deinit) struct dump dump = { .out = stdout, .catalog = &catalog };
	struct operands operands = command_parse(&dump_command, count, arguments, &dump);

	return command_status(
		trace_input_read(trace_input_path(&operands), &catalog, dump_sink(&dump)));
}

const struct command dump_command = {
	.name = "dump",
	.usage = "tracer dump [OPTIONS] [FILE]",
	.summary = "Print a trace's events, one to a line.",
	.examples = "tracer dump | less\n"
		    "tracer dump --times --tids out.trace",
	.groups = { { options, 0 } },
	.run = run,
};
