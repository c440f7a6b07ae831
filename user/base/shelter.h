/*
 * Linux 6.1 and 6.12 cannot write to a process's code from a thread that has been sent SIGKILL. If
 * that thread is placing or removing probes just then, the breakpoints stay for good. So those
 * system calls are made by a brief process of their own, which shares our memory and descriptors,
 * and finishes even if we are killed.
 */
#pragma once

#define SHELTERED_ARGUMENTS 5

/* Returns the result, or a negative errno. */
int sheltered_syscall(long number, const long arguments[SHELTERED_ARGUMENTS]);
/* Like cleanup_fd(). */
void sheltered_close(int *fd);
