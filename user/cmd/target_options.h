/* The options that say which code to probe, shared by recording and `tracer list`. */
#pragma once

#include "cmd/command.h"
#include "plan/plan.h"
#include "process/selectors.h"

struct target_settings {
	pid_t pid;
	struct pids more_pids;
	struct selectors selectors;
	struct selection selection;
	enum exits exits;
};

extern const struct option_spec target_options[], selector_options[];

#define PID_HELP "running process; several as PID,PID"
int add_pids(void *settings, const char *value);
/* Adds the processes that the selectors take in now. */
int target_settings_select(struct target_settings *settings, bool with_children);

int add_glob(struct globs *globs, const char *glob);
const char *exits_name(enum exits exits);
