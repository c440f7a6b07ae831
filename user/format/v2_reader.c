/* Tells apart V2's four layouts, which share their version numbers, and finds their units. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "format/classic.h"
#include "format/v2.h"
#include "format/v2_blocks.h"
#include "trace/vocabulary.h"

#define BLOCKS_TO_CHOOSE_BY 256
/* Without a summary: a start below this is likelier 11 days in microseconds than 17 minutes in
 * nanoseconds. */
#define LATEST_START_IN_MICROSECONDS UINT64_C(1000000000000)

static int read_header(struct trace_file *file, bool *has_counter)
{
	static const uint8_t zeros[18];
	struct cursor header;

	TRY(source_view(&file->source, 0, V2_HEADER_SIZE, &header));
	if (cursor_left(&header) < V2_HEADER_SIZE)
		return fail_cut_in_header(&file->source);
	if (!begins_with(header, V2_MAGIC))
		return fail(EBADMSG, "%s does not begin with a V2 header; drop --format",
			    file->source.name);
	file->version = (unsigned)(cursor_unsigned(&header, 6) >> 32) & ~CLASSIC_STREAMING;
	if (file->version != V2_VERSION_ONE_CLOCK && file->version != V2_VERSION_TWO_CLOCKS)
		return fail_damaged(&file->source, 4, "its version is not 4 or 5");
	file->catalog->start_ns = cursor_unsigned(&header, 8);
	*has_counter = memcmp(header.at, zeros, sizeof(zeros)) != 0;
	file->start_counter = cursor_unsigned(&header, 8);
	file->frequency = cursor_unsigned(&header, 8);
	file->is_ours = header.at[0] == V2_MARK[0];
	file->catalog->clock = file->version == V2_VERSION_TWO_CLOCKS	     ? CLOCK_IS_DUAL
			       : memcmp(header.at, V2_MARK_CPU_ONLY, 2) == 0 ? CLOCK_IS_CPU
									     : CLOCK_IS_WALL;
	return 0;
}

/*
 * Tries each early layout, and takes the first that decodes all the blocks tried. Failing that, it
 * takes the one that decodes furthest, and of those one that met the end of the file and no error.
 */
int v2_choose_reader(struct trace_file *file)
{
	const struct reader *const early[] = { &v2c_reader, &v2b_reader, &v2a_reader };
	uint64_t best = 0;
	size_t as_good = 0;
	bool has_counter = false;

	TRY(read_header(file, &has_counter));
	file->reader = has_counter ? &v2d_reader : early[0];
	for (size_t i = 0; !has_counter && i < ARRAY_SIZE(early) && best < UINT64_MAX; i++) {
		struct walk walk = { .file = file,
				     .layout = early[i]->layout,
				     .checks_events = true };
		int result = v2_walk_blocks(&walk, BLOCKS_TO_CHOOSE_BY);
		uint64_t score = result == 0 && !walk.at_end
					 ? UINT64_MAX
					 : 2 * walk.proven_offset + (result == 0);

		if (result < 0 && result != -EBADMSG)
			return result;
		as_good = score > best ? 1 : as_good + (score == best && result == 0);
		file->reader = score > best ? early[i] : file->reader;
		best = MAX(best, score);
	}
	file->layout_is_unsure = as_good > 1;
	return 0;
}

static void choose_units(struct trace_file *file)
{
	struct trace_catalog *catalog = file->catalog;
	bool is_in_microseconds = file->reader->layout <= LAYOUT_B;

	if (file->reader->layout == LAYOUT_C && !trace_catalog_text(catalog, KEY_ELAPSED)) {
		bool is_said = trace_catalog_text(catalog, KEY_ELAPSED_MICROSECONDS);

		is_in_microseconds = is_said || catalog->start_ns < LATEST_START_IN_MICROSECONDS;
		if (!is_said)
			reader_remark(file,
				      "has no summary to name its unit; times are guessed to be "
				      "%s, and may be 1000 times too %s",
				      is_in_microseconds ? "microseconds" : "nanoseconds",
				      is_in_microseconds ? "long" : "short");
	}
	file->wall_unit = file->cpu_unit = is_in_microseconds ? MICROSECOND : 1;
	catalog->start_ns *= file->wall_unit;
	catalog->clock = catalog->clock == CLOCK_IS_WALL ? reader_named_clock(file, CLOCK_IS_WALL)
							 : catalog->clock;
	catalog->exits_name_methods = file->reader->layout != LAYOUT_D;
}

static int walk_file(struct trace_file *file, bool takes_names, bool takes_events)
{
	struct walk walk = { .file = file,
			     .layout = file->reader->layout,
			     .takes_names = takes_names,
			     .takes_events = takes_events,
			     .latest_time = LATEST_TIME / MAX(file->wall_unit, 1) };

	TRY(v2_walk_blocks(&walk, UINT64_MAX));
	file->catalog->truncated |= !walk.saw_summary;
	return walk.saw_summary && !file->source.is_read_once ? reader_expect_end(file, walk.offset)
							      : 0;
}

/* Our own files have each name before its first use. */
static int open_file(struct trace_file *file)
{
	TRY(read_header(file, &(bool){ false }));
	file->source.is_read_once = file->is_ours && file->options.is_read_once &&
				    file->source.origin < 0 && !file->source.copy;
	if (!file->source.is_read_once)
		TRY(walk_file(file, true, false));
	choose_units(file);
	return 0;
}

static int read_file(struct trace_file *file)
{
	return walk_file(file, file->source.is_read_once, true);
}

const struct reader v2a_reader = { "v2a", open_file, read_file, LAYOUT_A };
const struct reader v2b_reader = { "v2b", open_file, read_file, LAYOUT_B };
const struct reader v2c_reader = { "v2c", open_file, read_file, LAYOUT_C };
const struct reader v2d_reader = { V2_FORMAT_NAME, open_file, read_file, LAYOUT_D };
