#include "govern/cpu_usage.h"

#include <sys/param.h>

#include "base/clock.h"

/* The kernel adds up a running thread's CPU time only at its ticks, so readings are blended. */
#define BLENDING_TIME (20.0 * MILLISECOND)
#define MEAN_TIME (1.0 * SECOND)
/* An idle target counts as this busy, or the few calls that it does make would all be muted. */
#define LEAST_SHARE 0.25

void cpu_usage_add_use(struct cpu_usage *cpu_usage, uint64_t now, uint64_t used_ns)
{
	double used = (double)used_ns, elapsed = (double)(now - MIN(now, cpu_usage->read_at));

	cpu_usage->cpus = (cpu_usage->cpus * BLENDING_TIME + used) / (BLENDING_TIME + elapsed);
	cpu_usage->mean_cpus = (cpu_usage->mean_cpus * MEAN_TIME + used) / (MEAN_TIME + elapsed);
	cpu_usage->read_at = now;
}

/* Only what the mean lacks is made up, or a server would earn in its pauses what its bursts then
 * spend. */
double cpu_usage_share(const struct cpu_usage *cpu_usage)
{
	double made_up = MIN(cpu_usage->cpus + LEAST_SHARE - cpu_usage->mean_cpus, LEAST_SHARE);

	return MIN(MAX(cpu_usage->cpus, made_up), 1);
}
