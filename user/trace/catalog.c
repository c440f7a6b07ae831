#include "trace/catalog.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "trace/vocabulary.h"

const char *trace_clock_name(enum trace_clock clock)
{
	static const char *const names[] = { [CLOCK_IS_WALL] = "wall",
					     [CLOCK_IS_DUAL] = "dual",
					     [CLOCK_IS_CPU] = "thread-cpu",
					     [CLOCK_IS_NONE] = "none" };

	return names[clock];
}

static void thread_deinit(struct trace_thread *thread)
{
	free(thread->name);
	free(thread->counts);
}

static void free_track_lines(struct trace_catalog *catalog)
{
	vec_for_each(line, &catalog->track_lines)
		free((char *)line->class_name);
	vec_free(&catalog->track_lines);
}

void trace_catalog_deinit(struct trace_catalog *catalog)
{
	vec_for_each(method, &catalog->methods)
		free((char *)method->text.class_name);
	vec_for_each(thread, &catalog->threads)
		thread_deinit(thread);
	free_track_lines(catalog);
	vec_for_each(line, &catalog->summary) {
		free(line->key);
		free(line->value);
	}
	vec_free(&catalog->methods);
	vec_free(&catalog->threads);
	vec_free(&catalog->summary);
	idmap_deinit(&catalog->pid_of_track);
	idmap_deinit(&catalog->index_of_thread);
}

enum method_kind trace_method_kind(const struct method_line *line)
{
	static const struct {
		const char *class_name, *name;
		enum method_kind kind;
	} kinds[] = {
		{ CLASS_TRACER, MARK_BEGAN_EARLIER, METHOD_BEGAN_EARLIER },
		{ CLASS_TRACER, MARK_END_UNKNOWN, METHOD_END_UNKNOWN },
		{ CLASS_TRACER, FRAME_NAME_LOST, METHOD_GAP },
		{ CLASS_TRACER, FRAME_NAME_UNPROBED, METHOD_GAP },
		{ CLASS_TRACER, FRAME_NAME_UNKNOWN_CALLERS, METHOD_SAMPLED },
		{ CLASS_TRACER, FRAME_NAME_BLOCKED, METHOD_BLOCKED },
		{ CLASS_TRACER, FRAME_NAME_RUNNABLE, METHOD_RUNNABLE },
		{ CLASS_TRACER, MARK_PROBE_COST, METHOD_PROBE_COST },
		{ CLASS_TRACER, MARK_TIME_SPLIT, METHOD_TIME_SPLIT },
		{ CLASS_MUTED, NULL, METHOD_NOTE },
		{ CLASS_SKIPPED, NULL, METHOD_NOTE },
		{ CLASS_MODULE, NULL, METHOD_NOTE },
		{ CLASS_TRACK, NULL, METHOD_NOTE },
		{ CLASS_WARNING, NULL, METHOD_NOTE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strcmp(line->class_name, kinds[i].class_name) == 0 &&
		    (!kinds[i].name || strcmp(line->name, kinds[i].name) == 0))
			return kinds[i].kind;
	return text_ends_with(line->class_name, SAMPLED_SUFFIX) ? METHOD_SAMPLED : METHOD_FUNCTION;
}

static struct trace_method method_of(const struct method_line *line)
{
	struct trace_method method = { .text = *line, .kind = trace_method_kind(line) };
	char *rest = (char *)line->signature;

	for (size_t i = 0; method.kind >= METHOD_PROBE_COST && i < ARRAY_SIZE(method.values); i++)
		method.values[i] = strtoull(rest + strcspn(rest, "0123456789"), &rest, 10);
	return method;
}

static int replace_text(char **text, const char *new)
{
	char *copy = strdup(new);

	if (!copy)
		return fail_memory();
	free(*text);
	*text = copy;
	return 0;
}

static int update_thread(struct trace_thread *thread, const struct method_line *line)
{
	if (strcmp(line->signature, TRACK_RENAMED) == 0)
		return replace_text(&thread->name, line->source);
	if (strcmp(line->signature, TRACK_COUNTS) == 0)
		return replace_text(&thread->counts, line->source);
	return 0;
}

static int note_track(struct trace_catalog *catalog, const struct method_line *line)
{
	uint64_t id = strtoull(line->name, NULL, 10);
	uint32_t index;

	if (strcmp(line->class_name, CLASS_TRACK) != 0)
		return 0;
	if (idmap_find(&catalog->index_of_thread, id, &index))
		TRY(update_thread(&catalog->threads.items[index], line));
	if (!text_starts_with(line->signature, TRACK_PID_PREFIX) ||
	    idmap_find(&catalog->pid_of_track, id, &index))
		return 0;
	return idmap_add(&catalog->pid_of_track, id,
			 (uint32_t)strtoul(line->signature + strlen(TRACK_PID_PREFIX), NULL, 10));
}

/* Points the line at an escaped copy of its text, in one allocation. */
static int copy_line(struct method_line *line)
{
	const char **fields[] = { &line->class_name, &line->name, &line->signature, &line->source };
	char packed[ARRAY_SIZE(fields) * FIELD_SIZE];
	size_t starts[ARRAY_SIZE(fields)], used = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		/* Readers drop an empty field and shift the rest. */
		const char *text = *fields[i] && **fields[i] ? *fields[i] : "?";

		starts[i] = used;
		used += text_escape(text, packed + used, FIELD_SIZE) + 1;
	}

	char *copy = malloc(used);

	if (!copy)
		return fail_memory();
	memcpy(copy, packed, used);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		*fields[i] = copy + starts[i];
	return 0;
}

