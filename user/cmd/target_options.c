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

static bool is_among(const struct pids *pids, pid_t pid)
{
	vec_for_each(known, &pids->list)
		if (*known == pid)
			return true;
	return false;
}

static int add_process(struct target_settings *settings, pid_t pid)
{
	if (is_among(&settings->more_pids, pid))
		return 0;
	settings->pid = settings->pid ?: pid;
	return pid == settings->pid ? 0 : vec_push(&settings->more_pids.list, pid);
}

static int add_pid(struct target_settings *settings, const char *text)
{
	pid_t pid = 0;

	TRY(parse_pid(text, &pid));
	return add_process(settings, pid);
}

int target_settings_select(struct target_settings *settings, bool with_children)
{
	AUTO_VEC struct pids found = { 0 };
	AUTO_VEC struct pids children = { 0 };

	TRY(selectors_find(&settings->selectors, &found));
	vec_for_each(pid, &found.list) {
		if (!is_among(&children, *pid))
			TRY(add_process(settings, *pid));
		if (with_children)
			TRY(process_list_children(*pid, &children));
	}
	return 0;
}

/* As pgrep and pidof print them, too. */
int add_pids(void *settings, const char *value)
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
	{ "pid", 'p', "PID", PID_HELP, add_pids },
	{ "function", 'f', "GLOB", "only these functions; repeatable", add_function },
	{ "exclude", 'x', "GLOB", "leave out these functions; repeatable", add_exclusion },
	{ "module", 'm', "GLOB", "only these ELF files (all but C/C++ runtimes)", add_module },
	{ "exits", 0, "HOW", "probe exits by instruction or uretprobe (auto)", set_exits },
	{ 0 },
};

#define SELECTOR(function, kind)                                                                   \
	static int function(void *settings, const char *value)                                     \
	{                                                                                          \
		return selectors_add(&((struct target_settings *)settings)->selectors, kind,       \
				     value);                                                       \
	}

SELECTOR(add_name, SELECT_NAME)
SELECTOR(add_cgroup, SELECT_CGROUP)
SELECTOR(add_unit, SELECT_UNIT)
SELECTOR(add_container, SELECT_CONTAINER)
SELECTOR(add_pod, SELECT_POD)

const struct option_spec selector_options[] = {
	{ "name", 0, "GLOB", "every process with this name, now or later", add_name },
	{ "cgroup", 0, "PATH", "every process in or under this cgroup", add_cgroup },
	{ "unit", 0, "NAME", "every process of this systemd unit", add_unit },
	{ "container", 0, "ID", "every process of this container", add_container },
	{ "pod", 0, "UID", "every process of this Kubernetes pod", add_pod },
	{ 0 },
};
