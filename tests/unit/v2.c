#include "format/v2.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "format/anr_string.h"
#include "format/trace_file.h"
#include "random.h"
#include "traces.h"

struct file {
	char *bytes;
	size_t size;
};

static struct file write_trace(const struct held_trace *trace)
{
	AUTO_FCLOSE FILE *stream = tmpfile();
	AUTO(v2_writer) writer = NULL;
	AUTO_VEC VEC(struct trace_event) run = { 0 };
	struct file file;

	cr_assert_eq(v2_writer_create(stream, "test", &trace->catalog, &writer), 0);
	vec_for_each(held, &trace->events) {
		cr_assert_eq(vec_push(&run, held->event), 0);
		if (held == vec_last(&trace->events) || held[1].thread != held->thread) {
			cr_assert_eq(v2_writer_sink(writer).take(writer, held->thread, run.items,
								 run.count),
				     0);
			run.count = 0;
		}
	}
	cr_assert_eq(v2_writer_finish(writer), 0);
	file.size = (size_t)ftello(stream);
	file.bytes = malloc(file.size);
	rewind(stream);
	cr_assert_eq(fread(file.bytes, 1, file.size, stream), file.size);
	return file;
}

static int read_trace(char *bytes, size_t size, struct held_trace *trace)
{
	AUTO_FCLOSE FILE *stream = fmemopen(bytes, size, "r");

	return trace_read(stream, "test", &trace->catalog,
			  (struct trace_sink){ .take = hold_events, .context = trace });
}

static void make_random_trace(uint64_t seed, size_t events, struct held_trace *trace)
{
	uint64_t threads = 1 + random_below(&seed, 4), methods = 1 + random_below(&seed, 300);
	uint64_t time = 0, cpu = 0, thread = 0, run_length = 1 + random_below(&seed, events + 1);
	char name[32];

	trace->catalog.start_ns = random_next(&seed);
	trace->catalog.clock = (enum trace_clock)random_below(&seed, 3);
	for (uint64_t i = 0; i < threads; i++)
		cr_assert_eq(trace_catalog_add_thread(&trace->catalog, (uint32_t)(i << 29 | 7),
						      "worker"),
			     0);
	for (uint64_t i = 0; i < methods; i++) {
		snprintf(name, sizeof(name), "f%u", (unsigned)i);
		add_method(&trace->catalog, "app", name);
	}
	for (size_t i = 0; i < events; i++) {
		uint32_t action = (uint32_t)random_below(&seed, 3);
		uint32_t method =
			action == TRACE_ENTER ? (uint32_t)random_below(&seed, methods) : 0;

		time += random_next(&seed) >> (10 + random_below(&seed, 38));
		thread = random_below(&seed, run_length) ? thread : random_below(&seed, threads);
		hold_events(trace, (uint32_t)thread,
			    &(struct trace_event){ time, method, action, cpu }, 1);
		cpu += trace->catalog.clock == CLOCK_IS_DUAL
			       ? random_next(&seed) >> (20 + random_below(&seed, 44))
			       : 0;
	}
}

static void assert_events_begin_alike(const struct held_trace *read,
				      const struct held_trace *written)
{
	for (size_t i = 0; i < read->events.count; i++) {
		const struct held_event *a = &read->events.items[i], *b = &written->events.items[i];

		if (a->thread != b->thread || memcmp(&a->event, &b->event, sizeof(a->event)) != 0)
			cr_assert_fail("event %zu differs", i);
	}
}

Test(v2, any_trace_reads_back_as_it_was_written)
{
	for (uint64_t seed = 0; seed < 40; seed++) {
		CLEANUP(held_trace_deinit) struct held_trace written = { 0 }, read = { 0 };

		make_random_trace(seed, seed % 8 == 7 ? 40000 : seed * 20, &written);

		struct file file = write_trace(&written);

		cr_assert_eq(read_trace(file.bytes, file.size, &read), 0, "%s", error_message());
		cr_assert_not(read.catalog.truncated);
		cr_assert_eq(read.catalog.clock, written.catalog.clock);
		cr_assert_eq(read.catalog.start_ns, written.catalog.start_ns);
		cr_assert_eq(read.catalog.methods.count, written.catalog.methods.count);
		cr_assert_str_eq(vec_last(&read.catalog.methods)->text.name,
				 vec_last(&written.catalog.methods)->text.name);
		cr_assert_eq(vec_last(&read.catalog.threads)->id,
			     vec_last(&written.catalog.threads)->id);
		cr_assert_eq(read.events.count, written.events.count);
		assert_events_begin_alike(&read, &written);
		free(file.bytes);
	}
}

