#include "collect/runtime_table.h"

#include "base/clock.h"
#include "base/idmap.h"
#include "trace/vocabulary.h"

/* Then all are forgotten, and found again as they are needed. */
#define MAX_KNOWN_PROGRAMS 1024
#define SEARCH_PERIOD (20 * MILLISECOND)

struct known_program {
	struct runtime *runtime; /* or NULL */
	uint32_t code_pages;	 /* when it was found to have none */
	uint64_t searched_at;
	uint64_t program;
	pid_t pid; /* that was last seen to run it */
};

struct runtime_table {
	struct programs *programs;
	struct process_table *processes;
	struct warnings *warnings;
	VEC(struct known_program) known;
	struct idmap index_of_program;
	bool has_goroutines;
};

int runtime_table_create(struct programs *programs, struct process_table *processes,
			 struct warnings *warnings, struct runtime_table **out)
{
	*out = malloc(sizeof(**out));
	if (!*out)
		return fail_memory();
	**out = (struct runtime_table){ .programs = programs,
					.processes = processes,
					.warnings = warnings };
	return 0;
}

static void forget(struct known_program *known)
{
	if (known->runtime)
		module_release(known->runtime->module);
	free(known->runtime);
}

int runtime_table_sweep(struct runtime_table *table)
{
	uint32_t kept = 0;

	table->has_goroutines = false;
	vec_for_each(known, &table->known) {
		if (process_program(known->pid) != known->program) {
			forget(known);
			continue;
		}
		table->has_goroutines |=
			known->runtime && known->runtime->layout.kind == RUNTIME_GO;
		table->known.items[kept++] = *known;
	}
	table->known.count = kept;
	idmap_deinit(&table->index_of_program);
	for (uint32_t i = 0; i < kept; i++)
		TRY(idmap_add(&table->index_of_program, table->known.items[i].program, i));
	return 0;
}

static void forget_all(struct runtime_table *table)
{
	vec_for_each(known, &table->known)
		forget(known);
	vec_free(&table->known);
	idmap_deinit(&table->index_of_program);
}

void runtime_table_destroy(struct runtime_table *table)
{
	if (table)
		forget_all(table);
	free(table);
}

static size_t read_process(void *context, uint64_t address, void *bytes, size_t size)
{
	pid_t pid = (pid_t)(intptr_t)context;
	size_t got = process_read_memory(pid, address, bytes, size);

	/* A main thread that has exited has no memory. */
	if (!got && size && errno == ESRCH)
		return process_read_memory(process_live_thread(pid), address, bytes, size);
	return got;
}

struct target_memory memory_of_process(pid_t pid)
{
	return (struct target_memory){ read_process, (void *)(intptr_t)pid };
}

/* Returns 1 if it has yet to start. */
static int open_runtime(struct runtime_table *table, pid_t pid, uint64_t program,
			struct runtime found, struct runtime **out)
{
	struct target_memory memory = memory_of_process(pid);
	int result = found.language->open(&found, &memory);

	/* What was read after an exec or an exit is not this program's. */
	if (result || process_program(pid) != program)
		return result ?: true;
	if (*found.problem)
		warn_in_report(table->warnings, WARNING_RUNTIME, "%s", found.problem);
	TRY(programs_set_runtime(table->programs, program, &found.layout));
	*out = malloc(sizeof(found));
	if (!*out)
		return fail_memory();
	**out = found;
	table->has_goroutines |= found.layout.kind == RUNTIME_GO;
	module_hold(found.module);
	return 0;
}

static int search(struct runtime_table *table, pid_t pid, const struct stack_sample *sample,
		  struct known_program *known)
{
	const struct code_map *map;
	int is_early = 0;

	known->searched_at = clock_now();
	TRY(process_table_find_code(table->processes, pid, sample, &map));
	for (size_t i = 0; map && i < map->regions.count && !known->runtime && !is_early; i++) {
		const struct code_region *region = &map->regions.items[i];
		const struct language *language = language_find(region->module);

		if (language)
			TRY(is_early = open_runtime(table, pid, sample->program,
						    (struct runtime){ .language = language,
								      .module = region->module,
								      .bias = region->bias },
						    &known->runtime));
	}
	if (map && !is_early)
		known->code_pages = map->code_pages;
	return 0;
}

int runtime_table_find(struct runtime_table *table, pid_t pid, const struct stack_sample *sample,
		       const struct runtime **runtime)
{
	uint32_t index;

	if (!idmap_find(&table->index_of_program, sample->program, &index)) {
		if (table->known.count == MAX_KNOWN_PROGRAMS)
			forget_all(table);
		index = (uint32_t)table->known.count;
		TRY(vec_push(&table->known, (struct known_program){ .code_pages = UINT32_MAX,
								    .program = sample->program }));
		TRY(idmap_add(&table->index_of_program, sample->program, index));
	}

	struct known_program *known = &table->known.items[index];

	known->pid = pid;
	/* A runtime can be in a library that is loaded late. */
	if (!known->runtime && known->code_pages != sample->code_pages &&
	    clock_now() > known->searched_at + SEARCH_PERIOD)
		TRY(search(table, pid, sample, known));
	*runtime = known->runtime;
	return 0;
}

int runtime_table_admit(struct runtime_table *table, pid_t pid)
{
	struct stack_sample sample = { .program = process_program(pid),
				       .code_pages = process_code_pages(pid) };
	const struct runtime *unused;

	return sample.program ? runtime_table_find(table, pid, &sample, &unused) : 0;
}

const struct runtime *runtime_table_known(const struct runtime_table *table, uint64_t program)
{
	uint32_t index;

	return idmap_find(&table->index_of_program, program, &index)
		       ? table->known.items[index].runtime
		       : NULL;
}

bool runtime_table_has_goroutines(const struct runtime_table *table)
{
	return table->has_goroutines;
}
