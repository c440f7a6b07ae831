/* Keeps an output from taking the place of a file that somebody needs. */
#pragma once

#include <sys/types.h>

/* Fails if the file at `path` is a program or a library, or if `target` or a descendant of it maps
 * the file or has it as an argument. `target` may be 0. */
int output_guard_check(const char *path, pid_t target);