int trace_catalog_set_method(struct trace_catalog *catalog, uint32_t index, struct method_line line)
{
	TRY(copy_line(&line));
	free((char *)catalog->methods.items[index].text.class_name);
	catalog->methods.items[index] = method_of(&line);
	return note_track(catalog, &line);
}

int trace_catalog_add_method(struct trace_catalog *catalog, struct method_line line)
{
	TRY(vec_reserve(&catalog->methods, catalog->methods.count + 1));
	TRY(trace_catalog_set_method(catalog, (uint32_t)catalog->methods.count, line));
	catalog->methods.count++;
	return 0;
}

static char *escaped_copy(const char *text)
{
	char escaped[FIELD_SIZE];

	text_escape(text, escaped, sizeof(escaped));
	return strdup(escaped);
}

int trace_catalog_add_recorded_thread(struct trace_catalog *catalog, uint32_t id, uint32_t pid,
				      const char *name)
{
	TRY(vec_reserve(&catalog->threads, catalog->threads.count + 1));

	char *copy = escaped_copy(*name ? name : "?");

	if (!copy)
		return fail_memory();
	catalog->threads.items[catalog->threads.count++] =
		(struct trace_thread){ .id = id, .pid = pid, .name = copy };
	return 0;
}

int trace_catalog_add_thread(struct trace_catalog *catalog, uint32_t id, const char *name)
{
	TRY(trace_catalog_add_recorded_thread(catalog, id, 0, name));
	return idmap_add(&catalog->index_of_thread, id, (uint32_t)catalog->threads.count - 1);
}

int trace_catalog_add_track_line(struct trace_catalog *catalog, uint32_t thread,
				 struct method_line line)
{
	TRY(vec_reserve(&catalog->track_lines, catalog->track_lines.count + 1));
	TRY(copy_line(&line));
	catalog->track_lines.items[catalog->track_lines.count++] = line;
	return update_thread(&catalog->threads.items[thread], &line);
}

void trace_catalog_prune(struct trace_catalog *catalog, struct thread_pruning *pruning)
{
	uint32_t kept = 0;

	for (size_t i = 0; i < catalog->threads.count; i++) {
		struct trace_thread *thread = &catalog->threads.items[i];

		if (pruning->is_kept[i]) {
			pruning->new_index[i] = kept;
			catalog->threads.items[kept++] = *thread;
		} else {
			catalog->pruned.threads++;
			catalog->pruned.threads_with_counts += thread->counts != NULL;
			thread_deinit(thread);
		}
	}
	catalog->threads.count = kept;
	catalog->pruned.track_lines += catalog->track_lines.count;
	free_track_lines(catalog);
}

int trace_catalog_add_text(struct trace_catalog *catalog, const char *key, const char *value)
{
	AUTO_FREE char *key_copy = escaped_copy(key);
	AUTO_FREE char *value_copy = escaped_copy(value);

	if (!key_copy || !value_copy)
		return fail_memory();
	return vec_push(&catalog->summary,
			(struct summary_line){ TAKE(key_copy), TAKE(value_copy) });
}

int trace_catalog_add_number(struct trace_catalog *catalog, const char *key, uint64_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, value);
	return trace_catalog_add_text(catalog, key, text);
}

const char *trace_catalog_text(const struct trace_catalog *catalog, const char *key)
{
	vec_for_each(line, &catalog->summary)
		if (strcmp(line->key, key) == 0)
			return line->value;
	return NULL;
}

uint64_t trace_catalog_number(const struct trace_catalog *catalog, const char *key)
{
	return strtoull(trace_catalog_text(catalog, key) ?: "0", NULL, 10);
}

uint32_t trace_catalog_pid(const struct trace_catalog *catalog, size_t thread)
{
	uint32_t pid = catalog->threads.items[thread].pid;

	if (pid || idmap_find(&catalog->pid_of_track, catalog->threads.items[thread].id, &pid))
		return pid;
	return (uint32_t)trace_catalog_number(catalog, KEY_PID);
}

bool trace_method_wants_mutex(const struct trace_method *method)
{
	return method->kind == METHOD_BLOCKED && strstr(method->text.signature, ", held by ");
}

uint64_t trace_catalog_elapsed(const struct trace_catalog *catalog)
{
	return trace_catalog_number(catalog, KEY_ELAPSED)
		       ?: trace_catalog_number(catalog, KEY_ELAPSED_MICROSECONDS) * 1000;
}

int trace_catalog_set_text(struct trace_catalog *catalog, const char *key, const char *value)
{
	size_t kept = 0;

	vec_for_each(line, &catalog->summary) {
		if (strcmp(line->key, key) != 0) {
			catalog->summary.items[kept++] = *line;
		} else {
			free(line->key);
			free(line->value);
		}
	}
	catalog->summary.count = kept;
	return value ? trace_catalog_add_text(catalog, key, value) : 0;
}

int trace_catalog_set_number(struct trace_catalog *catalog, const char *key, uint64_t value)
{
	TRY(trace_catalog_set_text(catalog, key, NULL));
	return trace_catalog_add_number(catalog, key, value);
}

bool trace_catalog_has_overflowed(const struct trace_catalog *catalog)
{
	return strcmp(trace_catalog_text(catalog, KEY_OVERFLOW) ?: "", "true") == 0;
}

bool trace_catalog_is_cut_off(const struct trace_catalog *catalog)
{
	return catalog->truncated || trace_catalog_text(catalog, KEY_WAS_CUT_OFF);
}

bool trace_catalog_runs_to_its_end(const struct trace_catalog *catalog)
{
	return catalog->clock < CLOCK_IS_CPU && !trace_catalog_is_cut_off(catalog) &&
	       !trace_catalog_has_overflowed(catalog);
}
