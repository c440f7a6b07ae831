#include "format/v2.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "format/bytes.h"
#include "format/method_lines.h"

#define BLOCK_EVENTS 16384
#define LONGEST_RECORD (3 * LONGEST_LEB)

/* Beyond the id of any of the catalog's methods. */
#define FIRST_TRACK_LINE_ID (UINT64_C(1) << 32)

/* Perfetto multiplies ticks by 10^9 in 64 bits, unless the frequency is 0. */
#define LAST_SCALABLE_TICK (INT64_MAX / SECOND)

struct v2_writer {
	FILE *stream;
	const char *name;
	const struct trace_catalog *catalog;
	bool began;
	off_t header_offset; /* -1 if it cannot be written again */
	size_t methods_declared;
	uint64_t threads_declared, track_lines_declared; /* with those that were pruned since */
	uint64_t last_tick, written;
	uint8_t block[1 + V2_ENTRIES_HEADER_SIZE + BLOCK_EVENTS * LONGEST_RECORD];
};

static int fail_write(const struct v2_writer *writer)
{
	bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;

	return fail(errno, "cannot write %s: %s; %s", writer->name, strerror(errno),
		    is_full ? "free some space, or choose another disk with -o"
			    : "choose another output with -o");
}

static int write_block(struct v2_writer *writer, const uint8_t *end)
{
	size_t size = (size_t)(end - writer->block);

	writer->written += size;

	return fwrite(writer->block, 1, size, writer->stream) == size ? 0 : fail_write(writer);
}

unsigned v2_version(const struct trace_catalog *catalog)
{
	return catalog->clock == CLOCK_IS_DUAL ? V2_VERSION_TWO_CLOCKS : V2_VERSION_ONE_CLOCK;
}

static int write_header(struct v2_writer *writer)
{
	uint8_t *at = mempcpy(writer->block, V2_MAGIC, 4);
	int fd = fileno(writer->stream);

	writer->began = true;
	writer->header_offset =
		fd >= 0 && fcntl(fd, F_GETFL) & O_APPEND ? -1 : ftello(writer->stream);
	at = put_unsigned(at, v2_version(writer->catalog), 2);
	at = put_unsigned(at, writer->catalog->start_ns, 8);
	at = put_unsigned(at, 0, 8); /* ticks count from the start */
	at = put_unsigned(at, 0, 8); /* and are nanoseconds */
	/* With those two zero, only this tells layout D from the earlier ones. */
	return write_block(
		writer,
		mempcpy(at, writer->catalog->clock == CLOCK_IS_CPU ? V2_MARK_CPU_ONLY : V2_MARK,
			2));
}

/* Ends a block whose text, `length` bytes, is in place behind a length field at `at`. */
static int write_text_block(struct v2_writer *writer, uint8_t *at, size_t length)
{
	return write_block(writer, put_unsigned(at, length, 2) + length);
}

static int write_thread(struct v2_writer *writer, const struct trace_thread *thread)
{
	uint8_t *at = put_unsigned(put_unsigned(writer->block, V2_THREAD, 1), thread->id, 4);

	return write_text_block(
		writer, at, (size_t)snprintf((char *)at + 2, V2_LONGEST_TEXT, "%s", thread->name));
}

static uint64_t method_id(size_t index)
{
	return index + 1;
}

size_t v2_format_method(const struct trace_method *method, char text[V2_LONGEST_TEXT])
{
	struct method_scratch scratch;
	struct method_text line = method_encode(method, &scratch);

	return (size_t)snprintf(text, V2_LONGEST_TEXT, "%s\t%s\t%s\t%s\t%d\n", line.module,
				line.name, line.signature, line.source, line.line);
}

static int write_method(struct v2_writer *writer, uint64_t id, const struct trace_method *method)
{
	uint8_t *at = put_unsigned(put_unsigned(writer->block, V2_METHOD, 1), id, 8);

	return write_text_block(writer, at, v2_format_method(method, (char *)at + 2));
}

/* The index of the first item that is new. After a failed write, some may be gone unwritten. */
static size_t first_new(uint64_t *declared, uint64_t pruned)
{
	*declared = MAX(*declared, pruned);
	return *declared - pruned;
}

static int declare_new_names(struct v2_writer *writer)
{
	const struct trace_catalog *catalog = writer->catalog;

	if (!writer->began)
		TRY(write_header(writer));
	for (size_t i = first_new(&writer->threads_declared, catalog->pruned.threads);
	     i < catalog->threads.count; i++, writer->threads_declared++)
		TRY(write_thread(writer, &catalog->threads.items[i]));
	for (size_t i = writer->methods_declared; i < catalog->methods.count;
	     i++, writer->methods_declared++)
		TRY(write_method(writer, method_id(i), &catalog->methods.items[i]));
	for (size_t i = first_new(&writer->track_lines_declared, catalog->pruned.track_lines);
	     i < catalog->track_lines.count; i++, writer->track_lines_declared++)
		TRY(write_method(writer, FIRST_TRACK_LINE_ID + writer->track_lines_declared,
				 &catalog->track_lines.items[i]));
	return 0;
}

