#include "cmd/target_options.h"

#include <string.h>
#include <strings.h>

#include "base/error.h"

int add_glob(struct globs *globs, const char *glob)
{
	if (!*glob)
		return fail(EINVAL, "the pattern is empty; give a name, or a glob such as 'db*'");
	return vec_push(&globs->list, glob);
}

static int add_pid(struct target_settings *settings, const char *text)
{
	pid_t pid = 0;

	TRY(parse_pid(text, &pid));
	vec_for_each(known, &settings->more_pids.list)
		if (*known == pid)
			return 0;
	settings->pid = settings->pid ?: pid;
	return pid == settings->pid ? 0 : vec_push(&settings->more_pids.list, pid);
}

/* As pgrep and pidof print them, too. */
static int set_pid(void *settings, const char *value)
{
	static const char separators[] = ", \t\r\n";
	AUTO_FREE char *list = strdup(value);
	char *rest;

	if (!list)
		return fail_memory();
	if (!value[strspn(value, separators)])
		return add_pid(settings, value);
	for (char *each = strtok_r(list, separators, &rest); each;
	     each = strtok_r(NULL, separators, &rest))
		TRY(add_pid(settings, each));
	return 0;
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
	{ "pid", 'p', "PID", "running process; several as PID,PID", set_pid },
	{ "function", 'f', "GLOB", "only these functions; repeatable", add_function },
	{ "exclude", 'x', "GLOB", "leave out these functions; repeatable", add_exclusion },
	{ "module", 'm', "GLOB", "only these ELF files (all but C/C++ runtimes)", add_module },
	{ "exits", 0, "HOW", "probe exits by instruction or uretprobe (auto)", set_exits },
	{ 0 },
};
