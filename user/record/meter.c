#include "record/meter.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"

/* The kernel adds up a process's CPU time coarsely, and thread by thread. */
#define CPU_READING_GAP (20 * MILLISECOND)

#define COSTLIEST_LOGGED 20

struct log_position {
	uint64_t count, cost_ns, watching_ns;
};

struct meter {
	const struct programs *programs;
	const struct slots *slots;
	const struct plan *plan;
	VEC(struct log_position) positions; /* the slotless log, then each slot's */
	clockid_t cpu_clock;
	bool has_cpu_clock;
	uint64_t cpu_read_at, cpu_ns;
	double busy_threads;   /* how many CPUs the process is using, and at least one */
	double shared_load_ns; /* all threads' cost, spread over that many */
	uint64_t
		load_so_far; /* that, or the busiest thread's if it is more; read from any thread */
	double hits[SITE_KINDS], entries;
	double function_cost[];
};

int meter_create(const struct programs *programs, const struct slots *slots,
		 const struct plan *plan, pid_t target, struct meter **out)
{
	struct meter *meter =
		calloc(1, sizeof(*meter) + programs->config.function_count * sizeof(double));

	if (!meter)
		return fail_memory();
	meter->programs = programs;
	meter->slots = slots;
	meter->plan = plan;
	meter->has_cpu_clock = clock_getcpuclockid(target, &meter->cpu_clock) == 0;
	meter->cpu_ns = meter->has_cpu_clock ? clock_read(meter->cpu_clock) : 0;
	meter->cpu_read_at = clock_now();
	meter->busy_threads = 1;
	*out = meter;
	return 0;
}

void meter_destroy(struct meter *meter)
{
	if (meter)
		vec_free(&meter->positions);
	free(meter);
}

static void update_busy_threads(struct meter *meter, uint64_t now)
{
	if (!meter->has_cpu_clock || now - meter->cpu_read_at < CPU_READING_GAP)
		return;

	uint64_t cpu_ns = clock_read(meter->cpu_clock);

	if (cpu_ns < meter->cpu_ns)
		return;
	meter->busy_threads =
		MAX((double)(cpu_ns - meter->cpu_ns) / (double)(now - meter->cpu_read_at), 1);
	meter->cpu_ns = cpu_ns;
	meter->cpu_read_at = now;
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
		double cost = weight * programs_hit_cost(meter->programs, site->kind);

		meter->function_cost[site->function] += cost;
		meter->hits[site->kind] += weight;
		meter->entries += site->flags & SITE_ENTRY ? weight : 0;
		if (governor)
			TRY(governor_count(governor, site->function, weight, cost,
					   meter->programs->functions[site->function].was_slow));
	}
	return 0;
}

static uint64_t cost_at(const struct log_position *position)
{
	return position->cost_ns + position->watching_ns;
}

int meter_read(struct meter *meter, uint64_t now, struct governor *governor, double *load_ns)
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
					   log->cost_ns, log->watching_ns };

		/* Threads race on the slotless log, which can set it back. */
		if (is.count < was->count || cost_at(&is) <= cost_at(was))
			continue;
		TRY(read_log(meter, log, is.count, is.count - was->count, governor));
		total += (double)(cost_at(&is) - cost_at(was));
		worst = MAX(worst, i ? (double)(cost_at(&is) - cost_at(was)) : 0);
		busiest = MAX(busiest, i ? cost_at(&is) : 0);
		*was = is;
	}
	update_busy_threads(meter, now);
	meter->shared_load_ns += total / meter->busy_threads;
	__atomic_store_n(&meter->load_so_far, MAX(busiest, (uint64_t)meter->shared_load_ns),
			 __ATOMIC_RELAXED);
	*load_ns = MAX(worst, total / meter->busy_threads);
	return 0;
}

double meter_share(const struct meter *meter, uint64_t elapsed_ns)
{
	return MIN((double)__atomic_load_n(&meter->load_so_far, __ATOMIC_RELAXED) /
			   (double)MAX(elapsed_ns, 1),
		   1);
}

double meter_function_cost(const struct meter *meter, uint32_t function)
{
	return meter->function_cost[function];
}

const struct planned_function *meter_costliest(const struct meter *meter)
{
	const struct planned_function *costliest = NULL;
	double most = 0;

	for (size_t i = 0; i < meter->plan->functions.count; i++) {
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
		TRY(meter->function_cost[i] > 0 ? vec_push(&costs, &meter->function_cost[i]) : 0);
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
