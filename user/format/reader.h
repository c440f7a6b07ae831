/* What the readers of the formats share. */
#pragma once

#include <string.h>

#include "format/short_times.h"
#include "format/trace_file.h"

#define BATCH_EVENTS 4096
#define MAX_REMARKS 12
#define RECENT_BITS 14
/* These keep a small file from claiming much memory. Threads and methods that a V2 block declares
 * do not count, as a long recording may have any number. */
#define MAX_THREADS 2000000
#define MAX_METHODS 10000000
#define MAX_SUMMARY_LINES 2000
/* 73 years in nanoseconds: V2 holds that, and sums of a few such times do not overflow. */
#define LATEST_TIME (UINT64_C(1) << 61)

struct reader {
	const char *name;
	/* Fills the catalog. */
	int (*open)(struct trace_file *file);
	int (*read)(struct trace_file *file);
	int layout; /* for a reader that serves several formats */
};

extern const struct reader classic_reader, streaming_reader, v2a_reader, v2b_reader, v2c_reader,
	v2d_reader, long_running_reader, all_methods_reader;

/* A cache in front of the hash map, which most records hit. */
struct recent_id {
	uint64_t id;
	uint32_t index_plus_one;
};

struct remark {
	const char *format;
	char text[200];
};

/* One of a low-overhead dump's blocks of entries. */
struct dump_block {
	uint64_t offset, first_time, last_time, first_word;
	uint64_t replaced_from; /* the time from which the next block repeats its events */
	uint32_t thread_id, count, size;
};

struct trace_file {
	struct source source;
	struct reading_options options;
	const struct reader *reader;
	struct trace_catalog *catalog;
	struct remark remarks[MAX_REMARKS];

	uint64_t events_offset, records_promised;
	uint64_t name_blocks;
	uint64_t wall_unit, cpu_unit; /* in nanoseconds */
	unsigned version, record_size;
	uint64_t start_counter, frequency;
	bool is_ours, is_in_text, names_are_read, layout_is_unsure;
	VEC(struct dump_block) blocks;

	struct idmap methods, short_thread_ids;
	struct recent_id recent_methods[1 << RECENT_BITS], recent_threads[256];
	VEC(bool) method_is_defined;
	VEC(char) text;

	struct trace_sink sink;
	struct short_times short_times;
	uint32_t batch_thread;
	size_t batched;
	struct trace_event batch[BATCH_EVENTS];
};

static inline bool begins_with_bytes(struct cursor bytes, const char *prefix, size_t size)
{
	return cursor_left(&bytes) >= size && memcmp(bytes.at, prefix, size) == 0;
}

static inline bool begins_with(struct cursor bytes, const char *prefix)
{
	return begins_with_bytes(bytes, prefix, strlen(prefix));
}

/* A sentence for the user, less its subject, the file. It replaces one with the same format. */
void reader_remark(struct trace_file *file, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Remarks on any bytes from `offset` on. */
int reader_expect_end(struct trace_file *file, uint64_t offset);
/* Fails unless the text ends as every method's line does. */
int reader_check_method_line(struct trace_file *file, struct cursor line, uint64_t offset);
/* A terminated copy, in which a zero byte ends the text. It lasts until the next. */
int reader_text(struct trace_file *file, struct cursor bytes, char **text);

/* The first name that a thread gets is the one it keeps. NULL gives it its id as a name. */
int reader_thread(struct trace_file *file, uint32_t id, const char *name, uint32_t *index);
int reader_find_method(struct trace_file *file, uint64_t id, uint32_t *index);
int reader_define_method(struct trace_file *file, uint64_t id, char *line);
/* "0x1c TAB class TAB ..." */
int reader_define_numbered_method(struct trace_file *file, char *line);

enum key_section {
	SECTION_SETTINGS,
	SECTION_THREADS,
	SECTION_METHODS,
	SECTION_END
};
/* One line of a classic key or a summary. */
int reader_key_line(struct trace_file *file, char *line, enum key_section *section);
int reader_key_text(struct trace_file *file, char *text);
/* For a file with one clock. */
enum trace_clock reader_named_clock(const struct trace_file *file, enum trace_clock if_absent);

int reader_flush(struct trace_file *file);

/* An id is named after itself until its line turns up. */
static inline int reader_method(struct trace_file *file, uint64_t id, uint32_t *index)
{
	/* Ids are indexes, indexes times four, or addresses. Close ids get close slots. */
	uint64_t slot = (id >> 2) + ((id & 3) << (RECENT_BITS - 2)) + (id >> (RECENT_BITS + 2));
	struct recent_id *recent = &file->recent_methods[slot % ARRAY_SIZE(file->recent_methods)];

	if (recent->id != id || !recent->index_plus_one) {
		TRY(reader_find_method(file, id, index));
		*recent = (struct recent_id){ id, *index + 1 };
	}
	*index = recent->index_plus_one - 1;
	return 0;
}

/* The thread of a record. */
static inline int reader_record_thread(struct trace_file *file, uint32_t id, uint32_t *index)
{
	struct recent_id *recent = &file->recent_threads[id % ARRAY_SIZE(file->recent_threads)];

	if (recent->id != id || !recent->index_plus_one) {
		TRY(reader_thread(file, id, NULL, index));
		*recent = (struct recent_id){ id, *index + 1 };
	}
	*index = recent->index_plus_one - 1;
	return 0;
}

/* Times are in the file's units. With one clock, `cpu` is 0. */
static inline int reader_put(struct trace_file *file, uint32_t thread, uint64_t time, uint64_t cpu,
			     uint32_t method, uint32_t action)
{
	if (thread != file->batch_thread || file->batched == BATCH_EVENTS)
		TRY(reader_flush(file));
	file->batch_thread = thread;
	file->batch[file->batched++] = (struct trace_event){ time * file->wall_unit, method, action,
							     cpu * file->cpu_unit };
	return 0;
}

/* The same, for times of 32 bits. */
static inline int reader_put_short(struct trace_file *file, uint32_t thread, uint32_t time,
				   uint32_t cpu, uint32_t method, uint32_t action)
{
	struct thread_times whole = { time, cpu };

	if (file->short_times.may_wrap)
		TRY(short_times_carry(&file->short_times, thread, &whole));
	return reader_put(file, thread, whole.time, whole.cpu, method, action);
}

/* Corrects the unit of a file from Android 16 whose two clocks show that it is wrong. */
int wall_clock_correct(struct trace_file *file);
/* Fails, saying what the file is, if it begins like a known kind that is not a trace. */
int refuse_other_file(const struct source *source, struct cursor start);

/* These say which format the bytes are in. */
int v2_choose_reader(struct trace_file *file);
int dump_choose_reader(struct trace_file *file);
/* If the source is text that holds a trace, makes it that trace and returns 1. */
int pasted_text_unwrap(struct trace_file *file);
