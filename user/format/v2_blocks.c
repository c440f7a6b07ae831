#include "format/v2_blocks.h"

#include "base/clock.h"
#include "format/classic.h"
#include "format/v2.h"
#include "trace/vocabulary.h"

/* ART goes on in a second block, with the same running values, when this fills. */
#define STAGING_BUFFER 3145728
#define RANGE_OF_16_BITS 65536

static bool is_dual(const struct walk *walk)
{
	return walk->file->version == V2_VERSION_TWO_CLOCKS;
}

static int fail_block(const struct walk *walk, const char *cause)
{
	return fail_damaged(&walk->file->source, walk->block_offset, cause);
}

static int take(struct walk *walk, size_t size, struct cursor *bytes)
{
	TRY(source_view(&walk->file->source, walk->offset, size, bytes));
	walk->at_end |= cursor_left(bytes) < size;
	walk->offset += cursor_left(bytes);
	return 0;
}

static size_t id_size(const struct walk *walk, uint64_t tag)
{
	return tag == V2_SUMMARY ? 0 : tag == V2_METHOD && walk->layout != LAYOUT_A ? 8 : 4;
}

static int read_text_block(struct walk *walk, enum v2_tag tag)
{
	struct cursor bytes;
	char *text;

	TRY(take(walk, id_size(walk, tag) + 2, &bytes));

	uint64_t id = cursor_unsigned(&bytes, id_size(walk, tag));

	TRY(take(walk, cursor_unsigned(&bytes, 2), &bytes));
	if (walk->at_end)
		return 0;
	walk->saw_summary = tag == V2_SUMMARY;
	if (walk->saw_summary && walk->checks_events && !begins_with(bytes, CLASSIC_MAGIC))
		return fail_block(walk, "its summary is not one");
	if (tag == V2_METHOD)
		TRY(reader_check_method_line(walk->file, bytes, walk->block_offset));
	walk->proven_offset = tag == V2_METHOD ? walk->offset : walk->proven_offset;
	if (!walk->takes_names)
		return 0;
	walk->file->name_blocks++;
	TRY(reader_text(walk->file, bytes, &text));
	if (tag == V2_THREAD)
		return reader_thread(walk->file, (uint32_t)id, text, &(uint32_t){ 0 });
	return tag == V2_METHOD ? reader_define_method(walk->file, id, text)
				: reader_key_text(walk->file, text);
}

static uint64_t to_nanoseconds(const struct trace_file *file, uint64_t ticks)
{
	if (file->frequency <= 1 || file->catalog->clock == CLOCK_IS_CPU)
		return ticks;
	ticks -= MIN(ticks, file->start_counter);

	if (file->frequency == SECOND)
		return ticks;

	unsigned __int128 ns = (unsigned __int128)ticks * SECOND / file->frequency;

	return (uint64_t)MIN(ns, UINT64_MAX);
}

static int put_record(struct walk *walk, uint32_t thread, uint64_t word)
{
	const struct running *running = &walk->running;
	uint32_t action = (walk->layout == LAYOUT_D ? running->stamp : word) & 3, method = 0;

	if (action > TRACE_UNWIND)
		return fail_block(walk, "a record does not decode");
	if (!walk->takes_events)
		return 0;
	if (walk->layout != LAYOUT_D || action == TRACE_ENTER)
		TRY(reader_method(walk->file,
				  walk->layout == LAYOUT_D   ? word
				  : walk->layout == LAYOUT_A ? (uint32_t)word >> 2
							     : word & ~UINT64_C(3),
				  &method));
	if (walk->layout <= LAYOUT_B)
		return reader_put_short(walk->file, thread, (uint32_t)running->time,
					(uint32_t)running->cpu, method, action);

	uint64_t time = walk->layout == LAYOUT_D ? to_nanoseconds(walk->file, running->stamp >> 2)
						 : running->time;

	if (time > walk->latest_time || running->cpu > walk->latest_time)
		return fail_block(walk, "a time is decades after the start");
	return reader_put(walk->file, thread, time, running->cpu, method, action);
}

/* Returns the record's method word. In layout A that is relative to the block's first one. */
static uint64_t decode_record(struct walk *walk, struct cursor *payload)
{
	struct running *running = &walk->running;
	uint64_t change = cursor_leb(payload, true);

	if (walk->layout != LAYOUT_D)
		running->time += cursor_leb(payload, false);
	if (is_dual(walk))
		running->cpu += cursor_leb(payload, false);
	if (walk->layout == LAYOUT_A)
		return running->word + change;
	if (walk->layout != LAYOUT_D)
		return running->word += change;
	running->stamp += change;
	return running->word += (running->stamp & 3) == TRACE_ENTER ? cursor_leb(payload, true) : 0;
}

/*
 * Layout C's count can be wrong, so the size says where a block ends. A block that is cut off gives
 * its whole records, but no more than its count, since a damaged size looks the same.
 */
static int decode_payload(struct walk *walk, uint32_t id, struct cursor payload, uint64_t count)
{
	bool count_limits = walk->at_end && (walk->layout == LAYOUT_D || count);
	bool has_records = cursor_left(&payload) || walk->layout <= LAYOUT_B;
	uint32_t thread = 0;

	if (walk->takes_events && has_records)
		TRY(reader_thread(walk->file, id, NULL, &thread));
	if (walk->layout <= LAYOUT_B)
		TRY(put_record(walk, thread, walk->running.word));
	for (; cursor_left(&payload) && (count || !count_limits); count--) {
		uint64_t word = decode_record(walk, &payload);

		if (payload.overrun)
			return walk->at_end ? 0 : fail_block(walk, "a record does not decode");
		TRY(put_record(walk, thread, word));
	}
	if (walk->checks_events && !walk->at_end && !walk->is_continued && count % RANGE_OF_16_BITS)
		return fail_block(walk, "a block's count and size disagree");
	walk->proven_offset = walk->at_end || !has_records ? walk->proven_offset : walk->offset;
	return walk->takes_events ? reader_flush(walk->file) : 0;
}

