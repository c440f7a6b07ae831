/* How much CPU the traced processes use, which is what the cost of probes is held against. */
#pragma once

#include <stdint.h>

struct cpu_usage {
	uint64_t read_at;
	double cpus;	  /* in use lately */
	double mean_cpus; /* over the last second or so */
};

/* `used_ns` is their CPU time since the last call. */
void cpu_usage_add_use(struct cpu_usage *cpu_usage, uint64_t now, uint64_t used_ns);
/* The share of the time, just now, that earns a budget. */
double cpu_usage_share(const struct cpu_usage *cpu_usage);
