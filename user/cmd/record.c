/* The command without a name. */
#include <stddef.h>

#include "cmd/overlap.h"
#include "cmd/picker.h"
#include "cmd/session.h"
#include "kernel/privileges.h"

/* Two that start at once each find nothing running, so the slower one asks again. */
static int extend_or_record(const struct record_settings *settings, const struct operands *operands)
{
	int result = -EADDRINUSE;

	for (int tries = 0; result == -EADDRINUSE && tries < 2; tries++) {
		int extended = overlap_resolve(settings, operands);

		if (extended)
			return extended > 0 ? STATUS_OK : command_failed(STATUS_FAILED);
		result = session_run(settings);
	}
	return result < 0 ? command_failed(STATUS_FAILED) : result;
}

static int choose_target_and_run(struct record_settings *settings, const struct operands *operands)
{
	if (target_settings_select(&settings->target, !settings->recording.no_children) < 0)
		return command_failed(STATUS_FAILED);
	if (settings->command || settings->target.pid)
		return extend_or_record(settings, operands);
	if (settings->target.selectors.list.count) {
		error_set("no running process matches '%s'; check that, or wait for one with "
			  "'tracer watch'",
			  settings->target.selectors.list.items->value);
		return command_failed(STATUS_FAILED);
	}
	if (!picker_has_terminal()) {
		error_set("no target was named; use 'tracer -p PID' for a running process, or "
			  "'tracer -- COMMAND' to launch one");
		return command_failed(STATUS_USAGE);
	}
	if (privileges_check() < 0 || picker_choose(&settings->target.pid) < 0)
		return command_failed(STATUS_FAILED);
	return extend_or_record(settings, operands);
}

static int run(int count, char **arguments)
{
	char command_line[1024] = "";
	struct record_settings settings = { .recording.command_line = command_line };

	command_join_arguments(arguments, command_line, sizeof(command_line));

	struct operands operands = command_parse(&record_command, count, arguments, &settings);
	int status = record_settings_complete(&settings, &operands) < 0
			     ? command_failed(STATUS_USAGE)
			     : choose_target_and_run(&settings, &operands);

	vec_free(&settings.target.more_pids.list);
	selectors_deinit(&settings.target.selectors);
	selection_deinit(&settings.target.selection);
	return status;
}

const struct command record_command = {
	.usage = "tracer [MODE] [OPTIONS] -p PID\n"
		 "tracer [MODE] [OPTIONS] -- COMMAND [ARG...]",
	.summary = "Find the slow calls of a native program, without rebuilding or restarting it.",
	.examples = "sudo tracer -p 4242 --long-running 10s --threshold 5ms\n"
		    "sudo tracer -p 4242 -f 'db*' --keep dbAdd\n"
		    "sudo tracer -p 4242 --long-running forever --live\n"
		    "sudo tracer -p 4242 --all-methods --trigger 'handle*>50ms'\n"
		    "sudo tracer --all-methods -o out.trace -- ./server --port 8000",
	.groups = { { target_options, offsetof(struct record_settings, target) },
		    { selector_options, offsetof(struct record_settings, target) },
		    { record_options, 0 } },
	.run = run,
};
