#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/error.h"
#include "format/classic.h"
#include "format/reader.h"
#include "format/v2.h"
#include "trace/vocabulary.h"

#define DUMP_WITH_HEADER 0xf6
#define EVENTS_TO_COMPARE_CLOCKS 200000

static const struct reader *const readers[] = { &classic_reader,      &streaming_reader,
						&v2d_reader,	      &v2a_reader,
						&v2b_reader,	      &v2c_reader,
						&long_running_reader, &all_methods_reader };

static const struct reader *reader_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		if (strcasecmp(name, readers[i]->name) == 0)
			return readers[i];
	return strcasecmp(name, "v2d") == 0 ? &v2d_reader : NULL;
}

int trace_format_check(const char *name)
{
	char all[160], *end = all;

	if (reader_named(name) || strcasecmp(name, "auto") == 0)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		end = stpcpy(stpcpy(end, ", "), readers[i]->name);
	return fail(EINVAL, "'%s' is not a format; choose among auto%s", name, all);
}

static bool begins_with(struct cursor bytes, const char *prefix)
{
	return cursor_left(&bytes) >= strlen(prefix) &&
	       memcmp(bytes.at, prefix, strlen(prefix)) == 0;
}

static bool is_binary(struct cursor bytes)
{
	for (; bytes.at < bytes.end; bytes.at++)
		if (*bytes.at < '\t')
			return true;
	return false;
}

/* Returns 0 if it is nothing that we know. */
static int refuse_known(const struct trace_file *file, struct cursor start)
{
	static const char *const known[][2] = {
		{ "PERFILE2", "a perf.data file; read it with 'perf report'" },
		{ "SIMPLEPERF", "a simpleperf profile; open it in Android Studio" },
		{ "*version\r", "a binary trace whose line ends were converted; copy it again as a "
				"binary file, as with 'adb pull'" },
		{ "\xef\xbb\xbf*version", "a binary trace that was saved as text; copy it again as "
					  "a binary file, as with 'adb pull'" },
		{ "\xff\xfe*", "a binary trace that was saved as text; copy it again as a binary "
			       "file, as with 'adb pull'" },
		{ "\177ELF", "a program; name a trace, or see its functions with 'tracer list'" },
		{ "PK\3\4", "a zip archive; unpack it first" },
		{ "\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first" },
		{ "\3757zXZ", "compressed with xz; unpack it first" },
		{ "\x1f\x8b", "gzipped twice; unpack it first" },
		{ "JAVA PROFILE", "a heap dump; open it in Android Studio" },
		{ "# tracer: ", "an ftrace or systrace text; open it at ui.perfetto.dev" },
		{ "{\"traceEvents\"", "a Chrome JSON trace; open it at ui.perfetto.dev" },
	};
	const char *what =
		begins_with(start, "\n") && is_binary(start) && !begins_with(start, "\n\r")
			? "a Perfetto trace; open it at ui.perfetto.dev"
			: NULL;

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		what = begins_with(start, known[i][0]) ? known[i][1] : what;
	return what ? fail(EBADMSG, "%s looks like %s", file->source.name, what) : 0;
}

/* Leaves the reader NULL if the bytes are not those of a trace. */
static int recognise(struct trace_file *file)
{
	struct cursor start;

	TRY(source_view(&file->source, 0, V2_HEADER_SIZE, &start));
	if (!cursor_left(&start))
		return fail(EBADMSG, "%s is empty; record a trace first, with 'tracer -p PID'",
			    file->source.name);
	if (begins_with(start, "*version\n"))
		file->reader = &classic_reader;
	if (*start.at == V2_ENTRIES || *start.at == V2_SUMMARY)
		return dump_choose_reader(file);
	if (!begins_with(start, V2_MAGIC))
		return file->reader ? 0 : refuse_known(file, start);

	uint64_t version = cursor_unsigned(&start, 6) >> 32;

	if (version == DUMP_WITH_HEADER) {
		file->events_offset = V2_HEADER_SIZE;
		file->reader = &long_running_reader;
	}
	if (version > CLASSIC_STREAMING && version <= (CLASSIC_STREAMING | 3))
		file->reader = &streaming_reader;
	return file->reader ? 0 : v2_choose_reader(file);
}