Test(v2, a_file_cut_anywhere_gives_its_whole_blocks)
{
	CLEANUP(held_trace_deinit) struct held_trace written = { 0 };
	size_t most = 0;

	make_random_trace(3, 200, &written);

	struct file file = write_trace(&written);

	for (size_t size = V2_HEADER_SIZE; size < file.size;
	     size += size + 2000 < file.size ? 37 : 1) {
		CLEANUP(held_trace_deinit) struct held_trace read = { 0 };

		cr_assert_eq(read_trace(file.bytes, size, &read), 0, "%zu: %s", size,
			     error_message());
		cr_assert(read.catalog.truncated);
		cr_assert_geq(read.events.count, most);
		most = read.events.count;
		assert_events_begin_alike(&read, &written);
	}
	cr_assert_eq(most, 200);
	free(file.bytes);
}

Test(v2, a_damaged_file_is_read_or_refused_with_a_reason)
{
	CLEANUP(held_trace_deinit) struct held_trace written = { 0 };
	uint64_t seed = 9;
	int refused = 0;

	make_random_trace(5, 2000, &written);

	struct file file = write_trace(&written);

	for (int round = 0; round < 300; round++) {
		CLEANUP(held_trace_deinit) struct held_trace read = { 0 };

		char *byte = &file.bytes[random_below(&seed, file.size)], original = *byte;

		*byte = (char)random_next(&seed);
		if (read_trace(file.bytes, file.size, &read) < 0) {
			cr_assert(strstr(error_message(), "test is "), "%s", error_message());
			refused++;
		}
		*byte = original;
	}
	cr_assert_gt(refused, 0);
	free(file.bytes);
}

static struct file write_one_call(uint64_t end)
{
	CLEANUP(held_trace_deinit) struct held_trace trace = { .catalog.start_ns = 0x0102 };
	struct trace_event events[] = { { 100, 0, TRACE_ENTER }, { end, 0, TRACE_EXIT } };

	trace_catalog_add_thread(&trace.catalog, 9, "t\n");
	trace_catalog_add_method(
		&trace.catalog, &(struct trace_method){ .text = { "app", "a\tb", "()", NULL, 0 } });
	trace_catalog_add_text(&trace.catalog, "k", "x=*end\n");
	hold_events(&trace, 0, events, 2);
	return write_trace(&trace);
}

Test(v2, the_bytes_are_those_of_layout_d)
{
	static const char expected[] = "SLOW\x04\0"
				       "\x02\x01\0\0\0\0\0\0"
				       "\0\0\0\0\0\0\0\0"
				       "\0\xca\x9a\x3b\0\0\0\0"
				       "tr"
				       "\0"
				       "\x09\0\0\0"
				       "\x05\0"
				       "t\\x0a"
				       "\x01"
				       "\x01\0\0\0\0\0\0\0"
				       "\x12\0"
				       "app\ta\\x09b\t()\t?\t0\n"
				       "\x02"
				       "\x09\0\0\0"
				       "\x02\0\0"
				       "\x05\0\0\0"
				       "\x90\x03\x01"
				       "\xa1\x06"
				       "\x03"
				       "\x20\0"
				       "*version\n4\nk=x=\\x2aend\\x0a\n*end\n";
	struct file file = write_one_call(300);

	cr_assert_eq(file.size, sizeof(expected) - 1);
	cr_assert_arr_eq(file.bytes, expected, file.size);
	free(file.bytes);
}

Test(v2, a_frequency_is_stated_only_while_perfetto_can_multiply_by_it)
{
	for (uint64_t beyond = 0; beyond <= 1; beyond++) {
		struct file file = write_one_call(9223372036 + beyond);
		struct cursor frequency = cursor_over(file.bytes + V2_FREQUENCY_OFFSET, 8);

		cr_assert_eq(cursor_unsigned(&frequency, 8), beyond ? 0 : SECOND);
		free(file.bytes);
	}
}

Test(v2, the_anr_string_is_the_times_then_the_entries_then_the_names)
{
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { .start_ns = 1 };
	CLEANUP(anr_writer_deinit) struct anr_writer writer = { .catalog = &catalog };
	const struct trace_event events[] = { { 99, 0, TRACE_ENTER }, { 299, 0, TRACE_UNWIND } };
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	add_method(&catalog, "app", "f");
	trace_catalog_add_thread(&catalog, 7, "main");
	cr_assert(anr_writer_sink(&writer).take(&writer, 0, events, 2) == 0 &&
		  anr_writer_print(&writer, out) == 0 && fclose(out) == 0);
	/* 03, 1, 1; 02, tid 7, 2 records, 5 bytes: c8 01 04, 91 03; 01, id 4, 13 bytes of name. */
	cr_assert_str_eq(text, "AwEAAAAAAAAAAQAAAAAAAAACBwAAAAIAAAUAAADIAQSRAwEEAAAAAAAAAA0AYXBwCWY"
			       "JKCkJYS5jCg==\n");
}
