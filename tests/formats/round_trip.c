/* Random traces, written in each format and read back by our reader or by one of the test's own. */
#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <jansson.h>
#include <zlib.h>

#include "base/clock.h"
#include "files.h"
#include "random.h"

#define SEEDS 24
#define MAX_THREADS 4
#define MAX_METHODS 40
#define DEEPEST 12

TestSuite(round_trip, .init = cr_redirect_stderr, .timeout = 120);

struct merger {
	struct held_trace trace; /* whose exits name their methods */
	uint64_t calls[MAX_METHODS], self_ns[MAX_METHODS];
};

static void merger_deinit(struct merger *merger)
{
	held_trace_deinit(&merger->trace);
}

static void declare_names(struct trace_catalog *catalog, uint64_t *seed)
{
	uint32_t first_id = random_below(seed, 2) ? 1 : 4000000;
	char name[32];

	for (uint32_t i = 0; i < MAX_THREADS; i++) {
		snprintf(name, sizeof(name), "thread \"%u\"", i);
		trace_catalog_add_thread(catalog, first_id + i, name);
	}
	for (unsigned i = 0; i < MAX_METHODS; i++) {
		snprintf(name, sizeof(name), "f%u", i);
		add_method(catalog, "app", name);
	}
}

/* The longest has more events than a block of any format, and ends within 71 minutes. */
static void make_merger(uint64_t seed, struct merger *merger)
{
	size_t count = seed == 1 ? 20000 : seed * 15,
	       threads = seed == 1 ? 1 : 1 + seed % MAX_THREADS;
	uint32_t open[MAX_THREADS][DEEPEST] = { 0 }, depths[MAX_THREADS] = { 0 }, thread = 0;
	uint64_t time = 0, last[MAX_THREADS] = { 0 }, cpu[MAX_THREADS] = { 0 };
	struct trace_catalog *catalog = &merger->trace.catalog;

	catalog->clock = (enum trace_clock)(seed % 3);
	catalog->start_ns = random_next(&seed) / MICROSECOND * MICROSECOND;
	declare_names(catalog, &seed);
	for (size_t i = 0; i < count; i++) {
		uint64_t step = random_next(&seed) >> (21 + random_below(&seed, 27));

		thread = random_below(&seed, 5) ? thread : (uint32_t)random_below(&seed, threads);
		time += step;
		cpu[thread] += catalog->clock == CLOCK_IS_DUAL ? step / 2 : 0;

		uint32_t *depth = &depths[thread];
		struct trace_event event = { time, (uint32_t)random_below(&seed, MAX_METHODS),
					     TRACE_ENTER, cpu[thread] };

		if (*depth)
			merger->self_ns[open[thread][*depth - 1]] += time - last[thread];
		last[thread] = time;
		if (random_below(&seed, DEEPEST) < *depth) {
			event.method = open[thread][--*depth];
			event.action = random_below(&seed, 9) ? TRACE_EXIT : TRACE_UNWIND;
		} else {
			merger->calls[open[thread][(*depth)++] = event.method]++;
		}
		hold_events(&merger->trace, thread, &event, 1);
	}
	for (size_t i = 0; i < threads && catalog->clock != CLOCK_IS_CPU; i++)
		if (depths[i])
			merger->self_ns[open[i][depths[i] - 1]] += time - last[i];
}

/* A format may group the events by thread. */
static const struct held_event *next_of_thread(const struct held_trace *trace, uint32_t thread,
					       size_t *index)
{
	while (*index < trace->events.count && trace->events.items[*index].thread != thread)
		++*index;
	return *index < trace->events.count ? &trace->events.items[(*index)++] : NULL;
}

static void assert_same_events(const struct held_trace *read, const struct held_trace *written,
			       uint64_t unit)
{
	size_t next[MAX_THREADS] = { 0 };

	cr_assert_eq(read->events.count, written->events.count);
	vec_for_each(wanted, &written->events) {
		const struct held_event *got =
			next_of_thread(read, wanted->thread, &next[wanted->thread]);
		bool is_named =
			wanted->event.action == TRACE_ENTER || read->catalog.exits_name_methods;

		if (!got || got->event.action != wanted->event.action ||
		    got->event.time != wanted->event.time / unit * unit ||
		    got->event.cpu != wanted->event.cpu / unit * unit ||
		    (is_named && strcmp(name_of(read, got), name_of(written, wanted)) != 0))
			cr_assert_fail("event %td differs", wanted - written->events.items);
	}
}

static void assert_reads_back(const char *format, uint64_t unit)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		CLEANUP(merger_deinit) struct merger merger = { 0 };
		CLEANUP(held_trace_deinit) struct held_trace read = { 0 };

		make_merger(seed, &merger);

		AUTO_FREE struct bytes file = write_as(format, &merger.trace);

		cr_assert_eq(read_bytes(file, &read), 0, "%s", error_message());
		cr_assert_str_eq(read.catalog.format, format);
		cr_assert_not(read.catalog.truncated);
		cr_assert_eq(read.catalog.clock, merger.trace.catalog.clock);
		cr_assert_eq(read.catalog.start_ns, merger.trace.catalog.start_ns);
		cr_assert_eq(read.catalog.threads.count, MAX_THREADS);
		cr_assert_str_eq(vec_last(&read.catalog.threads)->name, "thread \"3\"");
		cr_assert_str_eq(vec_last(&read.catalog.methods)->text.source, "a.c");
		cr_assert_eq(vec_last(&read.catalog.methods)->text.line, 7);
		assert_same_events(&read, &merger.trace, unit);
	}
}

