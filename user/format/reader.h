/* What the readers of the formats share. */
#pragma once

#include "format/trace_file.h"

#define BATCH_EVENTS 4096
#define MOST_REMARKS 8
/* So that a small file cannot claim much memory, and a large one not all of it. */
#define MOST_THREADS 2000000
#define MOST_METHODS 10000000
#define MOST_SUMMARY_LINES 2000

struct reader {
	const char *name;
	/* Fills the catalog. */
	int (*open)(struct trace_file *file);
	int (*read)(struct trace_file *file);
	int layout; /* for a reader that serves several formats */
};

extern const struct reader classic_reader, streaming_reader, v2a_reader, v2b_reader, v2c_reader,
	v2d_reader, long_running_reader, all_methods_reader;

struct recent_method {
	uint64_t id;
	uint32_t index_plus_one;
};

/* The last times of a thread, to carry 32-bit ones past their wrap. */
struct thread_times {
	uint64_t time, cpu;
};

/* One of a low-overhead dump's blocks of entries. */
struct dump_block {
	uint64_t offset, first_time;
	uint32_t thread_id, count, size;
};

struct trace_file {
	struct source source;
	struct reading_options options;
	const struct reader *reader;
	struct trace_catalog *catalog;
	const char *remarks[MOST_REMARKS];

	uint64_t events_offset;
	uint64_t wall_unit, cpu_unit; /* in nanoseconds */
	unsigned version, record_size;
	uint64_t start_counter, frequency;
	bool is_ours, is_in_text, names_are_read;
	VEC(struct dump_block) blocks;

	struct idmap methods, short_thread_ids;
	struct recent_method recent[1024];
	VEC(bool) method_is_defined;
	VEC(char) text;

	struct trace_sink sink;
	VEC(struct thread_times) times;
	uint64_t latest;
	uint32_t batch_thread;
	size_t batched;
	struct trace_event batch[BATCH_EVENTS];
};

void reader_remark(struct trace_file *file, const char *remark);
/* A terminated copy, in which a zero byte ends the text. It lasts until the next. */
int reader_text(struct trace_file *file, struct cursor bytes, char **text);

/* The first name that a thread gets is the one it keeps. NULL gives it its id as a name. */
int reader_thread(struct trace_file *file, uint32_t id, const char *name, uint32_t *index);
/* An id is named after itself until its line turns up. */
int reader_method(struct trace_file *file, uint64_t id, uint32_t *index);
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

/* Times are in the file's units. With one clock, `cpu` is 0. */
int reader_put(struct trace_file *file, uint32_t thread, uint64_t time, uint64_t cpu,
	       uint32_t method, uint32_t action);
/* The same, for times of 32 bits. */
int reader_put_short(struct trace_file *file, uint32_t thread, uint32_t time, uint32_t cpu,
		     uint32_t method, uint32_t action);
int reader_flush(struct trace_file *file);

/* These say which format the bytes are in. */
int v2_choose_reader(struct trace_file *file);
int dump_choose_reader(struct trace_file *file);
/* If the source is text that holds a trace, makes it that trace and returns 1. */
int pasted_text_unwrap(struct trace_file *file);
