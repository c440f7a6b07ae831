/* Everything in a trace but its events: the names that they refer to, and the summary. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/idmap.h"
#include "base/vec.h"
#include "trace/method.h"

struct trace_thread {
	uint32_t id;
	uint32_t pid; /* of a recorded thread; trace_catalog_pid() knows all */
	char *name;
	char *counts; /* "instructions=12 page-faults=3", or NULL */
};

struct summary_line {
	char *key, *value;
};

enum trace_clock {
	CLOCK_IS_WALL,
	CLOCK_IS_DUAL,
	CLOCK_IS_CPU,
	CLOCK_IS_NONE, /* all times are 0 */
};

/* As a summary spells it. */
const char *trace_clock_name(enum trace_clock clock);

struct trace_catalog {
	const char *format;
	enum trace_clock clock;
	uint64_t start_ns; /* on the monotonic clock */
	uint64_t cut_at;   /* the end of the time range that was chosen, or 0 */
	bool truncated;
	bool has_made_up_times;	 /* for a dump that has none */
	bool exits_name_methods; /* so an exit with no entry still has a method */
	VEC(struct trace_method) methods;
	VEC(struct trace_thread) threads;
	VEC(struct summary_line) summary;
	struct idmap pid_of_track;
	struct idmap index_of_thread;

	/* A recording's threads come and go without end, so it drops what has been written. */
	VEC(struct trace_method) track_lines; /* METHOD_TRACK; a file's are among its methods */
	struct {
		uint64_t threads, threads_with_counts, track_lines;
	} pruned;
};

/* Says which threads stay when the ended ones are dropped, and then where each has moved. */
struct thread_pruning {
	bool *is_kept;
	uint32_t *new_index;
};

void trace_catalog_deinit(struct trace_catalog *catalog);

/* All text is copied and escaped. Indexes are dense, and a new item is the last. */
int trace_catalog_add_method(struct trace_catalog *catalog, const struct trace_method *method);
int trace_catalog_set_method(struct trace_catalog *catalog, uint32_t index,
			     const struct trace_method *method);
int trace_catalog_add_thread(struct trace_catalog *catalog, uint32_t id, const char *name);
int trace_catalog_add_text(struct trace_catalog *catalog, const char *key, const char *value);
int trace_catalog_add_number(struct trace_catalog *catalog, const char *key, uint64_t value);

/* The next three are for the catalog of a recording. */
int trace_catalog_add_recorded_thread(struct trace_catalog *catalog, uint32_t id, uint32_t pid,
				      const char *name);
int trace_catalog_add_track_note(struct trace_catalog *catalog, uint32_t thread,
				 const struct trace_method *note);
/* Drops all track notes and the threads that are not kept, and fills in `new_index`. The rest keep
 * their order. */
void trace_catalog_prune(struct trace_catalog *catalog, struct thread_pruning *pruning);

/* NULL and 0 for a key that is absent. */
const char *trace_catalog_text(const struct trace_catalog *catalog, const char *key);
uint64_t trace_catalog_number(const struct trace_catalog *catalog, const char *key);

/* 0 if the trace does not say. */
uint64_t trace_catalog_elapsed(const struct trace_catalog *catalog);
/* As Unix time in nanoseconds, or 0. */
uint64_t trace_catalog_start_date(const struct trace_catalog *catalog);
/* The target's executable gets the name that its user knows it by. */
const char *trace_catalog_file_name(const struct trace_catalog *catalog, const char *module);
/* Whether the recording stopped for want of room. */
bool trace_catalog_has_overflowed(const struct trace_catalog *catalog);
/* Whether the file was cut off, or was converted from one that was. */
bool trace_catalog_is_cut_off(const struct trace_catalog *catalog);
/* Whether a call that has no exit is known to have lasted until the trace ended. */
bool trace_catalog_runs_to_its_end(const struct trace_catalog *catalog);
/* Replaces the value if the key is there, and with NULL removes it. */
int trace_catalog_set_text(struct trace_catalog *catalog, const char *key, const char *value);
int trace_catalog_set_number(struct trace_catalog *catalog, const char *key, uint64_t value);
/* The process of the thread at this index, or 0 if the trace does not say. */
uint32_t trace_catalog_pid(const struct trace_catalog *catalog, size_t thread);
