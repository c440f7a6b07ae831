/* The user on whose behalf tracer runs under sudo. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct invoker {
	bool used_sudo;
	uid_t uid;
	gid_t gid;
};

struct invoker invoker_find(void);
/* Takes on the user's ids, groups and home, for good. Returns a negative errno. */
int invoker_become(const struct invoker *invoker);
