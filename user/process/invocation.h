/* The arguments and the environment that a process was started with. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/vec.h"

struct invocation {
	VEC(char) text; /* all of them, joined by spaces */
	bool is_unknown;
};

/* `pid` may be 0, for none. */
int invocation_init(struct invocation *invocation, pid_t pid);
void invocation_deinit(struct invocation *invocation);

/* `pattern` is an extended regular expression. What could not be read may hold anything. */
bool invocation_may_match(const struct invocation *invocation, const char *pattern);
