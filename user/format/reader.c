#include "format/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/error.h"
#include "format/method_lines.h"
#include "trace/vocabulary.h"

void reader_remark(struct trace_file *file, const char *format, ...)
{
	struct remark *place = file->remarks;
	va_list values;

	while (place < file->remarks + MAX_REMARKS - 1 && place->format && place->format != format)
		place++;
	place->format = format;
	va_start(values, format);
	vsnprintf(place->text, sizeof(place->text), format, values);
	va_end(values);
}

int reader_expect_end(struct trace_file *file, uint64_t offset)
{
	struct cursor rest;

	TRY(source_view(&file->source, offset, 1, &rest));
	if (cursor_left(&rest))
		reader_remark(file, "goes on after its summary; ignoring all from offset %" PRIu64,
			      offset);
	return 0;
}

int reader_check_method_line(struct trace_file *file, struct cursor line, uint64_t offset)
{
	int last = cursor_left(&line) ? line.end[-1] : 0;

	return last == '\n'
		       ? 0
		       : fail_damaged(&file->source, offset,
				      last == '\r' ? "its line ends were converted, as for text"
						   : "a method's line has no end");
}

int reader_text(struct trace_file *file, struct cursor bytes, char **text)
{
	TRY(vec_reserve(&file->text, cursor_left(&bytes) + 1));
	*text = file->text.items;
	*(char *)mempcpy(*text, bytes.at, cursor_left(&bytes)) = '\0';
	return 0;
}

static int fail_too_many(const struct trace_file *file, int limit, const char *things)
{
	return fail(
		E2BIG,
		"%s has over %d %s, which is the limit; it is probably damaged, so copy it again",
		file->source.name, limit, things);
}

static bool is_over_limit(const struct trace_file *file, uint32_t index, uint64_t limit)
{
	return index >= MIN(limit + file->name_blocks, INT32_MAX);
}

/* ART once wrote whole ids in the key, and their low halves in the records. */
static int note_short_id(struct trace_file *file, uint32_t id, uint32_t index)
{
	if (!idmap_find(&file->short_thread_ids, id & UINT16_MAX, &(uint32_t){ 0 }))
		return idmap_add(&file->short_thread_ids, id & UINT16_MAX, index);
	reader_remark(file,
		      "has threads, such as %" PRIu32
		      ", that its records cannot tell apart; their calls may be mixed",
		      id);
	return 0;
}

/* A stream declares a thread by the low half of its id, and its summary by the whole. */
static bool is_known_by_short_id(const struct trace_file *file, uint32_t id, const char *name,
				 uint32_t *index)
{
	return idmap_find(&file->short_thread_ids, id & UINT16_MAX, index) &&
	       (!name || (file->catalog->threads.items[*index].id == (id & UINT16_MAX) &&
			  strcmp(name, file->catalog->threads.items[*index].name) == 0));
}

int reader_thread(struct trace_file *file, uint32_t id, const char *name, uint32_t *index)
{
	char number[16];

	if (idmap_find(&file->catalog->index_of_thread, id, index) ||
	    is_known_by_short_id(file, id, name, index))
		return 0;
	*index = (uint32_t)file->catalog->threads.count;
	if (is_over_limit(file, *index, MAX_THREADS))
		return fail_too_many(file, MAX_THREADS, "threads");
	snprintf(number, sizeof(number), "%" PRIu32, id);
	if (file->record_size)
		TRY(note_short_id(file, id, *index));
	return trace_catalog_add_thread(file->catalog, id, name && *name ? name : number);
}

static int add_method(struct trace_file *file, uint64_t id, uint32_t *index)
{
	char name[24];

	snprintf(name, sizeof(name), "0x%" PRIx64, id);
	*index = (uint32_t)file->catalog->methods.count;
	if (is_over_limit(file, *index, MAX_METHODS))
		return fail_too_many(file, MAX_METHODS, "methods");
	TRY(trace_catalog_add_method(
		file->catalog,
		&(struct trace_method){ .text = { .name = name, .signature = "()" } }));
	TRY(vec_cover(&file->method_is_defined, *index));
	return idmap_add(&file->methods, id, *index);
}

int reader_find_method(struct trace_file *file, uint64_t id, uint32_t *index)
{
	return idmap_find(&file->methods, id, index) ? 0 : add_method(file, id, index);
}

static struct method_text split_method_line(char *text)
{
	char *fields[5];

	text[strcspn(text, "\n")] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strsep(&text, "\t");

	/* The oldest form is a name, a path and a line. */
	if (fields[2] && fields[2][0] != '(' && !fields[3])
		return (struct method_text){ NULL, fields[0], "()", fields[1],
					     (int)strtol(fields[2], NULL, 10) };
	return (struct method_text){ fields[0], fields[1], fields[2], fields[3],
				     (int)strtol(fields[4] ?: "0", NULL, 10) };
}

int reader_define_method(struct trace_file *file, uint64_t id, char *text)
{
	uint32_t index;

	TRY(reader_find_method(file, id, &index));
	if (file->method_is_defined.items[index])
		return 0;
	file->method_is_defined.items[index] = true;

	struct method_text line = split_method_line(text);
	struct method_scratch scratch;
	struct trace_method method = method_decode(&line, &scratch);

	return trace_catalog_set_method(file->catalog, index, &method);
}

int reader_define_numbered_method(struct trace_file *file, char *line)
{
	char *rest;
	uint64_t id = strtoull(line, &rest, 16);

	return *rest == '\t' ? reader_define_method(file, id, rest + 1) : 0;
}

int reader_key_line(struct trace_file *file, char *line, enum key_section *section)
{
	static const char *const titles[] = { "*version", "*threads", "*methods", "*end" };
	char *rest = strchr(line, *section == SECTION_SETTINGS ? '=' : '\t');

	for (size_t i = 0; i < ARRAY_SIZE(titles); i++) {
		if (strcmp(line, titles[i]) == 0) {
			*section = (enum key_section)i;
			return 0;
		}
	}
	if (!rest || *section == SECTION_END)
		return 0;
	if (*section == SECTION_METHODS)
		return reader_define_numbered_method(file, line);
	*rest++ = '\0';
	if (*section == SECTION_THREADS)
		return reader_thread(file, (uint32_t)strtoul(line, NULL, 10), rest,
				     &(uint32_t){ 0 });
	if (file->catalog->summary.count == MAX_SUMMARY_LINES)
		return fail_too_many(file, MAX_SUMMARY_LINES, "summary lines");
	return trace_catalog_add_text(file->catalog, line, rest);
}

int reader_key_text(struct trace_file *file, char *text)
{
	enum key_section section = SECTION_SETTINGS;

	for (char *line; (line = strsep(&text, "\n"));)
		TRY(reader_key_line(file, line, &section));
	return 0;
}

enum trace_clock reader_named_clock(const struct trace_file *file, enum trace_clock if_absent)
{
	const char *name = trace_catalog_text(file->catalog, KEY_CLOCK);

	if (!name)
		return if_absent;
	return strcmp(name, trace_clock_name(CLOCK_IS_CPU)) == 0 ? CLOCK_IS_CPU : CLOCK_IS_WALL;
}

int reader_flush(struct trace_file *file)
{
	size_t count = file->batched;

	file->batched = 0;
	return count ? file->sink.take(file->sink.context, file->batch_thread, file->batch, count)
		     : 0;
}
