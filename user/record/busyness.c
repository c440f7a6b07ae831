#include "record/busyness.h"

#include "base/clock.h"

/* The kernel adds up a running thread's CPU time only at its ticks, so readings are blended. */
#define BLENDING_TIME (20.0 * MILLISECOND)
#define MEAN_TIME (1.0 * SECOND)
/* An idle target counts as this busy, or the few calls that it does make would all be muted. */
#define LEAST_SHARE 0.25

void busyness_init(struct busyness *busyness)
{
	*busyness = (struct busyness){ .read_at = clock_now(), .cpus = 1 };
}

void busyness_deinit(struct busyness *busyness)
{
	vec_free(&busyness->processes);
}

int busyness_add_process(struct busyness *busyness, pid_t pid)
{
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0)
		return 0;
	vec_for_each(process, &busyness->processes)
		if (process->clock == clock)
			return 0;
	return vec_push(&busyness->processes, (struct cpu_user){ clock, clock_read(clock) });
}

void busyness_read(struct busyness *busyness, uint64_t now)
{
	uint64_t used = 0;
	size_t living = 0;

	vec_for_each(process, &busyness->processes) {
		uint64_t cpu_ns = clock_read(process->clock);

		if (!cpu_ns || cpu_ns < process->cpu_ns)
			continue;
		used += cpu_ns - process->cpu_ns;
		busyness->processes.items[living++] = (struct cpu_user){ process->clock, cpu_ns };
	}
	busyness->processes.count = living;
	busyness_add_use(busyness, now, used);
}

void busyness_add_use(struct busyness *busyness, uint64_t now, uint64_t used_ns)
{
	double used = (double)used_ns, elapsed = (double)(now - MIN(now, busyness->read_at));

	busyness->cpus = (busyness->cpus * BLENDING_TIME + used) / (BLENDING_TIME + elapsed);
	busyness->mean_cpus = (busyness->mean_cpus * MEAN_TIME + used) / (MEAN_TIME + elapsed);
	busyness->read_at = now;
}

/* Only what the mean lacks is made up, or a server would earn in its pauses what its bursts then
 * spend. */
double busyness_share(const struct busyness *busyness)
{
	double made_up = MIN(busyness->cpus + LEAST_SHARE - busyness->mean_cpus, LEAST_SHARE);

	return MIN(MAX(busyness->cpus, made_up), 1);
}
