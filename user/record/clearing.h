/*
 * Rids forked children of the breakpoints that they inherited. Doing that for a large program takes
 * a second, so the functions that a child is seen in go first, and the rest a part at a time.
 */
#pragma once

#include "base/idmap.h"
#include "kernel/fleet.h"
#include "symbols/process.h"

struct clearing {
	struct programs *programs;
	struct fleet *fleet;
	const struct plan *plan;
	uint64_t began, last_find; /* 0 while there is nothing to do */
	uint64_t rest_until;
	uint32_t next_function;
	struct idmap cleared; /* the functions that went first */
	pid_t mapped_pid;
	struct code_mappings mappings;
};

void clearing_deinit(struct clearing *clearing);
/* Does a little. The fleet must be locked. */
int clearing_step(struct clearing *clearing);

static inline bool clearing_is_busy(const struct clearing *clearing)
{
	return clearing->began || programs_oldest_fork(clearing->programs);
}
