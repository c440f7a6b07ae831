/* ART's two low-overhead dumps: of long-running methods, and of all methods without times. */
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "format/reader.h"
#include "format/v2.h"
#include "trace/vocabulary.h"

#define TAG_TIMES 3
/* A ring that has this many may have wrapped. */
#define FULL_RING 2047
#define LONGEST_RECORD 10
#define MAX_BLOCKS 1000000
#define METHOD_HEAD_SIZE 11
#define LONGEST_SOUGHT_LINE 4096

struct scan {
	struct trace_file *file;
	bool has_times;
	bool takes_blocks; /* else it only checks them */
	uint64_t offset, block_offset;
	bool at_end, was_cut, saw_records, saw_method, saw_times;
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
	size_t id_size = tag == V2_THREAD ? 4 : 8;
	struct cursor bytes;
	char *text;

	TRY(take(scan, id_size + 2, &bytes));

	uint64_t id = cursor_unsigned(&bytes, id_size);

	TRY(take(scan, cursor_unsigned(&bytes, 2), &bytes));
	if (scan->was_cut)
		return 0;
	if (tag == V2_METHOD)
		TRY(reader_check_method_line(scan->file, bytes, scan->block_offset));
	scan->saw_method |= tag == V2_METHOD;
	if (!scan->takes_blocks)
		return 0;
	TRY(reader_text(scan->file, bytes, &text));
	return tag == V2_THREAD ? reader_thread(scan->file, (uint32_t)id, text, &(uint32_t){ 0 })
				: reader_define_method(scan->file, id, text);
}

/* Leaves the block with the size of its whole records, and returns their number. */
static uint32_t measure_records(struct cursor *payload, bool has_times, struct dump_block *block)
{
	const uint8_t *start = payload->at;
	uint64_t stamp = 0;
	uint32_t count = 0;

	for (block->size = 0; count < block->count; count++) {
		stamp += cursor_leb(payload, true);

		uint64_t method = has_times && !(stamp & 1) ? cursor_leb(payload, true) : 0;

		if (payload->overrun)
			break;
		block->size = (uint32_t)(payload->at - start);
		block->last_time = has_times ? stamp >> 1 : 0;
		block->first_time = count ? block->first_time : block->last_time;
		block->first_word = count ? block->first_word : method;
	}
	return count;
}

/* Without times the size was never written, so only the records themselves say where they end. */
static int measure_block(struct scan *scan, struct dump_block *block)
{
	size_t size = scan->has_times ? block->size : block->count * LONGEST_RECORD;
	struct cursor payload;

	if (scan->has_times ? size > LARGEST_VIEW || block->count > size
			    : block->count > FULL_RING + 1)
		return fail_block(scan, "a block's count or size is impossible");
	TRY(source_view(&scan->file->source, scan->offset, size, &payload));

	bool is_short = cursor_left(&payload) < size;

	block->count = measure_records(&payload, scan->has_times, block);
	scan->was_cut = is_short && payload.overrun && !cursor_left(&payload);
	if (!scan->was_cut && (payload.overrun || (scan->has_times && block->size != size)))
		return fail_block(scan, "a block's records do not fill it");
	return 0;
}

static int scan_entries(struct scan *scan)
{
	struct dump_block block = { .replaced_from = UINT64_MAX };
	struct cursor bytes;

	TRY(take(scan, V2_ENTRIES_HEADER_SIZE, &bytes));
	if (scan->was_cut)
		return 0;
	block.thread_id = (uint32_t)cursor_unsigned(&bytes, 4);
	block.count = (uint32_t)cursor_unsigned(&bytes, 3);
	block.size = (uint32_t)cursor_unsigned(&bytes, 4);
	block.offset = scan->offset;
	TRY(measure_block(scan, &block));
	scan->offset += block.size;
	scan->saw_records |= block.count && !scan->was_cut;
	if (!scan->takes_blocks || !block.count || (scan->was_cut && scan->file->layout_is_unsure))
		return 0;
	if (!scan->has_times && block.count >= FULL_RING)
		reader_remark(scan->file, "has a ring that may have wrapped, and nothing marks "
					  "where; its calls may nest wrongly");
	if (scan->file->blocks.count == MAX_BLOCKS)
		return fail(E2BIG,
			    "%s has over %d blocks, which is the limit for a dump; it is probably "
			    "damaged, so copy it again",
			    scan->file->source.name, MAX_BLOCKS);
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
	if (!scan->was_cut) {
		scan->saw_times = true;
		scan->counter = cursor_unsigned(&bytes, 8);
		scan->monotonic = cursor_unsigned(&bytes, 8);
	}
	return 0;
}

