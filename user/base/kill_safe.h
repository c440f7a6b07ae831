/*
 * Linux 6.1 and 6.12 cannot write to a process's code from a thread that has been sent SIGKILL. If
 * that thread is placing or removing probes just then, the breakpoints stay for good. So those
 * system calls are made by a brief process of their own, which shares our memory and descriptors,
 * and finishes even if we are killed.
 *
 * Probes are removed by whoever drops the last reference to their descriptor. So no other call may
 * be able to drop it: see fd_holder.h and last_closer.h.
 */
#pragma once

#include <stdbool.h>

#define KILL_SAFE_ARGUMENTS 5
#define HELPER_NAME "probe-keeper"

/* Returns the result, or a negative errno. */
int kill_safe_syscall(long number, const long arguments[KILL_SAFE_ARGUMENTS]);
/* Like cleanup_fd(). */
void kill_safe_close(int *fd);
/* Gives the calling thread an empty descriptor table of its own, if the kernel allows it. */
bool leave_shared_table(void);
