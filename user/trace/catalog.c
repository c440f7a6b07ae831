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

static void free_track_notes(struct trace_catalog *catalog)
{
	vec_for_each(note, &catalog->track_lines)
		trace_method_deinit(note);
	vec_free(&catalog->track_lines);
}

void trace_catalog_deinit(struct trace_catalog *catalog)
{
	vec_for_each(method, &catalog->methods)
		trace_method_deinit(method);
	vec_for_each(thread, &catalog->threads)
		thread_deinit(thread);
	free_track_notes(catalog);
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

static int replace_text(char **text, const char *new)
{
	char *copy = strdup(*new ? new : "?");

	if (!copy)
		return fail_memory();
	free(*text);
	*text = copy;
	return 0;
}

static int update_thread(struct trace_thread *thread, const struct track_note *note)
{
	if (note->fact == TRACK_RENAMED)
		return replace_text(&thread->name, note->text);
	if (note->fact == TRACK_COUNTS)
		return replace_text(&thread->counts, note->text);
	return 0;
}

/* A track's origin may come before its thread does. The first origin counts. */
static int apply_track_note(struct trace_catalog *catalog, const struct track_note *note)
{
	uint32_t index;

	if (idmap_find(&catalog->index_of_thread, note->id, &index))
		TRY(update_thread(&catalog->threads.items[index], note));
	if (note->fact != TRACK_ORIGIN || idmap_find(&catalog->pid_of_track, note->id, &index))
		return 0;
	return idmap_add(&catalog->pid_of_track, note->id, note->pid);
}

int trace_catalog_set_method(struct trace_catalog *catalog, uint32_t index,
			     const struct trace_method *method)
{
	struct trace_method copy;

	TRY(trace_method_copy(method, &copy));
	trace_method_deinit(&catalog->methods.items[index]);
	catalog->methods.items[index] = copy;
	return copy.kind == METHOD_TRACK ? apply_track_note(catalog, &copy.track) : 0;
}

int trace_catalog_add_method(struct trace_catalog *catalog, const struct trace_method *method)
{
	TRY(vec_reserve(&catalog->methods, catalog->methods.count + 1));
	TRY(trace_catalog_set_method(catalog, (uint32_t)catalog->methods.count, method));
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

int trace_catalog_add_track_note(struct trace_catalog *catalog, uint32_t thread,
				 const struct trace_method *note)
{
	struct trace_method copy;

	TRY(vec_reserve(&catalog->track_lines, catalog->track_lines.count + 1));
	TRY(trace_method_copy(note, &copy));
	catalog->track_lines.items[catalog->track_lines.count++] = copy;
	return update_thread(&catalog->threads.items[thread], &copy.track);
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
	free_track_notes(catalog);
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

uint64_t trace_catalog_start_date(const struct trace_catalog *catalog)
{
	uint64_t end = trace_catalog_number(catalog, KEY_END_DATE);

	return end - MIN(end, trace_catalog_elapsed(catalog));
}

const char *trace_catalog_file_name(const struct trace_catalog *catalog, const char *module)
{
	const char *executable = trace_catalog_text(catalog, KEY_EXECUTABLE),
		   *program = trace_catalog_text(catalog, KEY_PROGRAM);

	return executable && program && strcmp(module, executable) == 0 ? program : module;
}