Test(round_trip, v2)
{
	assert_reads_back("v2", 1);
}

Test(round_trip, v2a)
{
	assert_reads_back("v2a", MICROSECOND);
}

Test(round_trip, classic)
{
	assert_reads_back("classic", MICROSECOND);
}

Test(round_trip, streaming)
{
	assert_reads_back("streaming", MICROSECOND);
}

static uint64_t nanoseconds_of(json_t *event, const char *key)
{
	return (uint64_t)(json_number_value(json_object_get(event, key)) * 1000 + 0.25);
}

static bool is_same_event(json_t *event, const struct held_trace *trace,
			  const struct held_event *wanted)
{
	return json_integer_value(json_object_get(event, "tid")) ==
		       trace->catalog.threads.items[wanted->thread].id &&
	       *json_string_value(json_object_get(event, "ph")) ==
		       (wanted->event.action == TRACE_ENTER ? 'B' : 'E') &&
	       !json_object_get(event, "args") == (wanted->event.action != TRACE_UNWIND) &&
	       nanoseconds_of(event, "ts") == wanted->event.time &&
	       nanoseconds_of(event, "tts") == wanted->event.cpu &&
	       strcmp(json_string_value(json_object_get(event, "name")), name_of(trace, wanted)) ==
		       0;
}

Test(round_trip, chrome)
{
	for (uint64_t seed = 2; seed <= SEEDS; seed++) {
		CLEANUP(merger_deinit) struct merger merger = { 0 };

		make_merger(seed, &merger);

		AUTO_FREE struct bytes file = write_as("chrome", &merger.trace);
		json_t *root = json_loads(file.items, 0, NULL),
		       *events = json_object_get(root, "traceEvents");

		cr_assert_eq(json_array_size(events), 1 + merger.trace.events.count + MAX_THREADS);
		for (size_t i = 0; i < merger.trace.events.count; i++)
			if (!is_same_event(json_array_get(events, 1 + i), &merger.trace,
					   &merger.trace.events.items[i]))
				cr_assert_fail("event %zu differs", i);
		json_decref(root);
	}
}

Test(round_trip, folded)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		CLEANUP(merger_deinit) struct merger merger = { 0 };
		uint64_t self_ns[MAX_METHODS] = { 0 };

		make_merger(seed, &merger);

		AUTO_FREE struct bytes file = write_as("folded", &merger.trace);

		for (char *line = file.items, *end;
		     (end = rawmemchr(line, *line ? '\n' : '\0')) > line; line = end + 1) {
			char *leaf = memrchr(line, 'f', (size_t)(end - line)), *value;

			*end = '\0';

			unsigned long method = strtoul(leaf + 1, &value, 10);

			self_ns[method] += strtoull(value, NULL, 10);
		}
		cr_assert_arr_eq(self_ns, merger.self_ns, sizeof(self_ns));
	}
}

/* A field of a protocol buffer: a number, or so many bytes. */
struct field {
	uint64_t number, value;
	struct cursor bytes;
};

static struct field next_field(struct cursor *message)
{
	uint64_t tag = cursor_leb(message, false), value = cursor_leb(message, false),
		 size = tag % 8 == 2 ? value : 0;

	if (message->overrun || size > cursor_left(message))
		cr_assert_fail("a field runs past its message");
	message->at += size;
	return (struct field){ tag / 8, value, cursor_over(message->at - size, size) };
}

/* A location's id is one more than its method's index. The first of a sample is its leaf. */
static void add_sample(struct cursor sample, struct merger *sums)
{
	uint64_t method = next_field(&sample).value - 1;
	struct field field;

	do
		field = next_field(&sample);
	while (field.number == 1);
	sums->calls[method] += field.value;
	sums->self_ns[method] += next_field(&sample).value;
}

Test(round_trip, pprof)
{
	static uint8_t unpacked[1 << 20];

	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		CLEANUP(merger_deinit) struct merger merger = { 0 };
		struct merger sums = { 0 };

		make_merger(seed, &merger);

		AUTO_FREE struct bytes file = write_as("pprof", &merger.trace);
		z_stream stream = { .next_in = (Bytef *)file.items,
				    .avail_in = (uInt)file.count,
				    .next_out = unpacked,
				    .avail_out = sizeof(unpacked) };

		cr_assert(inflateInit2(&stream, 16 + MAX_WBITS) == Z_OK &&
			  inflate(&stream, Z_FINISH) == Z_STREAM_END &&
			  inflateEnd(&stream) == Z_OK);
		for (struct cursor profile = cursor_over(unpacked, stream.total_out);
		     cursor_left(&profile);) {
			struct field field = next_field(&profile);

			if (field.number == 2)
				add_sample(field.bytes, &sums);
		}
		cr_assert_arr_eq(sums.calls, merger.calls, sizeof(sums.calls));
		cr_assert_arr_eq(sums.self_ns, merger.self_ns, sizeof(sums.self_ns));
	}
}
