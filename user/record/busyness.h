/* How much CPU the traced processes use, which is what the cost of probes is held against. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include "base/vec.h"

struct cpu_user {
	clockid_t clock;
	uint64_t cpu_ns;
};

struct busyness {
	VEC(struct cpu_user) processes;
	uint64_t read_at;
	double cpus; /* in use lately */
};

void busyness_init(struct busyness *busyness);
void busyness_deinit(struct busyness *busyness);
/* One that is known already, or has gone, changes nothing. */
int busyness_add_process(struct busyness *busyness, pid_t pid);
void busyness_read(struct busyness *busyness, uint64_t now);
