#include <endian.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "format/classic.h"
#include "format/reader.h"
#include "format/v2.h"
#include "trace/vocabulary.h"

#define LONGEST_KEY_LINE 65536
#define SHORTEST_HEADER 16
#define LONGEST_ITEM_HEAD 7

/* Returns 1, with `*offset` after "*end", if the key is whole. */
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
		if (!end)
			return false;
		*offset += (uint64_t)(end - bytes.at) + 1;
		/* A .sec file is all text, so other line ends do it no harm. */
		bytes.end = end - (source != &file->source && end > bytes.at && end[-1] == '\r');
		TRY(reader_text(file, bytes, &line));
		TRY(reader_key_line(file, line, &section));
	}
	return true;
}

/* Leaves `events_offset` 0 if the header is not whole. */
static int read_header(struct trace_file *file, uint64_t offset)
{
	struct cursor bytes;

	TRY(source_view(&file->source, offset, CLASSIC_HEADER_SIZE, &bytes));

	size_t present = cursor_left(&bytes);

	if (memcmp(bytes.at, V2_MAGIC, MIN(present, 4)) != 0)
		return fail_damaged(&file->source, offset, "its header is not there");

	unsigned version = (unsigned)(cursor_unsigned(&bytes, 6) >> 32) & ~CLASSIC_STREAMING;
	uint64_t distance = cursor_unsigned(&bytes, 2), start = cursor_unsigned(&bytes, 8);
	unsigned record_size = version == 3 ? (unsigned)cursor_unsigned(&bytes, 2) : 8 + version;

	if (bytes.overrun || present < MIN(distance, CLASSIC_HEADER_SIZE))
		return 0;
	if (version < 1 || version > 3 || record_size < 8 + MIN(version, 2) ||
	    distance < SHORTEST_HEADER)
		return fail_damaged(&file->source, offset,
				    "its header has an unknown version or size");
	file->version = version;
	file->record_size = record_size;
	file->catalog->start_ns = start * MICROSECOND;
	file->events_offset = offset + distance;
	return 0;
}

static void choose_clock(struct trace_file *file)
{
	const char *name = trace_catalog_text(file->catalog, KEY_CLOCK);
	bool is_dual = file->record_size >= CLASSIC_TWO_CLOCK_RECORD &&
		       (!name || strcmp(name, trace_clock_name(CLOCK_IS_DUAL)) == 0);

	file->catalog->clock = is_dual ? CLOCK_IS_DUAL : reader_named_clock(file, CLOCK_IS_CPU);
	file->catalog->exits_name_methods = true;
	file->wall_unit = file->cpu_unit = MICROSECOND;
}

static inline uint32_t load_32(const uint8_t *at)
{
	uint32_t value;

	memcpy(&value, at, sizeof(value));
	return le32toh(value);
}

static inline int put_record(struct trace_file *file, const uint8_t *record, uint64_t offset)
{
	const uint8_t *fields = record + (file->version == 1 ? 1 : 2);
	uint32_t id = load_32(record) & (file->version == 1 ? UINT8_MAX : UINT16_MAX), thread,
		 method;
	uint32_t word = load_32(fields), first = load_32(fields + 4);
	bool is_dual = file->catalog->clock == CLOCK_IS_DUAL;

	if ((word & 3) > TRACE_UNWIND)
		return fail_damaged(&file->source, offset, "a record has an unknown action");
	TRY(reader_record_thread(file, id, &thread));
	TRY(reader_method(file, word & ~3U, &method));
	return reader_put_short(file, thread, is_dual ? load_32(fields + 8) : first,
				is_dual ? first : 0, method, word & 3);
}

/* Moves `*offset` past the records there, up to the end or to a stream's next other item. */
static int read_records(struct trace_file *file, uint64_t *offset, bool is_stream)
{
	size_t size = file->record_size;
	struct cursor bytes;

	for (;;) {
		TRY(source_view_all_at_hand(&file->source, *offset, size, &bytes));
		if (cursor_left(&bytes) < size)
			return 0;
		for (; cursor_left(&bytes) >= size; bytes.at += size, *offset += size) {
			if (is_stream && !bytes.at[0] && !bytes.at[1])
				return 0;
			if (file->names_are_read)
				TRY(put_record(file, bytes.at, *offset));
		}
	}
}

static int open_plain(struct trace_file *file)
{
	uint64_t offset = 0;
	struct cursor start;

	TRY(source_view(&file->source, 0, strlen(CLASSIC_MAGIC), &start));
	if (!begins_with(start, CLASSIC_MAGIC))
		return fail(EBADMSG, "%s does not begin with a classic key; drop --format",
			    file->source.name);
	file->record_size = CLASSIC_ONE_CLOCK_RECORD;

	int is_whole = read_key(file, &file->source, &offset);

	TRY(is_whole);
	if (is_whole)
		TRY(read_header(file, offset));
	file->catalog->truncated = !file->events_offset;
	file->records_promised = trace_catalog_number(file->catalog, KEY_RECORDS);
	choose_clock(file);
	return 0;
}

