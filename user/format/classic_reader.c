#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "format/classic.h"
#include "format/reader.h"
#include "format/v2.h"
#include "trace/vocabulary.h"

#define LONGEST_KEY_LINE 65536
#define RECORDS_AT_ONCE 8192

/* Leaves `*offset` after "*end", or the catalog truncated. */
static int read_key(struct trace_file *file, struct source *source, uint64_t *offset)
{
	for (enum key_section section = SECTION_SETTINGS; section != SECTION_END;) {
		struct cursor bytes;
		char *line;

		TRY(source_view(source, *offset, LONGEST_KEY_LINE, &bytes));

		const uint8_t *end = memchr(bytes.at, '\n', cursor_left(&bytes));

		if (!end && cursor_left(&bytes) == LONGEST_KEY_LINE)
			return fail_damaged(source, *offset,
					    "a line of its key is over the limit of 64 kB");
		file->catalog->truncated = !end;
		if (!end)
			return 0;
		*offset += (uint64_t)(end - bytes.at) + 1;
		/* A summary in a file of its own is text, and may have been given other line ends.
		 */
		bytes.end = end - (source != &file->source && end > bytes.at && end[-1] == '\r');
		TRY(reader_text(file, bytes, &line));
		TRY(reader_key_line(file, line, &section));
	}
	return 0;
}

static int read_header(struct trace_file *file, uint64_t offset)
{
	struct cursor bytes;

	TRY(source_view(&file->source, offset, CLASSIC_HEADER_SIZE, &bytes));
	if (memcmp(bytes.at, V2_MAGIC, MIN(cursor_left(&bytes), 4)) != 0)
		return fail_damaged(&file->source, offset, "no header follows its key");
	file->version = (unsigned)(cursor_unsigned(&bytes, 6) >> 32) & ~CLASSIC_STREAMING;

	uint64_t distance = cursor_unsigned(&bytes, 2);

	file->catalog->start_ns = cursor_unsigned(&bytes, 8) * MICROSECOND;
	file->record_size =
		file->version == 3 ? (unsigned)cursor_unsigned(&bytes, 2) : 8 + file->version;
	file->events_offset = offset + distance;
	file->catalog->truncated = bytes.overrun;
	if (!bytes.overrun && (file->version < 1 || file->version > 3 ||
			       file->record_size < 8 + MIN(file->version, 2) || distance < 16))
		return fail_damaged(&file->source, offset,
				    "its header has an unknown version or size");
	return 0;
}

static void settle_clock(struct trace_file *file)
{
	const char *name = trace_catalog_text(file->catalog, KEY_CLOCK);
	bool is_dual = file->record_size >= CLASSIC_TWO_CLOCK_RECORD &&
		       (!name || strcmp(name, trace_clock_name(CLOCK_IS_DUAL)) == 0);

	file->catalog->clock = is_dual ? CLOCK_IS_DUAL : reader_named_clock(file, CLOCK_IS_CPU);
	file->catalog->exits_name_methods = true;
	file->wall_unit = file->cpu_unit = MICROSECOND;
}

static int put_record(struct trace_file *file, struct cursor record, uint64_t offset,
		      uint32_t *last_id)
{
	uint32_t id = (uint32_t)cursor_unsigned(&record, file->version == 1 ? 1 : 2),
		 thread = file->batch_thread, method;
	uint32_t word = (uint32_t)cursor_unsigned(&record, 4),
		 first = (uint32_t)cursor_unsigned(&record, 4);
	bool is_dual = file->catalog->clock == CLOCK_IS_DUAL;

	if ((word & 3) > TRACE_UNWIND)
		return fail_damaged(&file->source, offset, "a record has an unknown action");
	if (id != *last_id)
		TRY(reader_thread(file, id, NULL, &thread));
	*last_id = id;
	TRY(reader_method(file, word & ~3U, &method));
	return reader_put_short(file, thread,
				is_dual ? (uint32_t)cursor_unsigned(&record, 4) : first,
				is_dual ? first : 0, method, word & 3);
}

static int open_plain(struct trace_file *file)
{
	uint64_t offset = 0;

	file->record_size = CLASSIC_ONE_CLOCK_RECORD;
	TRY(read_key(file, &file->source, &offset));
	TRY(file->catalog->truncated ? 0 : read_header(file, offset));
	if (file->catalog->truncated)
		file->events_offset = 0;
	settle_clock(file);
	return 0;
}

