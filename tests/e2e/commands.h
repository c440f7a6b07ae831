/* Drives programs/commands.c, and reads a recording's warnings. */
#pragma once

#include <stdio.h>
#include <string.h>

#include "harness.h"

struct commanded {
	struct process process;
	int commands;
};

/* For a command that goes on until the next. */
static inline void begin_command(struct commanded *target, const char *command)
{
	dprintf(target->process.input, "%s\n", command);
	target->commands++;
}

static inline void command(struct commanded *target, const char *command)
{
	begin_command(target, command);
	await_output(&target->process, text(" done %d\n", target->commands));
}

static inline struct commanded start_commanded(const char *program)
{
	struct commanded target = { start("%s", program), 0 };

	command(&target, "nothing");
	return target;
}

/* The texts of tracer.trace's warnings of this kind, a line each. */
static inline const char *warnings_of(const char *kind)
{
	const json_t *warnings = json_object_get(report(), "warnings");
	const char *found = "";

	for (size_t i = 0; i < json_array_size(warnings); i++)
		if (strcmp(string(json_array_get(warnings, i), "kind"), kind) == 0)
			found = text("%s%s\n", found, string(json_array_get(warnings, i), "text"));
	return found;
}
