/*
 * Rids forked children of the breakpoints that they inherited. Doing that for a large program takes
 * a second, so the functions that a child is seen in go first, and the rest a part at a time.
 */
#pragma once

#include "base/idmap.h"
#include "probes/probe_set.h"
#include "process/process.h"

struct inherited_probes {
	struct programs *programs;
	struct probe_set *set;
	struct plan *plan;
	uint64_t began, last_find; /* 0 while there is nothing to do */
	uint64_t rest_until;
	uint32_t next_function;
	struct idmap cleared; /* the functions that went first */
	pid_t mapped_pid;
	struct code_mappings mappings;
};

void inherited_probes_deinit(struct inherited_probes *inherited);
/* Does a little. The probe set must be locked. */
int inherited_probes_step(struct inherited_probes *inherited);

static inline bool inherited_probes_is_busy(const struct inherited_probes *inherited)
{
	return inherited->began || programs_oldest_fork(inherited->programs);
}
