/* One walk over the blocks of a V2 file, in any of its layouts. */
#pragma once

#include "format/reader.h"

enum layout {
	LAYOUT_A,
	LAYOUT_B,
	LAYOUT_C,
	LAYOUT_D
};

/* The values that each record of a block adds to. */
struct running {
	uint64_t word, stamp, time, cpu;
};

struct walk {
	struct trace_file *file;
	enum layout layout;
	bool takes_names, takes_events, checks_events;
	uint64_t offset, block_offset;
	uint64_t proven_offset; /* the end of the last block that random bytes would not pass for */
	uint64_t latest_time;	/* a later one means damage; in the file's unit */
	bool at_end, saw_summary, search_has_failed;
	struct running running;
	uint32_t overflowing_thread;
	bool has_overflowed;
	bool is_continued; /* from the block before */
};

/* Stops at the end, after the summary, or after so many blocks of entries. */
int v2_walk_blocks(struct walk *walk, uint64_t max_entries);
