#include "probes/meter.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "govern/cpu_usage.h"

#define CPU_READING_GAP (4 * MILLISECOND)
#define GAP_PER_PROCESS (2 * MILLISECOND)
/* Of an emulated hit. */
#define COST_OF_EACH_OTHER_PROCESS 0.04
#define COSTLIEST_LOGGED 20
/* With fewer ticks than this, what they measured is mostly chance. */
#define FEWEST_MEASURED_TICKS 20
/*
 * A late look finds a log that ends where the thread stopped, which is often in the slow call. So
 * one entry, whatever it stands for, is too little to make its function a candidate for muting.
 */
#define MOST_HITS_PER_ENTRY 4.0

struct log_position {
	uint64_t count, cost_ns, watching_ns;
	uint64_t sharing_ns; /* see sharing_cost() */
	uint64_t measured_ns;
};

struct meter {
	const struct programs *programs;
	const struct slots *slots;
	const struct plan *plan;
	VEC(struct log_position) positions; /* the slotless log, then each slot's */
	struct process_table *processes;
	size_t process_count;
	struct cpu_usage cpu_usage;
	/* All threads' cost, spread over the CPUs that they use. */
	double shared_load_ns, shared_measured_ns;
	/* Any thread reads these. The load is the shared one, or the busiest thread's if more. */
	uint64_t load_so_far;
	double cpus;
	bool is_mostly_sampling;
	double hits[SITE_KINDS], entries;
	double function_cost[];
};

int meter_create(const struct programs *programs, const struct slots *slots,
		 const struct plan *plan, struct process_table *processes, struct meter **out)
{
	struct meter *meter =
		calloc(1, sizeof(*meter) + programs->config.function_count * sizeof(double));

	if (!meter)
		return fail_memory();
	meter->programs = programs;
	meter->slots = slots;
	meter->plan = plan;
	meter->cpus = 1;
	meter->processes = processes;
	meter->cpu_usage = (struct cpu_usage){ .read_at = clock_now(), .cpus = 1 };
	*out = meter;
	return 0;
}

void meter_destroy(struct meter *meter)
{
	if (!meter)
		return;
	vec_free(&meter->positions);
	free(meter);
}

/* At each hit the kernel goes through the probes that the other processes have there. */
static double sharing_cost(const struct meter *meter)
{
	return COST_OF_EACH_OTHER_PROCESS * programs_hit_cost(meter->programs, SITE_EMULATED) *
	       (double)(MAX(meter->process_count, 1) - 1);
}

/* The log holds only the newest hits. If there were more, those stand for all of them. */
static int read_log(struct meter *meter, const struct hit_log *log, uint64_t count, uint64_t fresh,
		    struct governor *governor)
{
	uint64_t held = MIN(fresh, HIT_LOG_SIZE);
	double weight = (double)fresh / (double)MAX(held, 1);

	for (uint64_t at = count - held; at < count; at++) {
		uint32_t index = __atomic_load_n(&log->sites[at % HIT_LOG_SIZE], __ATOMIC_RELAXED);

		if (index >= meter->plan->sites.count) /* from calibration */
			continue;

		const struct probe_site *site = &meter->plan->sites.items[index].probe;
		double cost = weight * (programs_hit_cost(meter->programs, site->kind) +
					sharing_cost(meter));

		meter->function_cost[site->function] += cost;
		meter->hits[site->kind] += weight;
		meter->entries += site->flags & SITE_ENTRY ? weight : 0;
		if (governor)
			TRY(governor_count(governor, site->function,
					   MIN(weight, MOST_HITS_PER_ENTRY), cost,
					   meter->programs->functions[site->function].was_slow));
	}
	return 0;
}

static uint64_t cost_at(const struct log_position *position)
{
	return position->cost_ns + position->watching_ns + position->sharing_ns;
}

/* What the sampler saw of traps and stalls counts where that is more than the estimate. */
static uint64_t measured_load(struct meter *meter, size_t slot_count)
{
	uint64_t busiest = 0, fresh = 0;

	for (size_t i = 0; i < slot_count; i++) {
		struct log_position *position = &meter->positions.items[i + 1];
		uint64_t measured = slots_at(meter->slots, i)->hits.measured_ns;

		fresh += measured - position->measured_ns;
		position->measured_ns = measured;
		busiest = MAX(busiest, measured);
	}
	meter->shared_measured_ns += (double)fresh / meter->cpus;

	uint64_t load = MAX(busiest, (uint64_t)meter->shared_measured_ns);

	return load >= FEWEST_MEASURED_TICKS * meter->programs->config.settings.tick_ns ? load : 0;
}

static bool sampling_costs_most(const struct meter *meter)
{
	uint64_t sampling = 0, probing = 0;

	vec_for_each(position, &meter->positions) {
		sampling += position->watching_ns;
		probing += MAX(position->cost_ns + position->sharing_ns, position->measured_ns);
	}
	return sampling > probing;
}

