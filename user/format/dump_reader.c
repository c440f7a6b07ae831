/* ART's two low-overhead dumps: of long-running methods, and of all methods without times. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "format/reader.h"
#include "format/v2.h"
#include "trace/vocabulary.h"

#define TAG_TIMES 3
/* A ring that has this many may have wrapped. */
#define FULL_RING 2047
#define LONGEST_RECORD 10

struct scan {
	struct trace_file *file;
	bool has_times;
	bool takes_blocks; /* else it only checks them */
	uint64_t offset, block_offset;
	bool at_end, was_cut;
	uint64_t counter, monotonic; /* at the dump */
};

static int take(struct scan *scan, size_t size, struct cursor *bytes)
{
	TRY(source_view(&scan->file->source, scan->offset, size, bytes));
	scan->was_cut |= cursor_left(bytes) < size;
	scan->offset += cursor_left(bytes);
	return 0;
}

static int fail_block(const struct scan *scan, const char *cause)
{
	return fail_damaged(&scan->file->source, scan->block_offset, cause);
}

static int scan_name(struct scan *scan, enum v2_tag tag)
{
	struct cursor bytes;
	char *text;

	TRY(take(scan, tag == V2_THREAD ? 6 : 10, &bytes));

	uint64_t id = cursor_unsigned(&bytes, tag == V2_THREAD ? 4 : 8);

	TRY(take(scan, cursor_unsigned(&bytes, 2), &bytes));
	if (scan->was_cut || !scan->takes_blocks)
		return 0;
	TRY(reader_text(scan->file, bytes, &text));
	return tag == V2_THREAD ? reader_thread(scan->file, (uint32_t)id, text, &(uint32_t){ 0 })
				: reader_define_method(scan->file, id, text);
}

/* Without times the size was never written, so only the records themselves say where they end. */
static int measure_block(struct scan *scan, struct dump_block *block)
{
	struct cursor bytes, payload;
	uint64_t stamp = 0;

	if (scan->has_times ? block->size > LARGEST_VIEW : block->count > FULL_RING + 1)
		return fail_block(scan, "a block is larger than it can be");
	TRY(source_view(&scan->file->source, scan->offset,
			scan->has_times ? block->size : block->count * LONGEST_RECORD, &bytes));
	payload = bytes;
	for (uint32_t i = 0; i < block->count && !payload.overrun; i++) {
		stamp += cursor_leb(&payload, true);
		block->first_time = i || !scan->has_times ? block->first_time : stamp >> 1;
		if (scan->has_times && !(stamp & 1))
			cursor_leb(&payload, true);
	}
	scan->was_cut = scan->has_times ? payload.overrun && cursor_left(&bytes) < block->size
					: payload.overrun && !cursor_left(&payload);
	if (!scan->was_cut && (payload.overrun ||
			       (scan->has_times && (size_t)(payload.at - bytes.at) != block->size)))
		return fail_block(scan, "a block's records do not fill it");
	block->size = (uint32_t)(payload.at - bytes.at);
	return 0;
}

static int scan_entries(struct scan *scan)
{
	struct dump_block block = { 0 };
	struct cursor bytes;

	TRY(take(scan, V2_ENTRIES_HEADER_SIZE, &bytes));
	block.thread_id = (uint32_t)cursor_unsigned(&bytes, 4);
	block.count = (uint32_t)cursor_unsigned(&bytes, 3);
	block.size = (uint32_t)cursor_unsigned(&bytes, 4);
	block.offset = scan->offset;
	TRY(scan->was_cut ? 0 : measure_block(scan, &block));
	scan->offset += block.size;
	if (scan->was_cut || !scan->takes_blocks || !block.count)
		return 0;
	if (!scan->has_times && block.count >= FULL_RING)
		reader_remark(scan->file, "has a ring that may have wrapped, and nothing marks "
					  "where; its calls may nest wrongly");
	return vec_push(&scan->file->blocks, block);
}

static int scan_block(struct scan *scan)
{
	struct cursor bytes;

	scan->block_offset = scan->offset;
	TRY(source_view(&scan->file->source, scan->offset++, 1, &bytes));

	uint64_t tag = cursor_unsigned(&bytes, 1);

	/* Raw bytes in a report end with their line. */
	scan->at_end = bytes.overrun || (scan->file->is_in_text && (tag == '\n' || tag == '\r'));
	if (scan->at_end)
		return 0;
	if (tag > TAG_TIMES)
		return fail_block(scan, "an unknown kind of block");
	if (tag != TAG_TIMES)
		return tag == V2_ENTRIES ? scan_entries(scan) : scan_name(scan, tag);
	TRY(take(scan, 16, &bytes));
	scan->counter = scan->was_cut ? 0 : cursor_unsigned(&bytes, 8);
	scan->monotonic = scan->was_cut ? 0 : cursor_unsigned(&bytes, 8);
	return 0;
}

static int scan_file(struct scan *scan)
{
	for (scan->offset = scan->file->events_offset; !scan->at_end && !scan->was_cut;)
		TRY(scan_block(scan));
	return 0;
}

