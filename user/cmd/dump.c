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

struct dump_settings {
	struct dump dump;
	struct trace_input input;
};

static int run(int count, char **arguments)
{
	struct dump_settings settings = { .dump = { .out = stdout,
						    .catalog = &settings.input.catalog },
					  .input.reading.is_read_once = true };
	struct operands operands = command_parse(&dump_command, count, arguments, &settings);
	int result = trace_input_open(&settings.input, &operands)
			     ?: trace_input_read(&settings.input, dump_sink(&settings.dump));

	dump_deinit(&settings.dump);
	trace_input_deinit(&settings.input);
	return command_status(result);
}

const struct command dump_command = {
	.name = "dump",
	.usage = "tracer dump [OPTIONS] [FILE]",
	.summary = "Print a trace's events, one to a line.",
	.examples = "tracer dump | less\n"
		    "tracer dump --times --tids out.trace",
	.groups = { { options, 0 }, { input_options, offsetof(struct dump_settings, input) } },
	.run = run,
};