/* Whether a block of layout A or B, or the end, seems to be at this offset. */
static int seems_like_block(const struct walk *walk, uint64_t offset)
{
	struct cursor bytes;

	TRY(source_view(&walk->file->source, offset, 11 + V2_LONGEST_TEXT, &bytes));

	uint64_t tag = cursor_unsigned(&bytes, 1), id = cursor_unsigned(&bytes, id_size(walk, tag));
	size_t length = tag == V2_ENTRIES ? 0 : cursor_unsigned(&bytes, 2);

	if (tag > V2_SUMMARY || bytes.overrun)
		return tag <= V2_SUMMARY;
	if (tag == V2_SUMMARY)
		return memcmp(bytes.at, CLASSIC_MAGIC,
			      MIN(cursor_left(&bytes), strlen(CLASSIC_MAGIC))) == 0;
	for (size_t i = 0; tag == V2_THREAD && i < MIN(length, cursor_left(&bytes)); i++)
		if (bytes.at[i] < ' ')
			return false;
	if (tag != V2_METHOD)
		return id && id < 2 * FIRST_TRACK_ID;
	return length > cursor_left(&bytes) ||
	       (length && bytes.at[length - 1] == '\n' && memmem(bytes.at, length, "\t(", 2));
}

/*
 * Layouts A and B keep only the low 16 bits of the count and the size. The real size is the first
 * that agrees with both and has a block after it. Once a search has found no such block, later ones
 * do not ask for it, or each would read up to the limit.
 */
static int restore_size(struct walk *walk, uint64_t count, uint64_t *size)
{
	uint64_t fields = is_dual(walk) ? 3 : 2, numbers = 0, first_fit = UINT64_MAX;

	for (uint64_t seen = 0; *size <= LARGEST_VIEW; seen = *size, *size += RANGE_OF_16_BITS) {
		struct cursor bytes;

		TRY(source_view(&walk->file->source, walk->offset + seen, *size - seen, &bytes));
		if (cursor_left(&bytes) < *size - seen && *size < RANGE_OF_16_BITS)
			return 0;
		if (cursor_left(&bytes) < *size - seen)
			break;
		for (const uint8_t *byte = bytes.at; byte < bytes.end; byte++)
			numbers += *byte < 0x80;
		if (numbers % (fields * RANGE_OF_16_BITS) != fields * count ||
		    (*size && bytes.end[-1] >= 0x80))
			continue;

		int is_followed = walk->search_has_failed
					  ? true
					  : seems_like_block(walk, walk->offset + *size);

		if (is_followed)
			return MIN(is_followed, 0);
		first_fit = MIN(first_fit, *size);
	}
	walk->search_has_failed = true;
	*size = first_fit;
	return first_fit == UINT64_MAX ? fail_block(walk, "a block's count and size disagree") : 0;
}

static int read_entries(struct walk *walk)
{
	size_t word_size = walk->layout == LAYOUT_A ? 4 : 8, max_short = is_dual(walk) ? 30 : 20;
	bool is_early = walk->layout <= LAYOUT_B;
	size_t header_size =
		is_early ? 12 + word_size + (is_dual(walk) ? 4 : 0) : V2_ENTRIES_HEADER_SIZE;
	struct cursor bytes;

	TRY(take(walk, header_size, &bytes));

	uint32_t id = (uint32_t)cursor_unsigned(&bytes, 4);

	walk->is_continued = walk->has_overflowed && id == walk->overflowing_thread;
	if (!walk->is_continued)
		walk->running = (struct running){ 0 };
	if (is_early) {
		walk->running.word = cursor_unsigned(&bytes, word_size);
		walk->running.cpu = is_dual(walk) ? cursor_unsigned(&bytes, 4) : 0;
		walk->running.time = cursor_unsigned(&bytes, 4);
	}

	uint64_t count = cursor_unsigned(&bytes, is_early ? 2 : 3),
		 size = cursor_unsigned(&bytes, is_early ? 2 : 4);

	if (walk->at_end)
		return 0;
	if (is_early)
		TRY(restore_size(walk, count, &size));
	if (size > LARGEST_VIEW)
		return fail_block(walk, "a block claims more than the limit of 16 MiB");
	walk->has_overflowed = STAGING_BUFFER - (1 + V2_ENTRIES_HEADER_SIZE + size) < max_short;
	walk->overflowing_thread = id;
	if (!walk->takes_events && !walk->checks_events) {
		walk->offset += size - !!size;
		return take(walk, !!size, &bytes);
	}
	TRY(take(walk, size, &bytes));
	return walk->at_end && walk->takes_events && walk->file->layout_is_unsure
		       ? 0
		       : decode_payload(walk, id, bytes, count);
}

int v2_walk_blocks(struct walk *walk, uint64_t max_entries)
{
	for (walk->offset = V2_HEADER_SIZE; !walk->at_end && !walk->saw_summary && max_entries;) {
		struct cursor bytes;

		walk->block_offset = walk->offset;
		TRY(take(walk, 1, &bytes));

		uint64_t tag = cursor_unsigned(&bytes, 1);

		if (tag > V2_SUMMARY)
			return fail_block(walk, "an unknown kind of block");
		max_entries -= tag == V2_ENTRIES;
		if (walk->at_end)
			break;
		if (tag == V2_ENTRIES)
			TRY(read_entries(walk));
		else
			TRY(read_text_block(walk, tag));
	}
	return 0;
}
