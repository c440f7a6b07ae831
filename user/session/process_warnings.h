/* Tells the user what has happened to a traced process. */
#pragma once

#include <sys/types.h>

#include "trace/warnings.h"

#define DIED_ON_BREAKPOINT                                                                         \
	"That may be one of tracer's breakpoints, if the program copies its own code. Start it "   \
	"without tracer and attach with -p once it is up, or use --sample"

struct process_ending {
	pid_t pid;
	bool is_target, is_launched, had_breakpoints;
	bool has_status;
	int wait_status;
};

void warn_of_ending(struct warnings *warnings, const struct process_ending *ending);
/* A debugger saves the byte under its own breakpoint, which can be ours, and later writes it back.
 */
void warn_if_debugged(struct warnings *warnings, pid_t pid, bool is_leaving);