static int read_plain(struct trace_file *file)
{
	size_t size = file->record_size,
	       view = MIN(RECORDS_AT_ONCE * size, LARGEST_VIEW / size * size);
	uint32_t last_id = UINT32_MAX;
	uint64_t offset = file->events_offset;
	struct cursor bytes;

	if (!offset)
		return 0;
	do {
		TRY(source_view(&file->source, offset, view, &bytes));
		for (; cursor_left(&bytes) >= size; bytes.at += size, offset += size)
			TRY(put_record(file, cursor_over(bytes.at, size), offset, &last_id));
		TRY(source_view(&file->source, offset, size, &bytes));
	} while (cursor_left(&bytes) == size);
	file->catalog->truncated =
		cursor_left(&bytes) || (offset - file->events_offset) / size <
					       trace_catalog_number(file->catalog, KEY_RECORDS);
	return 0;
}

const struct reader classic_reader = { "classic", open_plain, read_plain, 0 };

static int take_operation(struct trace_file *file, enum classic_operation operation,
			  uint32_t thread, struct cursor body)
{
	char *text;

	TRY(reader_text(file, body, &text));
	if (operation == CLASSIC_METHOD)
		return reader_define_numbered_method(file, text);
	return operation == CLASSIC_THREAD ? reader_thread(file, thread, text, &thread)
					   : reader_key_text(file, text);
}

/* Moves `*offset` past the item there. Returns 1 if it was the last. */
static int read_item(struct trace_file *file, uint64_t *offset, uint32_t *last_id)
{
	struct cursor bytes, body;

	TRY(source_view(&file->source, *offset, MAX(file->record_size, 7), &bytes));
	body = bytes;
	if (cursor_unsigned(&bytes, 2) || bytes.overrun) {
		if (cursor_left(&body) < file->record_size)
			return true;
		*offset += file->record_size;
		return file->names_are_read
			       ? put_record(file, body, *offset - file->record_size, last_id)
			       : 0;
	}

	uint64_t operation = cursor_unsigned(&bytes, 1),
		 thread = operation == CLASSIC_THREAD ? cursor_unsigned(&bytes, 2) : 0;
	uint64_t size = cursor_unsigned(&bytes, operation == CLASSIC_SUMMARY ? 4 : 2);

	if (bytes.overrun)
		return true;
	if (operation < CLASSIC_METHOD || operation > CLASSIC_SUMMARY || size > LARGEST_VIEW)
		return fail_damaged(&file->source, *offset,
				    size > LARGEST_VIEW ? "its summary is over the limit of 16 MiB"
							: "an unknown kind of item");
	*offset += (uint64_t)(bytes.at - body.at);
	TRY(source_view(&file->source, *offset, size, &body));
	if (cursor_left(&body) < size)
		return true;
	*offset += size;
	if (!file->names_are_read) {
		TRY(take_operation(file, operation, (uint32_t)thread, body));
		file->catalog->truncated = operation != CLASSIC_SUMMARY;
	}
	return operation == CLASSIC_SUMMARY;
}

static int read_items(struct trace_file *file)
{
	uint64_t offset = file->events_offset;
	uint32_t last_id = UINT32_MAX;
	int is_done = !offset;

	while (!is_done)
		TRY(is_done = read_item(file, &offset, &last_id));
	return 0;
}

/* Until 2017 the summary went in FILE.sec. */
static int read_second_file(struct trace_file *file)
{
	CLEANUP(source_deinit) struct source source = { 0 };
	AUTO_FCLOSE FILE *stream = NULL;
	char path[4096];

	snprintf(path, sizeof(path), "%s.sec", file->options.path ?: "");
	if (!file->options.path || !(stream = fopen(path, "re")))
		return 0;
	TRY(source_init(&source, stream, path));
	return read_key(file, &source, &(uint64_t){ 0 });
}

static int open_streaming(struct trace_file *file)
{
	TRY(read_header(file, 0));
	if (file->catalog->truncated)
		return fail_damaged(&file->source, 0, "it ends inside its header");
	file->catalog->truncated = true;
	TRY(read_items(file));
	TRY(file->catalog->truncated ? read_second_file(file) : 0);
	settle_clock(file);
	if (file->catalog->clock == CLOCK_IS_CPU && !trace_catalog_text(file->catalog, KEY_CLOCK))
		reader_remark(file,
			      "has no summary to name its clock; taking it as thread CPU time");
	return 0;
}

const struct reader streaming_reader = { "streaming", open_streaming, read_items, 0 };
