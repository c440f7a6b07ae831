#include "format/reader.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "trace/vocabulary.h"

void reader_remark(struct trace_file *file, const char *remark)
{
	const char **place = file->remarks;

	while (place < file->remarks + MOST_REMARKS - 1 && *place && *place != remark)
		place++;
	*place = remark;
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

int reader_thread(struct trace_file *file, uint32_t id, const char *name, uint32_t *index)
{
	char number[16];

	if (idmap_find(&file->catalog->index_of_thread, id, index) ||
	    (!name && idmap_find(&file->short_thread_ids, id, index)))
		return 0;
	*index = (uint32_t)file->catalog->threads.count;
	if (*index == MOST_THREADS)
		return fail_too_many(file, MOST_THREADS, "threads");
	snprintf(number, sizeof(number), "%" PRIu32, id);
	/* ART once wrote whole ids in the key, and their low halves in the records. */
	if (id > UINT16_MAX && file->record_size &&
	    !idmap_find(&file->short_thread_ids, id & UINT16_MAX, &(uint32_t){ 0 }))
		TRY(idmap_add(&file->short_thread_ids, id & UINT16_MAX, *index));
	return trace_catalog_add_thread(file->catalog, id, name && *name ? name : number);
}

static int add_method(struct trace_file *file, uint64_t id, uint32_t *index)
{
	char name[24];

	snprintf(name, sizeof(name), "0x%" PRIx64, id);
	*index = (uint32_t)file->catalog->methods.count;
	if (*index == MOST_METHODS)
		return fail_too_many(file, MOST_METHODS, "methods");
	TRY(trace_catalog_add_method(file->catalog,
				     (struct method_line){ .name = name, .signature = "()" }));
	TRY(vec_cover(&file->method_is_defined, *index));
	return idmap_add(&file->methods, id, *index);
}

int reader_method(struct trace_file *file, uint64_t id, uint32_t *index)
{
	struct recent_method *recent = &file->recent[id * 0x9e3779b97f4a7c15 >> 54];

	if (recent->id == id && recent->index_plus_one) {
		*index = recent->index_plus_one - 1;
		return 0;
	}
	if (!idmap_find(&file->methods, id, index))
		TRY(add_method(file, id, index));
	*recent = (struct recent_method){ id, *index + 1 };
	return 0;
}

int reader_define_method(struct trace_file *file, uint64_t id, char *text)
{
	char *fields[5];
	uint32_t index;

	TRY(reader_method(file, id, &index));
	if (file->method_is_defined.items[index])
		return 0;
	file->method_is_defined.items[index] = true;
	text[strcspn(text, "\n")] = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strsep(&text, "\t");

	/* The oldest form is a name, a path and a line. */
	bool is_old = fields[2] && fields[2][0] != '(' && !fields[3];
	const char *line = fields[is_old ? 2 : 4];

	return trace_catalog_set_method(
		file->catalog, index,
		(struct method_line){ is_old ? NULL : fields[0], fields[!is_old],
				      is_old ? "()" : fields[2], fields[is_old ? 1 : 3],
				      line ? (int)strtol(line, NULL, 10) : 0 });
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
	if (file->catalog->summary.count == MOST_SUMMARY_LINES)
		return fail_too_many(file, MOST_SUMMARY_LINES, "summary lines");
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

	return !name						   ? if_absent
	       : strcmp(name, trace_clock_name(CLOCK_IS_CPU)) == 0 ? CLOCK_IS_CPU
								   : CLOCK_IS_WALL;
}

int reader_flush(struct trace_file *file)
{
	size_t count = file->batched;

	file->batched = 0;
	return count ? file->sink.take(file->sink.context, file->batch_thread, file->batch, count)
		     : 0;
}

int reader_put(struct trace_file *file, uint32_t thread, uint64_t time, uint64_t cpu,
	       uint32_t method, uint32_t action)
{
	if (thread != file->batch_thread || file->batched == BATCH_EVENTS)
		TRY(reader_flush(file));
	file->batch_thread = thread;
	file->batch[file->batched++] = (struct trace_event){ time * file->wall_unit, method, action,
							     cpu * file->cpu_unit };
	return 0;
}

/* The value with these low bits that is nearest to the last. */
static uint64_t carry(uint64_t last, uint32_t low)
{
	uint64_t value = (last & ~(uint64_t)UINT32_MAX) | low, half = UINT64_C(1) << 31;

	return value + half < last			   ? value + 2 * half
	       : value > last + half && value > UINT32_MAX ? value - 2 * half
							   : value;
}

int reader_put_short(struct trace_file *file, uint32_t thread, uint32_t time, uint32_t cpu,
		     uint32_t method, uint32_t action)
{
	TRY(vec_cover(&file->times, thread));

	struct thread_times *times = &file->times.items[thread];
	uint64_t by_others = file->catalog->clock == CLOCK_IS_CPU ? 0 : carry(file->latest, time);

	/* A thread can be quiet for longer than a wrap takes, or start after one. */
	times->time = MAX(carry(times->time, time),
			  by_others <= file->latest + UINT32_MAX / 4 ? by_others : 0);
	times->cpu = carry(times->cpu, cpu);
	file->latest = MAX(file->latest, times->time);
	return reader_put(file, thread, times->time, times->cpu, method, action);
}