static int choose_reader(struct trace_file *file)
{
	const struct reader *wanted = reader_named(file->options.format ?: "");
	int result = recognise(file);

	if (result == 0 && !file->reader) {
		TRY(result = pasted_text_unwrap(file));
		result = result ? recognise(file) : 0;
	}
	TRY(wanted && result == -EBADMSG ? 0 : result);
	file->reader = wanted ?: file->reader;
	return file->reader ? 0
			    : fail(EBADMSG,
				   "%s is not a method trace, nor text with a LongRunningMethods "
				   "line; name a file that tracer or Android wrote",
				   file->source.name);
}

struct clock_comparison {
	struct thread_times total;
	VEC(struct trace_event) last;
	uint64_t events;
};

static int compare_clocks(void *context, uint32_t thread, const struct trace_event *events,
			  size_t count)
{
	struct clock_comparison *comparison = context;

	TRY(vec_cover(&comparison->last, thread));

	struct trace_event *last = &comparison->last.items[thread],
			   from = last->action ? *last : events[0];

	*last = events[count - 1];
	last->action = true;
	comparison->total.time += last->time - MIN(last->time, from.time);
	comparison->total.cpu += last->cpu - MIN(last->cpu, from.cpu);
	return (comparison->events += count) < EVENTS_TO_COMPARE_CLOCKS ? 0 : -ECANCELED;
}

/* Android 16 at first wrote wall times 1000 times too small, and CPU time cannot really outrun
 * them. */
static int mend_wall_clock(struct trace_file *file)
{
	struct clock_comparison comparison = { 0 };
	int result = trace_file_read(
		file, (struct trace_sink){ .take = compare_clocks, .context = &comparison });
	uint64_t elapsed = trace_catalog_elapsed(file->catalog);

	vec_free(&comparison.last);
	TRY(result == -ECANCELED ? 0 : result);
	if (comparison.total.cpu < MILLISECOND || comparison.total.cpu / 8 < comparison.total.time)
		return 0;
	reader_remark(file, "has CPU time running ahead of wall time, as from Android 16; wall "
			    "times are multiplied by 1000");
	file->wall_unit *= 1000;
	TRY(trace_catalog_set_text(file->catalog, KEY_ELAPSED_MICROSECONDS, NULL));
	return trace_catalog_set_number(file->catalog, KEY_ELAPSED, elapsed * 1000);
}

int trace_file_open(FILE *stream, const char *name, const struct reading_options *options,
		    struct trace_catalog *catalog, struct trace_file **out)
{
	AUTO(trace_file) file = calloc(1, sizeof(*file));

	if (!file)
		return fail_memory();
	file->options = *options;
	file->catalog = catalog;
	TRY(source_init(&file->source, stream, name));
	TRY(choose_reader(file));
	catalog->format = file->reader->name;
	TRY(file->reader->open(file));
	file->names_are_read = true;
	if (catalog->clock == CLOCK_IS_DUAL && (file->record_size || file->reader == &v2c_reader))
		TRY(mend_wall_clock(file));
	*out = TAKE(file);
	return 0;
}

void trace_file_destroy(struct trace_file *file)
{
	if (!file)
		return;
	source_deinit(&file->source);
	idmap_deinit(&file->methods);
	idmap_deinit(&file->short_thread_ids);
	vec_free(&file->blocks);
	vec_free(&file->method_is_defined);
	vec_free(&file->text);
	vec_free(&file->times);
	free(file);
}

int trace_file_read(struct trace_file *file, struct trace_sink sink)
{
	file->sink = sink;
	file->batched = file->latest = 0;
	vec_free(&file->times);
	TRY(file->reader->read(file));
	file->catalog->truncated |= file->source.was_cut_off;
	return reader_flush(file);
}

const char *trace_file_remark(const struct trace_file *file, size_t index)
{
	return index < MOST_REMARKS ? file->remarks[index] : NULL;
}

int trace_read(FILE *stream, const char *name, struct trace_catalog *catalog,
	       struct trace_sink sink)
{
	AUTO(trace_file) file = NULL;

	TRY(trace_file_open(stream, name, &(struct reading_options){ .is_read_once = true },
			    catalog, &file));
	return trace_file_read(file, sink);
}
