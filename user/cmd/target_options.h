/* The options that say which code to probe, shared by recording and `tracer list`. */
#pragma once

#include "cmd/command.h"
#include "plan/plan.h"

struct target_settings {
	pid_t pid;
	struct pids more_pids;
	struct selection selection;
	enum exits exits;
};

extern const struct option_spec target_options[];

int add_glob(struct globs *globs, const char *glob);
const char *exits_name(enum exits exits);