static int scan_blocks(struct scan *scan)
{
	while (!scan->at_end && !scan->was_cut)
		TRY(scan_block(scan));
	return 0;
}

/* Almost any bytes decode as a few records without times, so a dump is taken to have times unless
 * reading it without them clearly does better. */
int dump_choose_reader(struct trace_file *file)
{
	struct scan timed = { .file = file, .has_times = true }, untimed = { .file = file };
	int timed_result = scan_blocks(&timed), untimed_result = scan_blocks(&untimed);
	bool gets_further = untimed.block_offset > timed.block_offset;
	bool is_untimed;

	if (timed_result == 0)
		is_untimed = untimed_result == 0 && gets_further && untimed.saw_method;
	else
		is_untimed = untimed_result == 0 && untimed.block_offset >= timed.block_offset;
	if (timed_result < 0 && timed_result != -EBADMSG)
		return timed_result;
	file->reader = is_untimed ? &all_methods_reader : &long_running_reader;
	/* Until one block has filled its size, that size may be the garbage of a dump without
	 * times. */
	file->layout_is_unsure = !is_untimed && untimed_result == 0 && !timed.saw_records;
	return 0;
}

static bool is_method_block(struct cursor bytes)
{
	bool has_tag = cursor_unsigned(&bytes, 1) == V2_METHOD;

	cursor_unsigned(&bytes, 8);

	size_t length = cursor_unsigned(&bytes, 2);

	return has_tag && length && length <= cursor_left(&bytes) && bytes.at[length - 1] == '\n' &&
	       !memchr(bytes.at, '\0', length) && memmem(bytes.at, length, "\t(", 2);
}

/* ART itself corrupts what it stores beyond 160 kB, but the names come after that and are sound. */
static int skip_damage(struct scan *scan)
{
	uint64_t from = scan->block_offset;
	struct cursor bytes;

	for (scan->offset = from + 1;; scan->offset++) {
		TRY(source_view(&scan->file->source, scan->offset,
				METHOD_HEAD_SIZE + LONGEST_SOUGHT_LINE, &bytes));
		if (!cursor_left(&bytes) || is_method_block(bytes))
			break;
	}
	reader_remark(scan->file, "is damaged at offset %" PRIu64 "; skipping %" PRIu64 " bytes",
		      from, scan->offset - from);
	return scan_blocks(scan);
}

/* A thread's newest block comes first in a file. */
static int compare_blocks(const void *left, const void *right)
{
	const struct dump_block *a = left, *b = right;

	if (a->thread_id != b->thread_id)
		return COMPARE(a->thread_id, b->thread_id);
	return COMPARE(a->first_time, b->first_time) ?: COMPARE(a->offset, b->offset);
}

static bool overlap(const struct dump_block *earlier, const struct dump_block *later)
{
	return earlier->thread_id == later->thread_id &&
	       (later->first_time < earlier->last_time ||
		(later->first_time == earlier->first_time &&
		 later->first_word == earlier->first_word && later->first_word));
}

/*
 * Making a dump stores the live buffers without clearing them, so the next dump has their events
 * twice. The block that ends later is kept, as the other may enter a call that proved short.
 */
static void drop_repeats(struct trace_file *file)
{
	size_t kept = 0, repeats = 0;

	vec_for_each(block, &file->blocks) {
		struct dump_block *earlier = kept ? &file->blocks.items[kept - 1] : NULL;

		if (earlier && overlap(earlier, block)) {
			repeats++;
			if ((COMPARE(block->last_time, earlier->last_time)
				     ?: COMPARE(block->count, earlier->count)) <= 0)
				continue;
			earlier->replaced_from = block->first_time;
		}
		file->blocks.items[kept++] = *block;
	}
	file->blocks.count = kept;
	if (repeats)
		reader_remark(
			file,
			"has %zu block%s that repeat%s events of an earlier dump; each counts once",
			repeats, plural(repeats), repeats == 1 ? "s" : "");
}

