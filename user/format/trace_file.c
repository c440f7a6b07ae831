#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "format/classic.h"
#include "format/reader.h"
#include "format/v2.h"
#include "trace/vocabulary.h"

#define DUMP_WITH_HEADER 0xf6

static const struct reader *const readers[] = { &classic_reader,      &streaming_reader,
						&v2d_reader,	      &v2a_reader,
						&v2b_reader,	      &v2c_reader,
						&long_running_reader, &all_methods_reader };

static const struct reader *reader_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		if (strcasecmp(name, readers[i]->name) == 0)
			return readers[i];
	return strcasecmp(name, "v2d") == 0 ? &v2d_reader : NULL;
}

int trace_format_check(const char *name)
{
	char all[160], *end = all;

	if (reader_named(name) || strcasecmp(name, "auto") == 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		end = stpcpy(stpcpy(end, ", "), readers[i]->name);
	return fail(EINVAL, "'%s' is not a format; choose among auto%s", name, all);
}

static bool is_part_of(struct cursor bytes, const char *magic)
{
	return cursor_left(&bytes) < strlen(magic) &&
	       memcmp(bytes.at, magic, cursor_left(&bytes)) == 0;
}

/* Leaves the reader NULL if the bytes are not those of a trace. */
static int recognise(struct trace_file *file)
{
	struct cursor start;

	TRY(source_view(&file->source, 0, V2_HEADER_SIZE, &start));
	if (!cursor_left(&start) && !file->source.was_cut_off)
		return fail(ENODATA, "%s is empty; record a trace first, with 'tracer -p PID'",
			    file->source.name);
	if (is_part_of(start, CLASSIC_MAGIC) || is_part_of(start, V2_MAGIC))
		return fail_cut_in_header(&file->source);
	if (begins_with(start, CLASSIC_MAGIC))
		file->reader = &classic_reader;
	if (*start.at == V2_ENTRIES || *start.at == V2_SUMMARY)
		return dump_choose_reader(file);
	if (!begins_with(start, V2_MAGIC))
		return file->reader ? 0 : refuse_other_file(&file->source, start);

	uint64_t version = cursor_unsigned(&start, 6) >> 32;

	if (version == DUMP_WITH_HEADER) {
		file->events_offset = V2_HEADER_SIZE;
		file->reader = &long_running_reader;
	}
	if (version > CLASSIC_STREAMING && version <= (CLASSIC_STREAMING | 3))
		file->reader = &streaming_reader;
	if (version >= 1 && version <= 3)
		return fail(EBADMSG,
			    "%s holds a classic trace's records without their key; join the two "
			    "with 'cat NAME.key NAME.data > NAME.trace'",
			    file->source.name);
	return file->reader ? 0 : v2_choose_reader(file);
}

static int choose_reader(struct trace_file *file)
{
	const struct reader *wanted = reader_named(file->options.format ?: "");
	int result = recognise(file);

	if (result == 0 && !file->reader) {
		TRY(result = pasted_text_unwrap(file));
		result = result ? recognise(file) : 0;
	}
	/* A format that the user names is tried even if the bytes do not look like it. */
	if (result < 0 && !(wanted && result == -EBADMSG))
		return result;
	file->reader = wanted ?: file->reader;
	file->layout_is_unsure &= !wanted;
	return file->reader ? 0
			    : fail(EBADMSG,
				   "%s is not a method trace, nor text with a LongRunningMethods "
				   "line; name a file that tracer or Android wrote",
				   file->source.name);
}

/* What an earlier conversion has noted in the summary. */
static void apply_conversion_notes(struct trace_file *file)
{
	struct trace_catalog *catalog = file->catalog;

	if (trace_catalog_text(catalog, KEY_MADE_UP_TIMES)) {
		catalog->has_made_up_times = file->options.numbers_events;
		catalog->clock = catalog->has_made_up_times ? CLOCK_IS_WALL : CLOCK_IS_NONE;
		reader_remark(file, "was converted from a dump without times; only the order of "
				    "its events means anything");
	}
	if (trace_catalog_text(catalog, KEY_WAS_CUT_OFF))
		reader_remark(file, "was converted from a file that was cut off");
}

int trace_file_open(FILE *stream, const char *name, const struct reading_options *options,
		    struct trace_catalog *catalog, struct trace_file **out)
{
	AUTO(trace_file) file = calloc(1, sizeof(*file));

	if (!file)
		return fail_memory();
	file->options = *options;
	file->catalog = catalog;
	TRY(source_init(&file->source, stream, name));
	TRY(choose_reader(file));
	catalog->format = file->reader->name;
	TRY(file->reader->open(file));
	file->names_are_read = true;
	catalog->truncated |= file->source.was_cut_off;
	short_times_init(&file->short_times, catalog);
	apply_conversion_notes(file);
	TRY(wall_clock_correct(file));
	*out = TAKE(file);
	return 0;
}

void trace_file_destroy(struct trace_file *file)
{
	if (!file)
		return;
	source_deinit(&file->source);
	idmap_deinit(&file->methods);
	idmap_deinit(&file->short_thread_ids);
	vec_free(&file->blocks);
	vec_free(&file->method_is_defined);
	vec_free(&file->text);
	short_times_deinit(&file->short_times);
	free(file);
}

int trace_file_read(struct trace_file *file, struct trace_sink sink)
{
	file->sink = sink;
	file->batched = 0;
	short_times_rewind(&file->short_times);

	int result = file->reader->read(file);

	/* Events before any damage are still passed on. If the sink failed, the batch is empty. */
	TRY(reader_flush(file));
	if (file->source.is_read_once)
		apply_conversion_notes(file);
	if (file->short_times.has_wrapped)
		reader_remark(file, "has times that wrap after 71 minutes; each wrap is inferred "
				    "from the order of the records");
	return result;
}

const char *trace_file_remark(const struct trace_file *file, size_t index)
{
	return index < MAX_REMARKS && file->remarks[index].format ? file->remarks[index].text
								  : NULL;
}

int trace_read(FILE *stream, const char *name, struct trace_catalog *catalog,
	       struct trace_sink sink)
{
	AUTO(trace_file) file = NULL;

	TRY(trace_file_open(stream, name, &(struct reading_options){ .is_read_once = true },
			    catalog, &file));
	return trace_file_read(file, sink);
}
