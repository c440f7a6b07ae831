/*
 * System calls that finish even if tracer is killed.
 *
 * Linux 6.1 and 6.12 cannot write to a process's code from a thread with SIGKILL pending. If that
 * thread is placing or removing probes, the breakpoints stay for good. So each such call is made by
 * a short-lived helper process, which shares our memory and descriptors but not our signals.
 *
 * Probes are removed by whoever drops the last reference to their descriptor, so that must always
 * be a helper. fd_holder.h and last_closer.h see to it.
 */
#pragma once

#include <stdbool.h>

#define KILL_SAFE_ARGUMENTS 5
#define HELPER_NAME "probe-keeper"

/* Returns the result, or a negative errno. */
int kill_safe_syscall(long number, const long arguments[KILL_SAFE_ARGUMENTS]);
/* Closes the descriptor in a helper, unless it is negative, and sets it to -1. */
void kill_safe_close(int *fd);
/* Gives the calling thread an empty descriptor table of its own, if the kernel allows it. */
bool leave_shared_table(void);
