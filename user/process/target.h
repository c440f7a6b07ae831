/* The process being traced, whether it was found running or launched. */
#pragma once

#include "process/launch.h"
#include "process/stop_signals.h"

struct target {
	pid_t pid;
	int pidfd; /* readable once the process has ended */
	bool is_launched;
	bool is_held;
	int failure_status; /* what to exit with if a launch fails */
	int owed_signal;    /* came to tracer alone, and is meant for the command too */
};

int target_init_running(struct target *target, pid_t pid);
int target_init_launched(struct target *target, const struct launch_options *options);
/* A launched command that was never released is killed. */
void target_deinit(struct target *target);

void target_release(struct target *target);

/* Takes a waiting signal, noting it if the command should get it too. Returns whether there was
 * one. */
bool target_take_signal(struct target *target, struct stop_signals *signals);
/* Waits for a launched command, passing signals on to it, and returns its status. */
int target_wait(struct target *target, struct stop_signals *signals);
