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
	double cpus;	  /* in use lately */
	double mean_cpus; /* over the last second or so */
};

void busyness_init(struct busyness *busyness);
void busyness_deinit(struct busyness *busyness);
/* One that is known already, or has gone, changes nothing. */
int busyness_add_process(struct busyness *busyness, pid_t pid);
void busyness_read(struct busyness *busyness, uint64_t now);
/* What reading does with the CPU time used since the last. */
void busyness_add_use(struct busyness *busyness, uint64_t now, uint64_t used_ns);
/* The share of the time, just now, that earns a budget. */
double busyness_share(const struct busyness *busyness);