static int set_start_and_length(struct trace_file *file, const struct scan *scan)
{
	drop_repeats(file);
	file->start_counter = file->blocks.count ? UINT64_MAX : scan->counter;
	vec_for_each(block, &file->blocks)
		file->start_counter = MIN(file->start_counter, block->first_time);
	file->catalog->start_ns = file->start_counter + scan->monotonic - scan->counter;
	if (!scan->saw_times && !scan->was_cut && file->blocks.count)
		reader_remark(file, "has no time of its own, as from Android 16, whose first "
				    "release wrote times 1000 times too short");
	return scan->counter > file->start_counter
		       ? trace_catalog_add_number(file->catalog, KEY_ELAPSED,
						  scan->counter - file->start_counter)
		       : 0;
}

static void make_up_times(struct trace_file *file)
{
	file->catalog->has_made_up_times = true;
	file->wall_unit = MICROSECOND;
	reader_remark(file, "has no times; each event is given a microsecond, so only the order "
			    "means anything");
}

static int open_dump(struct trace_file *file)
{
	struct scan scan = { .file = file,
			     .has_times = file->reader == &long_running_reader,
			     .takes_blocks = true,
			     .offset = file->events_offset };
	int result = scan_blocks(&scan);
	bool is_damaged = result == -EBADMSG && file->blocks.count;

	if (is_damaged)
		result = skip_damage(&scan);
	TRY(result);
	vec_sort(&file->blocks, compare_blocks);
	vec_for_each(block, &file->blocks)
		TRY(reader_thread(file, block->thread_id, NULL, &(uint32_t){ 0 }));
	file->catalog->truncated =
		scan.was_cut || is_damaged || (file->blocks.count && !scan.saw_method);
	file->catalog->clock =
		scan.has_times || file->options.numbers_events ? CLOCK_IS_WALL : CLOCK_IS_NONE;
	file->wall_unit = scan.has_times;
	if (!scan.has_times && file->options.numbers_events)
		make_up_times(file);
	return scan.has_times ? set_start_and_length(file, &scan) : 0;
}

static int read_timed_block(struct trace_file *file, const struct dump_block *block,
			    uint32_t thread, struct cursor payload)
{
	for (uint64_t stamp = 0, id = 0; cursor_left(&payload);) {
		uint32_t method = 0;

		stamp += cursor_leb(&payload, true);
		id += stamp & 1 ? 0 : cursor_leb(&payload, true);

		uint64_t time = (stamp >> 1) - MIN(stamp >> 1, file->start_counter);

		if (stamp >> 1 >= block->replaced_from)
			break;
		if (time > LATEST_TIME)
			return fail_damaged(&file->source, block->offset,
					    "a time is decades after the start");
		if (!(stamp & 1))
			TRY(reader_method(file, id, &method));
		TRY(reader_put(file, thread, time, 0, method, stamp & 1));
	}
	return 0;
}

/* Each record is the change in the method id, and ART writes an exit as the id 1. */
static int read_untimed_block(struct trace_file *file, uint32_t thread, struct cursor payload,
			      uint64_t *number)
{
	for (uint64_t previous = 0; cursor_left(&payload);) {
		uint64_t change = cursor_leb(&payload, true);
		bool is_exit = change == (previous != 1);
		uint32_t method = 0;

		previous = is_exit ? 1 : previous + change;
		if (!is_exit)
			TRY(reader_method(file, previous, &method));
		TRY(reader_put(file, thread, (*number)++, 0, method, is_exit));
	}
	return 0;
}

static int read_dump(struct trace_file *file)
{
	uint64_t number = 0;

	vec_for_each(block, &file->blocks) {
		struct cursor payload;
		uint32_t thread;

		if (block > file->blocks.items && block[-1].thread_id != block->thread_id)
			number = 0;
		TRY(reader_thread(file, block->thread_id, NULL, &thread));
		TRY(source_view(&file->source, block->offset, block->size, &payload));
		if (file->reader == &long_running_reader)
			TRY(read_timed_block(file, block, thread, payload));
		else
			TRY(read_untimed_block(file, thread, payload, &number));
	}
	return 0;
}

const struct reader long_running_reader = { "long-running-dump", open_dump, read_dump, 0 };
const struct reader all_methods_reader = { "all-methods-dump", open_dump, read_dump, 0 };
