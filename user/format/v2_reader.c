#include "format/v2.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/idmap.h"

#define LARGEST_BLOCK (16U << 20)
#define BATCH_EVENTS 4096

struct reader {
	FILE *stream;
	const char *name;
	struct trace_catalog *catalog;
	struct trace_sink sink;
	uint64_t offset, block_offset;
	uint64_t start_counter, frequency;
	struct idmap methods;
	VEC(bool) method_defined;
	VEC(char) bytes;
	bool at_end, saw_summary;
};

static void reader_deinit(struct reader *reader)
{

	idmap_deinit(&reader->methods);
	vec_free(&reader->method_defined);
	vec_free(&reader->bytes);
}

static int fail_damaged(const struct reader *reader, const char *what)
{
	return fail(EBADMSG,
		    "%s is damaged at offset %" PRIu64 " (%s); copy it again as a binary file",
		    reader->name, reader->block_offset, what);
}

/* The bytes are also terminated, as text. Fewer than `size` sets `at_end`. */
static int read_bytes(struct reader *reader, size_t size, struct cursor *bytes)
{
	TRY(vec_reserve(&reader->bytes, size + 1));

	size_t got = reader->at_end ? 0 : fread(reader->bytes.items, 1, size, reader->stream);

	if (ferror(reader->stream))
		return fail(errno, "cannot read %s: %s; name a trace file", reader->name,
			    strerror(errno));
	reader->bytes.items[got] = '\0';
	reader->offset += got;
	reader->at_end |= got < size;
	*bytes = cursor_over(reader->bytes.items, got);
	return 0;
}

static int read_header(struct reader *reader)
{
	static const uint8_t zeros[18];
	struct cursor header;

	TRY(read_bytes(reader, V2_HEADER_SIZE, &header));
	if (!cursor_left(&header))
		return fail(EBADMSG, "%s is empty; record a trace first, with 'tracer -p PID'",
			    reader->name);
	if (strncmp(reader->bytes.items, V2_MAGIC, 4) != 0 &&
	    strncmp(reader->bytes.items, "*version", 8) != 0)
		return fail(EBADMSG, "%s is not a method trace; name a file that tracer wrote",
			    reader->name);
	if (reader->at_end)
		return fail_damaged(reader, "it ends inside its header");

	uint64_t version = cursor_unsigned(&header, 6) >> 32;

	if ((version != V2_VERSION_ONE_CLOCK && version != V2_VERSION_TWO_CLOCKS) ||
	    memcmp(header.at + 8, zeros, sizeof(zeros)) == 0)
		return fail(ENOTSUP,
			    "%s is an Android trace in a format that tracer does not read; name a "
			    "file that tracer wrote",
			    reader->name);
	reader->catalog->format = V2_FORMAT_NAME;
	reader->catalog->start_ns = cursor_unsigned(&header, 8);
	reader->start_counter = cursor_unsigned(&header, 8);
	reader->frequency = cursor_unsigned(&header, 8);
	reader->catalog->clock = version == V2_VERSION_TWO_CLOCKS	       ? CLOCK_IS_DUAL
				 : memcmp(header.at, V2_MARK_CPU_ONLY, 2) == 0 ? CLOCK_IS_CPU
									       : CLOCK_IS_WALL;
	return 0;
}

/* Only the first block for a thread counts. */
static int find_thread(struct reader *reader, uint32_t id, const char *name, uint32_t *index)
{
	if (idmap_find(&reader->catalog->index_of_thread, id, index))
		return 0;
	*index = (uint32_t)reader->catalog->threads.count;
	return trace_catalog_add_thread(reader->catalog, id, name);
}

/* An id is named after itself until its line turns up. */
static int find_method(struct reader *reader, uint64_t id, uint32_t *index)
{
	char name[24];

	if (idmap_find(&reader->methods, id, index))
		return 0;
	snprintf(name, sizeof(name), "0x%" PRIx64, id);
	*index = (uint32_t)reader->catalog->methods.count;
	TRY(trace_catalog_add_method(reader->catalog,
				     (struct method_line){ .name = name, .signature = "()" }));
	TRY(vec_cover(&reader->method_defined, *index));
	return idmap_add(&reader->methods, id, *index);
}

static int define_method(struct reader *reader, uint64_t id, char *text)
{
	struct method_line line;
	uint32_t index;

	TRY(find_method(reader, id, &index));
	if (reader->method_defined.items[index])
		return 0;
	reader->method_defined.items[index] = true;
	text[strcspn(text, "\n")] = '\0';
	line.class_name = strsep(&text, "\t");
	line.name = strsep(&text, "\t");
	line.signature = strsep(&text, "\t");
	line.source = strsep(&text, "\t");
	line.line = text ? (int)strtol(text, NULL, 10) : 0;
	return trace_catalog_set_method(reader->catalog, index, line);
}

