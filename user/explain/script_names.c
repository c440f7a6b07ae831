#include "explain/script_names.h"

#include <string.h>

#include "base/clock.h"
#include "collect/runtime_table.h"
#include "trace/vocabulary.h"

#define MAX_CACHED_FRAMES 100000
#define OLDEST_SNAPSHOT (60 * SECOND)

void script_names_deinit(struct script_names *names)
{
	jit_maps_deinit(&names->maps);
	idmap_deinit(&names->index_of_code);
	vec_free(&names->frames);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	return (hash ^ hash >> 32 ^ value) * 0x9e3779b97f4a7c15;
}

static bool find_cached(const struct script_names *names, uint64_t key, struct seen_frame *found)
{
	uint32_t index;

	if (!idmap_find(&names->index_of_code, key, &index))
		return false;
	*found = names->frames.items[index];
	return true;
}

static int cache(struct script_names *names, uint64_t key, struct seen_frame frame)
{
	if (names->frames.count == MAX_CACHED_FRAMES) {
		idmap_deinit(&names->index_of_code);
		names->frames.count = 0;
	}
	TRY(vec_push(&names->frames, frame));
	return idmap_add(&names->index_of_code, key, (uint32_t)names->frames.count - 1);
}

static int make_frame(struct script_names *names, const struct runtime *runtime,
		      const struct code_name *name, struct seen_frame *frame)
{
	const char *function = name->function.name;
	char module[32] = GENERATED_CODE;

	*frame = (struct seen_frame){ .function = NO_FUNCTION,
				      .owner = frame_owner_of(name->origin),
				      .traits = (uint8_t)runtime_traits(function) };
	if (names->selection &&
	    !selection_shows_name(names->selection, runtime ? runtime->module : NULL, function))
		return 0;
	if (runtime)
		snprintf(module, sizeof(module), "[%s]", runtime->language->name);
	TRY(labels_add_position(names->labels, name->file, name->line, &frame->position));
	return labels_add(
		names->labels,
		&(struct trace_method){ .kind = METHOD_SAMPLED,
					.text = { module, function, name->function.signature,
						  name->file, name->first_line } },
		&frame->label);
}

int script_names_find_interpreted(struct script_names *names, const struct script_host *host,
				  const struct runtime_frame *frame, struct seen_frame *found)
{
	static const struct code_name unknown = { .function = { "unknown code", "()" },
						  .origin = CODE_LIBRARY };
	uint64_t key =
		mix(mix(mix(mix(0, (uint64_t)host->pid), host->sample->program), frame->code),
		    (uint64_t)frame->tag << 32 | frame->instruction);
	struct target_memory memory = memory_of_process(host->pid);
	struct code_name name;

	if (find_cached(names, key, found))
		return 0;
	if (!host->runtime->language->name_frame(host->runtime, &memory, frame, &name))
		return make_frame(names, host->runtime, &unknown, found);
	TRY(make_frame(names, host->runtime, &name, found));
	if (name.origin == CODE_RUNTIME)
		found->label = 0;
	return cache(names, key, *found);
}

int script_names_find_collection(struct script_names *names, const struct script_host *host,
				 struct seen_frame *found)
{
	static const struct code_name name = { .function = { "[garbage collection]", "()" },
					       .origin = CODE_RUNTIME };

	TRY(make_frame(names, host->runtime, &name, found));
	found->traits = TRAIT_COLLECTS;
	return 0;
}

/* Each is said once, and of the first process, however many there are. */
static void advise(struct script_names *names, const struct script_host *host, const char *problem)
{
	const struct language *language = host->runtime->language;
	const char *advice = language->map_advice, *pid = strstr(advice, "PID");
	uint64_t key = mix((uintptr_t)language, (uintptr_t)problem);
	struct seen_frame said = { 0 };

	if (find_cached(names, key, &said) || cache(names, key, said) < 0)
		return;
	if (pid)
		warn_in_report(names->warnings, WARNING_RUNTIME, "%s functions %s; %.*s%d%s",
			       language->name, problem, (int)(pid - advice), advice, host->pid,
			       pid + strlen("PID"));
	else
		warn_in_report(names->warnings, WARNING_RUNTIME, "%s functions %s; %s",
			       language->name, problem, advice);
}

void script_names_advise_map(struct script_names *names, const struct script_host *host)
{
	advise(names, host, "have no names");
}

static void check_map(struct script_names *names, const struct script_host *host,
		      const struct jit_map *map, bool has_entry)
{
	const struct language *language = host->runtime ? host->runtime->language : NULL;

	if (map->names.left_out)
		warn_in_report(names->warnings, WARNING_RUNTIME,
			       "generated code has no names, as its map has too many entries");
	if (!language || !language->map_advice)
		return;
	if (map->fd < 0)
		script_names_advise_map(names, host);
	else if (language->map_is_snapshot && (!has_entry || map->age > OLDEST_SNAPSHOT))
		advise(names, host,
		       "that were compiled after the map was written have no name, or an old one");
}

int script_names_find_generated(struct script_names *names, const struct script_host *host,
				uint64_t address, struct seen_frame *found)
{
	const struct stack_sample *sample = host->sample;
	struct code_name name = { .function.signature = "()" };
	const struct jit_map *map;

	TRY(jit_maps_find(&names->maps, host->pid, sample->program, sample->time, &map));

	const struct perf_map_entry *entry = perf_map_find(&map->names, address, sample->time);

	check_map(names, host, map, entry);
	if (!entry)
		return false;

	uint64_t key = mix(mix(map->opened_at, (uint64_t)host->pid), entry->name);
	const char *text = perf_map_name(&map->names, entry);

	if (find_cached(names, key, found))
		return true;
	if (host->runtime && host->runtime->language->name_generated)
		host->runtime->language->name_generated(text, &name);
	else
		snprintf(name.function.name, sizeof(name.function.name), "%s", text);
	TRY(make_frame(names, host->runtime, &name, found));
	TRY(cache(names, key, *found));
	return true;
}