static int read_plain(struct trace_file *file)
{
	uint64_t offset = file->events_offset;
	struct cursor rest;

	if (!offset)
		return 0;
	TRY(read_records(file, &offset, false));
	TRY(source_view(&file->source, offset, 1, &rest));
	file->catalog->truncated |=
		cursor_left(&rest) ||
		(offset - file->events_offset) / file->record_size < file->records_promised;
	return 0;
}

const struct reader classic_reader = { "classic", open_plain, read_plain, 0 };

enum item_outcome {
	ITEM_TAKEN,
	ITEM_SUMMARY,
	ITEM_NONE,
	ITEM_CUT_OFF
};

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

/* Moves `*offset` past an item that is no whole record. Returns an outcome. */
static int read_operation(struct trace_file *file, uint64_t *offset)
{
	struct cursor head, body;
	uint64_t start = *offset;

	TRY(source_view(&file->source, start, LONGEST_ITEM_HEAD, &head));

	size_t present = cursor_left(&head);
	uint64_t record_thread = cursor_unsigned(&head, 2), operation = cursor_unsigned(&head, 1),
		 thread = operation == CLASSIC_THREAD ? cursor_unsigned(&head, 2) : 0;
	uint64_t size = cursor_unsigned(&head, operation == CLASSIC_SUMMARY ? 4 : 2);

	if (record_thread || head.overrun)
		return present ? ITEM_CUT_OFF : ITEM_NONE;
	if (operation < CLASSIC_METHOD || operation > CLASSIC_SUMMARY)
		return fail_damaged(&file->source, start, "an unknown kind of item");
	if (size > LARGEST_VIEW)
		return fail_damaged(&file->source, start,
				    "its summary is over the limit of 16 MiB");
	*offset += present - cursor_left(&head);
	TRY(source_view(&file->source, *offset, size, &body));
	if (cursor_left(&body) < size)
		return ITEM_CUT_OFF;
	*offset += size;
	if (operation == CLASSIC_METHOD && size && body.end[-1] == '\r')
		return reader_check_method_line(file, body, start);
	if (!file->names_are_read)
		TRY(take_operation(file, operation, (uint32_t)thread, body));
	return operation == CLASSIC_SUMMARY ? ITEM_SUMMARY : ITEM_TAKEN;
}

/* Returns the last item's outcome. */
static int read_items(struct trace_file *file)
{
	uint64_t offset = file->events_offset;
	int outcome;

	do {
		TRY(read_records(file, &offset, true));
		outcome = read_operation(file, &offset);
	} while (outcome == ITEM_TAKEN);
	if (outcome == ITEM_SUMMARY)
		TRY(reader_expect_end(file, offset));
	return outcome;
}

/* "a.trace.gz" may have been packed after it got its "a.trace.sec", with that or alone. */
static FILE *open_second_file(const char *trace, char *path, size_t size)
{
	int whole = (int)strlen(trace), unpacked = whole - (text_ends_with(trace, ".gz") ? 3 : 0);
	FILE *stream = NULL;

	errno = ENOENT;
	for (int try = 0; try < 3 && !stream && errno == ENOENT; try++) {
		snprintf(path, size, "%.*s.sec%s", try ? unpacked : whole, trace,
			 try == 2 ? ".gz" : "");
		stream = fopen(path, "re");
	}
	return stream;
}

/* Until 2017 the summary went in FILE.sec. Returns 1 if that is there and whole. */
static int read_second_file(struct trace_file *file)
{
	CLEANUP(source_deinit) struct source source = { 0 };
	char path[PATH_MAX];

	if (!file->options.path)
		return false;

	AUTO_FCLOSE FILE *stream = open_second_file(file->options.path, path, sizeof(path));

	if (!stream && errno == EACCES)
		reader_remark(file, "has a .sec file that you may not read; going on without it");
	if (!stream)
		return false;
	TRY(source_init(&source, stream, path));
	return read_key(file, &source, &(uint64_t){ 0 });
}

static int open_streaming(struct trace_file *file)
{
	int outcome, has_summary = true;

	TRY(read_header(file, 0));
	if (!file->events_offset)
		return fail_cut_in_header(&file->source);
	TRY(outcome = read_items(file));
	if (outcome != ITEM_SUMMARY)
		TRY(has_summary = read_second_file(file));
	file->catalog->truncated = outcome == ITEM_CUT_OFF || !has_summary;
	choose_clock(file);
	if (file->catalog->clock == CLOCK_IS_CPU && !trace_catalog_text(file->catalog, KEY_CLOCK))
		reader_remark(file,
			      "has no summary to name its clock; taking it as thread CPU time");
	return 0;
}

static int read_streaming(struct trace_file *file)
{
	TRY(read_items(file));
	return 0;
}

const struct reader streaming_reader = { "streaming", open_streaming, read_streaming, 0 };
