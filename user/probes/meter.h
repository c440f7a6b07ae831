/* Reads the threads' hit logs and works out what the probes cost. */
#pragma once

#include "govern/governor.h"
#include "kernel/slots.h"
#include "plan/plan.h"
#include "process/table.h"

struct meter;

/* `plan` is NULL if nothing is probed. */
int meter_create(const struct programs *programs, const struct slots *slots,
		 const struct plan *plan, struct process_table *processes, struct meter **meter);
void meter_destroy(struct meter *meter);
DEFINE_CLEANUP(meter)

/* Counts the hits since the last reading for `governor`, if any. */
int meter_read(struct meter *meter, uint64_t now, struct governor *governor, struct load *load);

/* The share of a busy thread's time that probes took, if all their hits came within `elapsed_ns`.
 */
double meter_share(const struct meter *meter, uint64_t elapsed_ns);
/* Whether the sampler and the hooks have cost more than the probes. */
bool meter_is_mostly_sampling(const struct meter *meter);
/* How many CPUs the traced processes use, and at least 1. Safe from any thread. */
double meter_cpus(const struct meter *meter);
double meter_function_cost(const struct meter *meter, uint32_t function);
/* The traced function that has cost the most, or NULL. */
const struct planned_function *meter_costliest(const struct meter *meter);
/* For --verbose: what kinds of hit there were, and which functions cost the most. */
int meter_log(const struct meter *meter);
