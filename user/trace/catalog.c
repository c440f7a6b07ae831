#include "trace/catalog.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "trace/vocabulary.h"

/* Four such fields fit a method block, and many such values fit the summary. */
#define FIELD_SIZE 4096

void trace_catalog_deinit(struct trace_catalog *catalog)
{
	vec_for_each(method, &catalog->methods)
		free((char *)method->text.class_name);
	vec_for_each(thread, &catalog->threads)
		free(thread->name);
	vec_for_each(line, &catalog->summary) {
		free(line->key);
		free(line->value);
	}
	vec_free(&catalog->methods);
	vec_free(&catalog->threads);
	vec_free(&catalog->summary);
	idmap_deinit(&catalog->pid_of_track);
}

static enum method_kind kind_of(const struct method_line *line)
{
	static const char *const notes[] = { CLASS_TRACER, CLASS_MUTED, CLASS_SKIPPED, CLASS_MODULE,
					     CLASS_TRACK };

	if (strcmp(line->class_name, CLASS_TRACER) == 0 &&
	    strcmp(line->name, MARK_BEGAN_EARLIER) == 0)
		return METHOD_BEGAN_EARLIER;
	if (strcmp(line->class_name, CLASS_TRACER) == 0 &&
	    strcmp(line->name, MARK_END_UNKNOWN) == 0)
		return METHOD_END_UNKNOWN;
	for (size_t i = 0; i < ARRAY_SIZE(notes); i++)
		if (strcmp(line->class_name, notes[i]) == 0)
			return METHOD_NOTE;
	return METHOD_FUNCTION;
}

static int note_track(struct trace_catalog *catalog, const struct method_line *line)
{
	uint64_t id = strtoull(line->name, NULL, 10);

	if (strcmp(line->class_name, CLASS_TRACK) != 0 ||
	    !text_starts_with(line->signature, TRACK_PID_PREFIX) ||
	    idmap_find(&catalog->pid_of_track, id, &(uint32_t){ 0 }))
		return 0;
	return idmap_add(&catalog->pid_of_track, id,
			 (uint32_t)strtoul(line->signature + strlen(TRACK_PID_PREFIX), NULL, 10));
}

int trace_catalog_set_method(struct trace_catalog *catalog, uint32_t index, struct method_line line)
{
	const char **fields[] = { &line.class_name, &line.name, &line.signature, &line.source };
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
	free((char *)catalog->methods.items[index].text.class_name);
	catalog->methods.items[index] = (struct trace_method){ line, kind_of(&line) };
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

int trace_catalog_add_thread(struct trace_catalog *catalog, uint32_t id, const char *name)
{
	TRY(vec_reserve(&catalog->threads, catalog->threads.count + 1));

	char *copy = escaped_copy(*name ? name : "?");

	if (!copy)
		return fail_memory();
	catalog->threads.items[catalog->threads.count++] = (struct trace_thread){ id, copy };
	return 0;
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
	uint32_t pid;

	if (idmap_find(&catalog->pid_of_track, catalog->threads.items[thread].id, &pid))
		return pid;
	return (uint32_t)trace_catalog_number(catalog, KEY_PID);
}
