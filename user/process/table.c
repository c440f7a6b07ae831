#include "process/table.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/idmap.h"
#include "base/lock.h"

/* A process stays this long after it has ended, as its last samples may not have been read. */
#define RETENTION (2 * SECOND)
/* A map that still has the right size is read again in at most one part in so many of the time. */
#define REFRESH_REST 200
#define REFRESH_BURST (2 * SECOND)

struct process_table {
	struct binary_cache *cache;
	struct module *vdso; /* or NULL */
	pthread_mutex_t lock;
	VEC(struct traced_process *) processes;
	struct idmap by_pid;
	uint64_t swept_at;
	const struct code_map *last_lent; /* to a relative */
	uint64_t refreshes_paid_at; /* when the time spent on routine readings of maps is made up
				       for */
};

int process_table_create(struct binary_cache *cache, struct process_table **out)
{
	*out = malloc(sizeof(**out));
	if (!*out)
		return fail_memory();
	**out = (struct process_table){ .cache = cache,
					.vdso = code_map_open_vdso(cache),
					.lock = PTHREAD_MUTEX_INITIALIZER };
	return 0;
}

static void destroy_process(struct traced_process *process)
{
	code_map_deinit(&process->code_maps[0]);
	code_map_deinit(&process->code_maps[1]);
	free(process);
}

void process_table_destroy(struct process_table *table)
{
	if (!table)
		return;
	vec_for_each(process, &table->processes)
		destroy_process(*process);
	vec_free(&table->processes);
	idmap_deinit(&table->by_pid);
	module_release(table->vdso);
	free(table);
}

static int find_or_add(struct process_table *table, pid_t pid, struct traced_process **found)
{
	uint32_t index = (uint32_t)table->processes.count;

	if (!idmap_find(&table->by_pid, (uint64_t)pid, &index)) {
		AUTO_FREE struct traced_process *process = calloc(1, sizeof(*process));

		if (!process)
			return fail_memory();
		process->pid = pid;
		TRY(vec_reserve(&table->processes, index + 1));
		TRY(idmap_add(&table->by_pid, (uint64_t)pid, index));
		table->processes.items[table->processes.count++] = TAKE(process);
	}
	*found = table->processes.items[index];
	(*found)->used_at = clock_now();
	return 0;
}

int process_table_sweep(struct process_table *table)
{
	uint64_t now = clock_now();
	uint32_t kept = 0;

	LOCK_SCOPE(&table->lock);
	if (now < table->swept_at + RETENTION)
		return 0;
	table->swept_at = now;
	table->last_lent = NULL;
	vec_for_each(each, &table->processes) {
		struct traced_process *process = *each;

		if (process->is_followed || now < process->used_at + RETENTION)
			table->processes.items[kept++] = process;
		else
			destroy_process(process);
	}
	table->processes.count = kept;
	idmap_deinit(&table->by_pid);
	for (uint32_t i = 0; i < kept; i++)
		TRY(idmap_add(&table->by_pid, (uint64_t)table->processes.items[i]->pid, i));
	return 0;
}

int process_table_follow(struct process_table *table, pid_t pid, struct traced_process **process)
{
	LOCK_SCOPE(&table->lock);
	TRY(find_or_add(table, pid, process));
	if ((*process)->is_followed)
		*process = NULL;
	else
		(*process)->is_followed = true;
	return 0;
}

void process_table_unfollow(struct process_table *table, struct traced_process *process)
{
	vec_free(&process->followed.self_read);
	cleanup_fd(&process->followed.pidfd);
	LOCK_SCOPE(&table->lock);
	process->is_followed = process->is_metered = false;
	process->used_at = clock_now();
}

void process_table_set_target(struct process_table *table, struct traced_process *process,
			      const char *target)
{
	LOCK_SCOPE(&table->lock);
	snprintf(process->target, sizeof(process->target), "%s", target);
}

bool process_table_target(struct process_table *table, pid_t pid, char target[TARGET_NAME_SIZE])
{
	uint32_t index;

	LOCK_SCOPE(&table->lock);
	if (!idmap_find(&table->by_pid, (uint64_t)pid, &index) ||
	    !*table->processes.items[index]->target)
		return false;
	return snprintf(target, TARGET_NAME_SIZE, "%s", table->processes.items[index]->target);
}

static uint64_t read_cpu_time(pid_t pid)
{
	clockid_t clock;

	return clock_getcpuclockid(pid, &clock) == 0 ? clock_read(clock) : 0;
}

void process_table_meter(struct process_table *table, struct traced_process *process)
{
	LOCK_SCOPE(&table->lock);
	if (!process->is_metered)
		process->cpu_ns = read_cpu_time(process->pid);
	process->is_metered = true;
}

uint64_t process_table_take_cpu_time(struct process_table *table, size_t *count)
{
	uint64_t used = 0;

	LOCK_SCOPE(&table->lock);
	*count = 0;
	vec_for_each(each, &table->processes) {
		struct traced_process *process = *each;
		uint64_t cpu_ns = process->is_metered ? read_cpu_time(process->pid) : 0;

		if (!cpu_ns || cpu_ns < process->cpu_ns)
			continue;
		used += cpu_ns - process->cpu_ns;
		process->cpu_ns = cpu_ns;
		++*count;
	}
	return used;
}

static int find_sampled(struct process_table *table, pid_t pid, struct traced_process **process)
{
	LOCK_SCOPE(&table->lock);
	return find_or_add(table, pid, process);
}

/* A forked child has the same map as its parent, until either maps more code. */
static const struct code_map *find_relatives_map(struct process_table *table,
						 const struct stack_sample *sample)
{
	if (table->last_lent && code_map_fits(table->last_lent, sample))
		return table->last_lent;
	LOCK_SCOPE(&table->lock);
	vec_for_each(process, &table->processes)
		for (size_t i = 0; i < ARRAY_SIZE((*process)->code_maps); i++)
			if (code_map_fits(&(*process)->code_maps[i], sample))
				return table->last_lent = &(*process)->code_maps[i];
	return NULL;
}

int process_table_find_code(struct process_table *table, pid_t pid,
			    const struct stack_sample *sample, const struct code_map **found)
{
	struct traced_process *process;

	TRY(find_sampled(table, pid, &process));

	struct code_map *maps = process->code_maps;
	struct code_map *map = maps[1].program == sample->program ? &maps[1] : &maps[0];

	if (map->program != sample->program) {
		code_map_deinit(&maps[1]);
		maps[1] = maps[0];
		maps[0] = (struct code_map){ .program = sample->program };
	}
	*found = code_map_fits(map, sample) ? map : find_relatives_map(table, sample);

	uint64_t now = clock_now();

	if (!code_map_is_due(map, sample, now) ||
	    (*found && table->refreshes_paid_at > now + REFRESH_BURST)) {
		if (!*found && map->regions.count)
			*found = map;
		return 0;
	}

	uint64_t began = clock_read(CLOCK_THREAD_CPUTIME_ID);

	TRY(code_map_refresh(map, table->cache, table->vdso, pid, sample));
	if (*found)
		table->refreshes_paid_at =
			MAX(table->refreshes_paid_at, now) +
			REFRESH_REST * (clock_read(CLOCK_THREAD_CPUTIME_ID) - began);
	*found = map->regions.count ? map : *found;
	return 0;
}