int meter_read(struct meter *meter, uint64_t now, struct governor *governor, struct load *load)
{
	size_t slot_count = slots_count(meter->slots);
	uint64_t busiest = meter->load_so_far;
	double total = 0, worst = 0;

	TRY(vec_cover(&meter->positions, slot_count));
	for (size_t i = 0; i <= slot_count; i++) {
		const struct hit_log *log = i ? &slots_at(meter->slots, i - 1)->hits
					      : programs_slotless_hits(meter->programs);
		struct log_position *was = &meter->positions.items[i];
		struct log_position is = { __atomic_load_n(&log->count, __ATOMIC_ACQUIRE),
					   log->cost_ns, log->watching_ns, was->sharing_ns,
					   was->measured_ns };

		/* Threads race on the slotless log, which can set it back. */
		if (is.count < was->count || cost_at(&is) <= cost_at(was))
			continue;
		TRY(read_log(meter, log, is.count, is.count - was->count, governor));
		is.sharing_ns += (uint64_t)((double)(is.count - was->count) * sharing_cost(meter));
		total += (double)(cost_at(&is) - cost_at(was));
		worst = MAX(worst, i ? (double)(cost_at(&is) - cost_at(was)) : 0);
		busiest = MAX(busiest, i ? cost_at(&is) : 0);
		*was = is;
	}
	if (now - meter->cpu_usage.read_at >=
	    MAX(CPU_READING_GAP, meter->process_count * GAP_PER_PROCESS))
		cpu_usage_add_use(
			&meter->cpu_usage, now,
			process_table_take_cpu_time(meter->processes, &meter->process_count));
	__atomic_store(&meter->cpus, &(double){ MAX(meter->cpu_usage.cpus, 1) }, __ATOMIC_RELAXED);
	total /= meter->cpus;
	meter->shared_load_ns += total;

	uint64_t measured = measured_load(meter, slot_count);

	busiest = MAX(busiest, measured);
	__atomic_store_n(&meter->load_so_far, MAX(busiest, (uint64_t)meter->shared_load_ns),
			 __ATOMIC_RELAXED);
	__atomic_store_n(&meter->is_mostly_sampling, sampling_costs_most(meter), __ATOMIC_RELAXED);
	*load = (struct load){ MAX(worst, total), cpu_usage_share(&meter->cpu_usage) };
	return 0;
}

double meter_share(const struct meter *meter, uint64_t elapsed_ns)
{
	return MIN((double)__atomic_load_n(&meter->load_so_far, __ATOMIC_RELAXED) /
			   (double)MAX(elapsed_ns, 1),
		   1);
}

bool meter_is_mostly_sampling(const struct meter *meter)
{
	return __atomic_load_n(&meter->is_mostly_sampling, __ATOMIC_RELAXED);
}

double meter_cpus(const struct meter *meter)
{
	double cpus;

	__atomic_load(&meter->cpus, &cpus, __ATOMIC_RELAXED);
	return cpus;
}

double meter_function_cost(const struct meter *meter, uint32_t function)
{
	return meter->function_cost[function];
}

const struct planned_function *meter_costliest(const struct meter *meter)
{
	const struct planned_function *costliest = NULL;
	double most = 0;

	for (size_t i = 0; i < meter->plan->settled; i++) {
		if (meter->plan->functions.items[i].is_selected && meter->function_cost[i] > most) {
			costliest = &meter->plan->functions.items[i];
			most = meter->function_cost[i];
		}
	}
	return costliest;
}

static int compare_costs(const void *left, const void *right)
{
	return COMPARE(**(const double *const *)right, **(const double *const *)left);
}

int meter_log(const struct meter *meter)
{
	AUTO_VEC VEC(const double *) costs = { 0 };
	double hits = 0, total = 0;

	for (int kind = 0; kind < SITE_KINDS; kind++)
		hits += meter->hits[kind];
	log_debug("hits: %.0f, with %.0f of them entries and %.1f%% stepped", hits, meter->entries,
		  100 * meter->hits[SITE_STEPPED] / MAX(hits, 1));
	for (size_t i = 0; i < meter->plan->functions.count; i++) {
		total += meter->function_cost[i];
		if (meter->function_cost[i] > 0)
			TRY(vec_push(&costs, &meter->function_cost[i]));
	}
	vec_sort(&costs, compare_costs);
	for (size_t i = 0; i < MIN(costs.count, COSTLIEST_LOGGED); i++) {
		struct function_name name;

		planned_function_name(
			&meter->plan->functions.items[costs.items[i] - meter->function_cost],
			&name);
		log_debug("%.1f%% of their cost: %s", 100 * *costs.items[i] / total, name.name);
	}
	return 0;
}
