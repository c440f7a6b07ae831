/* Starts a command and holds it after its libraries are mapped, before any of their code runs. */
#pragma once

#include <signal.h>

#include "process/invoker.h"

/* As env(1) has them. */
#define STATUS_TRACER_FAILED 125
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

struct launch_options {
	char *const *arguments;
	struct invoker user;
	const sigset_t *signal_mask;
	bool output_to_errors; /* because standard output carries the trace */
};

/* On failure no process is left, and `status` is what tracer should exit with. */
int launch_and_hold(const struct launch_options *options, pid_t *pid, int *status);
void launch_release(pid_t pid);
void launch_abandon(pid_t pid);

/* An exit status as a shell reports it. */
int shell_status(int wait_status);