int dump_choose_reader(struct trace_file *file)
{
	struct scan timed = { .file = file, .has_times = true }, untimed = { .file = file };
	int timed_result = scan_file(&timed),
	    untimed_result = timed_result == 0 && !timed.was_cut ? -EBADMSG : scan_file(&untimed);

	TRY(timed_result == -EBADMSG ? 0 : timed_result);
	file->reader = untimed_result == 0 && untimed.block_offset >=
						      timed.block_offset + (timed_result == 0)
			       ? &all_methods_reader
			       : &long_running_reader;
	return 0;
}

/* A thread's newest block comes first in a file, and a later dump repeats the start of an earlier
 * one. */
static int compare_blocks(const void *left, const void *right)
{
	const struct dump_block *a = left, *b = right;

	return COMPARE(a->thread_id, b->thread_id) ?: COMPARE(a->first_time, b->first_time) ?: COMPARE(a->offset, b->offset);
}

static int settle_times(struct trace_file *file, const struct scan *scan)
{
	file->start_counter = file->blocks.count ? UINT64_MAX : scan->counter;
	vec_for_each(block, &file->blocks)
		file->start_counter = MIN(file->start_counter, block->first_time);
	vec_sort(&file->blocks, compare_blocks);
	file->catalog->start_ns = file->start_counter + scan->monotonic - scan->counter;
	return scan->counter > file->start_counter
		       ? trace_catalog_add_number(file->catalog, KEY_ELAPSED,
						  scan->counter - file->start_counter)
		       : 0;
}

static int open_dump(struct trace_file *file)
{
	struct scan scan = { .file = file,
			     .has_times = file->reader == &long_running_reader,
			     .takes_blocks = true };
	int result = scan_file(&scan);

	/* ART itself corrupts what it stores beyond 160 kB. */
	if (result == -EBADMSG && file->blocks.count)
		reader_remark(file, "is damaged after its first blocks; using those");
	else
		TRY(result);
	file->catalog->truncated =
		scan.was_cut || result < 0 || (file->blocks.count && !file->catalog->methods.count);
	file->catalog->clock =
		scan.has_times || file->options.numbers_events ? CLOCK_IS_WALL : CLOCK_IS_NONE;
	file->wall_unit = scan.has_times ? 1 : file->options.numbers_events * MICROSECOND;
	file->catalog->has_made_up_times = !scan.has_times && file->options.numbers_events;
	if (file->catalog->has_made_up_times)
		reader_remark(file, "has no times; each event is given a microsecond, so only the "
				    "order means anything");
	return scan.has_times ? settle_times(file, &scan) : 0;
}

/* How far a thread has been read. */
struct progress {
	uint64_t first_time, time, events_at_time;
};

static int read_timed_block(struct trace_file *file, const struct dump_block *block,
			    uint32_t thread, struct cursor payload, struct progress *read)
{
	struct progress repeated =
		block->first_time < read->time || block->first_time == read->first_time
			? *read
			: (struct progress){ 0 };
	uint64_t stamp = 0, id = 0;

	read->first_time = block->first_time;
	while (cursor_left(&payload)) {
		uint32_t method = 0;

		stamp += cursor_leb(&payload, true);
		id += stamp & 1 ? 0 : cursor_leb(&payload, true);
		if (stamp >> 1 < repeated.time)
			continue;
		if (stamp >> 1 == repeated.time && repeated.events_at_time) {
			repeated.events_at_time--;
			continue;
		}
		repeated = (struct progress){ 0 };
		read->events_at_time = stamp >> 1 == read->time ? read->events_at_time + 1 : 1;
		read->time = stamp >> 1;
		TRY(stamp & 1 ? 0 : reader_method(file, id, &method));
		TRY(reader_put(file, thread, read->time - MIN(read->time, file->start_counter), 0,
			       method, stamp & 1));
	}
	return 0;
}

/* After an exit the writer remembers 1 as the last method. */
static int read_untimed_block(struct trace_file *file, uint32_t thread, struct cursor payload,
			      struct progress *read)
{
	for (uint64_t previous = 0; cursor_left(&payload);) {
		uint64_t change = cursor_leb(&payload, true);
		bool is_exit = change == (previous != 1);
		uint32_t method = 0;

		previous = is_exit ? 1 : previous + change;
		TRY(is_exit ? 0 : reader_method(file, previous, &method));
		TRY(reader_put(file, thread, read->time++, 0, method, is_exit));
	}
	return 0;
}

static int read_dump(struct trace_file *file)
{
	struct progress read = { 0 };

	vec_for_each(block, &file->blocks) {
		struct cursor payload;
		uint32_t thread;

		if (block > file->blocks.items && block[-1].thread_id != block->thread_id)
			read = (struct progress){ 0 };
		TRY(reader_thread(file, block->thread_id, NULL, &thread));
		TRY(source_view(&file->source, block->offset, block->size, &payload));
		TRY(file->reader == &long_running_reader
			    ? read_timed_block(file, block, thread, payload, &read)
			    : read_untimed_block(file, thread, payload, &read));
	}
	return 0;
}

const struct reader long_running_reader = { "long-running-dump", open_dump, read_dump, 0 };
const struct reader all_methods_reader = { "all-methods-dump", open_dump, read_dump, 0 };
