#pragma once

#include <stdbool.h>
#include <sys/types.h>

bool picker_has_terminal(void);

/* Lists the busiest processes on the terminal and asks for one. */
int picker_choose(pid_t *pid);
