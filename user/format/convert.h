/* The formats that a trace can be written in. */
#pragma once

#include <stdio.h>

#include "trace/catalog.h"
#include "trace/events.h"
#include "trace/stacks.h"

/* What a first reading of the events has found. */
struct trace_extent {
	uint64_t events;
	uint64_t earliest, latest, latest_cpu;
	bool has_nanoseconds;
};

struct conversion {
	struct trace_catalog *catalog; /* whose summary a writer may change */
	/* Gives all the events, as often as it is called. */
	int (*read)(void *context, struct trace_sink sink);
	void *context;
	FILE *out;
	const char *name; /* of the output, for messages */
	struct trace_extent extent;
	size_t max_depth; /* of the calls that were written */
};

struct writer {
	const char *name;
	int (*write)(struct conversion *conversion);
	bool is_text;
	bool needs_times;
	bool is_perfetto_timeline;
};

extern const struct writer v2d_writer, v2a_writer, classic_writer, streaming_writer, chrome_writer,
	pprof_writer, folded_writer;

int writer_find(const char *name, const struct writer **writer);
/* Whatever the format cannot hold is logged. */
int convert(const struct writer *writer, struct conversion *conversion);

/* For writers. */

/*
 * Events are normalized for a writer: every exit names its method, and times never step back. An
 * orphan, which is an exit with no entry, is dropped unless a rule keeps it.
 */
struct normalize_rules {
	size_t deepest; /* 0 for any depth */
	bool keeps_named_orphans, keeps_all_orphans;
	bool groups_threads; /* else runs come as short as they are in the file */
};

/* Reads the events once to fill in `extent`. */
int conversion_measure(struct conversion *conversion, struct normalize_rules rules);
/* Passes the normalized events to `sink`, and logs what had to change. */
int conversion_read(struct conversion *conversion, struct normalize_rules rules,
		    struct trace_sink sink);
/* Gives `write` the stacks, a part at a time. Calls too deep to list with all their callers are
 * left out. */
int conversion_read_stacks(struct conversion *conversion,
			   int (*write)(void *context, const struct stack_tree *tree),
			   void *context);
int conversion_fail_write(const struct conversion *conversion);
/* States the length, in ART's key for nanoseconds or microseconds, and the clock and count. */
int conversion_update_summary(struct conversion *conversion, bool in_microseconds);
/* Moves the start up to the first event if that is needed for times of 32 bits, and fails if it is
 * not enough. */
int conversion_fit_microseconds(struct conversion *conversion, const char *format,
				uint64_t *origin);