static int write_entries(struct v2_writer *writer, uint32_t thread_id,
			 const struct trace_event *events, size_t count)
{
	uint8_t *payload = writer->block + 1 + V2_ENTRIES_HEADER_SIZE, *end = payload;
	uint64_t stamp = 0, cpu = 0, method = 0;
	bool is_dual = writer->catalog->clock == CLOCK_IS_DUAL;

	for (const struct trace_event *event = events; event < events + count; event++) {
		uint64_t next_stamp = event->time << 2 | event->action;

		end = put_sleb(end, (int64_t)(next_stamp - stamp));
		stamp = next_stamp;
		if (is_dual)
			end = put_uleb(end, event->cpu - cpu);
		cpu = event->cpu;
		if (event->action == TRACE_ENTER) {
			end = put_sleb(end, (int64_t)(method_id(event->method) - method));
			method = method_id(event->method);
		}
	}
	writer->last_tick = MAX(writer->last_tick, events[count - 1].time);

	uint8_t *at = put_unsigned(put_unsigned(writer->block, V2_ENTRIES, 1), thread_id, 4);

	put_unsigned(put_unsigned(at, count, 3), (uint64_t)(end - payload), 4);
	return write_block(writer, end);
}

static int take_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	struct v2_writer *writer = context;

	TRY(declare_new_names(writer));
	for (size_t done = 0; done < count; done += BLOCK_EVENTS)
		TRY(write_entries(writer, writer->catalog->threads.items[thread].id, events + done,
				  MIN(count - done, BLOCK_EVENTS)));
	return 0;
}

/* Readers look for "*end" anywhere, so a value must not hold it. */
static char *put_value(char *at, const char *value)
{
	for (; *value; value++) {
		if (strncmp(value, "*end", 4) == 0)
			at = stpcpy(at, "\\x2a");
		else
			*at++ = *value;
	}
	return at;
}

int v2_format_summary(const struct trace_catalog *catalog, char text[V2_LONGEST_TEXT])
{
	char *end = text + sprintf(text, "*version\n%u\n", v2_version(catalog));

	vec_for_each(line, &catalog->summary) {
		if ((size_t)(end - text) + 2 * (strlen(line->key) + strlen(line->value)) +
			    sizeof("=\n*end\n") >
		    V2_LONGEST_TEXT)
			return fail(E2BIG, "the summary is over the 64 kB that V2 holds; write "
					   "another format");
		end = stpcpy(put_value(stpcpy(put_value(end, line->key), "="), line->value), "\n");
	}
	return (int)(stpcpy(end, "*end\n") - text);
}

static int write_summary(struct v2_writer *writer)
{
	uint8_t *at = put_unsigned(writer->block, V2_SUMMARY, 1);
	int length = v2_format_summary(writer->catalog, (char *)at + 2);

	return length < 0 ? length : write_text_block(writer, at, (size_t)length);
}

/* States the frequency where readers can take it, as ART's own files do. */
static int state_frequency(struct v2_writer *writer)
{
	if (writer->header_offset < 0 || writer->last_tick > LAST_SCALABLE_TICK)
		return 0;

	off_t end = ftello(writer->stream);

	if (fseeko(writer->stream, writer->header_offset + V2_FREQUENCY_OFFSET, SEEK_SET) < 0)
		return 0;
	TRY(write_block(writer, put_unsigned(writer->block, SECOND, 8)));
	return fseeko(writer->stream, end, SEEK_SET) == 0 ? 0 : fail_write(writer);
}

static int flush(struct v2_writer *writer)
{
	return fflush(writer->stream) == 0 ? 0 : fail_write(writer);
}

int v2_writer_flush(struct v2_writer *writer)
{
	TRY(declare_new_names(writer));
	return flush(writer);
}

int v2_writer_finish(struct v2_writer *writer)
{
	TRY(declare_new_names(writer));
	TRY(write_summary(writer));
	TRY(flush(writer));
	TRY(state_frequency(writer));
	return flush(writer);
}

int v2_writer_create(FILE *stream, const char *name, const struct trace_catalog *catalog,
		     struct v2_writer **out)
{
	struct v2_writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return fail_memory();
	writer->stream = stream;
	writer->name = name;
	writer->catalog = catalog;
	*out = writer;
	return 0;
}

void v2_writer_destroy(struct v2_writer *writer)
{
	free(writer);
}

/* A write error is ignored here, as the next write meets it again and reports it. */
static uint64_t size_with_names(void *context)
{
	struct v2_writer *writer = context;

	declare_new_names(writer);
	return writer->written;
}

struct trace_sink v2_writer_sink(struct v2_writer *writer)
{
	return (struct trace_sink){ .take = take_events,
				    .context = writer,
				    .size = size_with_names };
}
