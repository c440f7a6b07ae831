#include "cmd/target_options.h"

#include <strings.h>

#include "base/error.h"

int add_glob(struct globs *globs, const char *glob)
{
	if (!*glob)
		return fail(EINVAL, "the pattern is empty; give a name, or a glob such as 'db*'");
	return vec_push(&globs->list, glob);
}

static int set_pid(void *settings, const char *value)
{
	return parse_pid(value, &((struct target_settings *)settings)->pid);
}

static int add_function(void *settings, const char *value)
{
	return add_glob(&((struct target_settings *)settings)->selection.functions, value);
}

static int add_exclusion(void *settings, const char *value)
{
	return add_glob(&((struct target_settings *)settings)->selection.excluded, value);
}

static int add_module(void *settings, const char *value)
{
	return add_glob(&((struct target_settings *)settings)->selection.modules, value);
}

const char *exits_name(enum exits exits)
{
	static const char *const names[] = { [EXITS_AUTO] = "auto",
					     [EXITS_URETPROBE] = "uretprobe",
					     [EXITS_INSTRUCTION] = "instruction" };

	return names[exits];
}

static int set_exits(void *settings, const char *value)
{
	for (enum exits exits = EXITS_AUTO; exits <= EXITS_INSTRUCTION; exits++) {
		((struct target_settings *)settings)->exits = exits;
		if (strcasecmp(value, exits_name(exits)) == 0)
			return 0;
	}
	return fail(EINVAL,
		    "'%s' is not a way to catch exits; write auto, uretprobe or instruction",
		    value);
}

const struct option_spec target_options[] = {
	{ "pid", 'p', "PID", "id of the running process", set_pid },
	{ "function", 'f', "GLOB", "only these functions; repeatable", add_function },
	{ "exclude", 'x', "GLOB", "leave out these functions; repeatable", add_exclusion },
	{ "module", 'm', "GLOB", "only these ELF files (all but C/C++ runtimes)", add_module },
	{ "exits", 0, "HOW", "probe exits by instruction or uretprobe (auto)", set_exits },
	{ 0 },
};