static int read_summary(struct reader *reader, char *text)
{
	reader->saw_summary = true;
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *key = strsep(&line, "=");

		if (line)
			TRY(trace_catalog_add_text(reader->catalog, key, line));
	}
	return 0;
}

static int read_text_block(struct reader *reader, enum v2_tag tag)
{
	size_t id_size = tag == V2_THREAD ? 4 : tag == V2_METHOD ? 8 : 0;
	struct cursor bytes;
	uint32_t index;

	TRY(read_bytes(reader, id_size + 2, &bytes));

	uint64_t id = cursor_unsigned(&bytes, id_size);

	TRY(read_bytes(reader, cursor_unsigned(&bytes, 2), &bytes));
	if (reader->at_end)
		return 0;
	if (tag == V2_THREAD)
		return find_thread(reader, (uint32_t)id, reader->bytes.items, &index);
	if (tag == V2_METHOD)
		return define_method(reader, id, reader->bytes.items);
	return read_summary(reader, reader->bytes.items);
}

static uint64_t to_nanoseconds(const struct reader *reader, uint64_t ticks)
{
	if (reader->frequency <= 1)
		return ticks;
	ticks -= MIN(ticks, reader->start_counter);
	return reader->frequency == SECOND
		       ? ticks
		       : (uint64_t)((unsigned __int128)ticks * SECOND / reader->frequency);
}

static int decode_entries(struct reader *reader, uint32_t thread, struct cursor payload)
{
	struct trace_event events[BATCH_EVENTS];
	uint64_t stamp = 0, cpu = 0, method = 0;
	size_t count = 0;

	while (cursor_left(&payload)) {
		struct trace_event *event = &events[count++];

		stamp += cursor_leb(&payload, true);
		*event = (struct trace_event){ .time = to_nanoseconds(reader, stamp >> 2),
					       .action = stamp & 3 };
		if (reader->catalog->clock == CLOCK_IS_DUAL)
			event->cpu = cpu += cursor_leb(&payload, false);
		if (event->action == TRACE_ENTER)
			method += cursor_leb(&payload, true);
		if (payload.overrun || event->action > TRACE_UNWIND)
			return fail_damaged(reader, "a record does not decode");
		if (event->action == TRACE_ENTER)
			TRY(find_method(reader, method, &event->method));
		if (count == BATCH_EVENTS || !cursor_left(&payload)) {
			TRY(reader->sink.take(reader->sink.context, thread, events, count));
			count = 0;
		}
	}
	return 0;
}

static int read_entries(struct reader *reader)
{
	struct cursor bytes;
	uint32_t thread;

	TRY(read_bytes(reader, V2_ENTRIES_HEADER_SIZE, &bytes));

	uint32_t id = (uint32_t)cursor_unsigned(&bytes, 4);

	cursor_unsigned(&bytes, 3); /* the count follows from the size */

	uint64_t size = cursor_unsigned(&bytes, 4);

	if (!reader->at_end && size > LARGEST_BLOCK)
		return fail_damaged(reader, "a block claims more than the limit of 16 MiB");
	TRY(read_bytes(reader, reader->at_end ? 0 : size, &bytes));
	if (reader->at_end)
		return 0;
	TRY(find_thread(reader, id, "", &thread));
	return decode_entries(reader, thread, bytes);
}

static int read_block(struct reader *reader)
{
	struct cursor bytes;

	reader->block_offset = reader->offset;
	TRY(read_bytes(reader, 1, &bytes));

	uint64_t tag = cursor_unsigned(&bytes, 1);

	if (reader->at_end)
		return 0;
	if (tag > V2_SUMMARY)
		return fail_damaged(reader, "an unknown kind of block");
	return tag == V2_ENTRIES ? read_entries(reader) : read_text_block(reader, (enum v2_tag)tag);
}

int v2_read(FILE *stream, const char *name, struct trace_catalog *catalog, struct trace_sink sink)
{
	CLEANUP(reader_deinit)
	struct reader reader = { .stream = stream, .name = name, .catalog = catalog, .sink = sink };

	TRY(read_header(&reader));
	while (!reader.at_end && !reader.saw_summary)
		TRY(read_block(&reader));
	catalog->truncated = !reader.saw_summary;
	return 0;
}
