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

struct cpu_usage {
	VEC(struct cpu_user) processes;
	uint64_t read_at;
	double cpus;	  /* in use lately */
	double mean_cpus; /* over the last second or so */
};

void cpu_usage_init(struct cpu_usage *cpu_usage);
void cpu_usage_deinit(struct cpu_usage *cpu_usage);
/* One that is known already, or has gone, changes nothing. */
int cpu_usage_add_process(struct cpu_usage *cpu_usage, pid_t pid);
void cpu_usage_read(struct cpu_usage *cpu_usage, uint64_t now);
/* What reading does with the CPU time used since the last. */
void cpu_usage_add_use(struct cpu_usage *cpu_usage, uint64_t now, uint64_t used_ns);
/* The share of the time, just now, that earns a budget. */
double cpu_usage_share(const struct cpu_usage *cpu_usage);
