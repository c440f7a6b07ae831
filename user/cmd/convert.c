#include <stddef.h>

#include "base/error.h"
#include "cmd/trace_input.h"

struct convert_settings {
	const struct writer *writer;
	const char *output;
	struct trace_input input;
};

static int set_writer(void *settings, const char *value)
{
	return writer_find(value, &((struct convert_settings *)settings)->writer);
}

static int set_output(void *settings, const char *value)
{
	return parse_output(value, &((struct convert_settings *)settings)->output);
}

static const struct option_spec options[] = {
	{ "to", 0, "FORMAT", "v2/v2a/classic/streaming/chrome/pprof/folded", set_writer },
	{ "output", 'o', "FILE", "the result (standard output)", set_output },
	{ 0 },
};

static int write_with(struct conversion *conversion, const void *writer)
{
	return convert(writer, conversion);
}

static int run(int count, char **arguments)
{
	struct convert_settings settings = { .output = "-" };
	struct operands operands = command_parse(&convert_command, count, arguments, &settings);

	if (!settings.writer) {
		error_set("no format was named; add --to v2, v2a, classic, streaming, chrome, "
			  "pprof or folded");
		exit(command_failed(STATUS_USAGE));
	}
	settings.input.reading.numbers_events = settings.writer->needs_times;

	int result =
		trace_input_open(&settings.input, &operands)
			?: trace_input_write(&settings.input, settings.output,
					     settings.writer->is_text, write_with, settings.writer);

	trace_input_deinit(&settings.input);
	return command_status(result);
}

const struct command convert_command = {
	.name = "convert",
	.usage = "tracer convert [OPTIONS] [FILE] --to FORMAT -o OUT",
	.summary = "Write a trace in another format.",
	.examples = "tracer convert --to classic -o studio.trace\n"
		    "tracer convert anr.txt --to v2 -o perfetto.trace\n"
		    "tracer convert --to folded --thread main | flamegraph.pl > main.svg",
	.groups = { { options, 0 }, { input_options, offsetof(struct convert_settings, input) } },
	.run = run,
};
