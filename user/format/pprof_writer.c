/* Writes pprof's gzipped protocol buffer: a sample for each stack, with its calls and own time. */
#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/log.h"
#include "format/bytes.h"
#include "format/convert.h"
#include "format/method_lines.h"
#include "trace/stacks.h"

/* The fields of profile.proto's messages that are written. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_DURATION = 10,
	PROFILE_DEFAULT_TYPE = 14
};
enum {
	TYPE_NAME = 1,
	TYPE_UNIT
};
enum {
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE
};
enum {
	MAPPING_ID = 1,
	MAPPING_HAS_FUNCTIONS = 7
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_LINE = 4
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4
};
#define WIRE_BYTES 2
#define LONGEST_FIELD (1 + LONGEST_LEB)

struct profile {
	const struct trace_catalog *catalog;
	gzFile out;
	uint64_t strings;
	VEC(bool) is_written; /* by method */
};

static uint8_t *put_number(uint8_t *at, unsigned field, uint64_t value)
{
	return put_uleb(put_uleb(at, field << 3), value);
}

static void write_message(const struct profile *profile, unsigned field, const uint8_t *bytes,
			  const uint8_t *end)
{
	uint8_t head[LONGEST_FIELD],
		*at = put_uleb(put_uleb(head, field << 3 | WIRE_BYTES), (uint64_t)(end - bytes));

	gzfwrite(head, 1, (size_t)(at - head), profile->out);
	gzfwrite(bytes, 1, (size_t)(end - bytes), profile->out);
}

/* Returns its index. */
static uint64_t write_string(struct profile *profile, const char *text)
{
	write_message(profile, PROFILE_STRING, (const uint8_t *)text,
		      (const uint8_t *)strchr(text, '\0'));
	return profile->strings++;
}

static uint64_t write_type(struct profile *profile, const char *name, const char *unit)
{
	uint64_t index = write_string(profile, name);
	uint8_t bytes[2 * LONGEST_FIELD];

	write_message(profile, PROFILE_SAMPLE_TYPE, bytes,
		      put_number(put_number(bytes, TYPE_NAME, index), TYPE_UNIT,
				 write_string(profile, unit)));
	return index;
}

static void write_start(struct profile *profile)
{
	enum trace_clock clock = profile->catalog->clock;
	uint8_t bytes[2 * LONGEST_FIELD], *end;

	write_string(profile, "");

	uint64_t shown = write_type(profile, "calls", "count");

	if (clock != CLOCK_IS_NONE)
		shown = write_type(profile, clock == CLOCK_IS_CPU ? "cpu" : "wall", "nanoseconds");
	if (clock == CLOCK_IS_DUAL)
		write_type(profile, "cpu", "nanoseconds");
	write_message(profile, PROFILE_MAPPING, bytes,
		      put_number(put_number(bytes, MAPPING_ID, 1), MAPPING_HAS_FUNCTIONS, true));
	end = put_number(put_number(bytes, PROFILE_DEFAULT_TYPE, shown), PROFILE_DURATION,
			 clock == CLOCK_IS_NONE ? 0 : trace_catalog_elapsed(profile->catalog));
	gzfwrite(bytes, 1, (size_t)(end - bytes), profile->out);
}

/* A method is a function, and the one location in it. */
static void write_method(struct profile *profile, uint32_t method)
{
	struct method_scratch scratch;
	struct method_text text = method_encode(&profile->catalog->methods.items[method], &scratch);
	uint8_t bytes[5 * LONGEST_FIELD], *at;
	char title[8192];

	method_title(&profile->catalog->methods.items[method], title, sizeof(title));
	at = put_number(put_number(bytes, FUNCTION_ID, method + 1), FUNCTION_NAME,
			write_string(profile, title));
	write_message(
		profile, PROFILE_FUNCTION, bytes,
		put_number(at, FUNCTION_FILE,
			   strcmp(text.source, "?") == 0 ? 0 : write_string(profile, text.source)));
	at = put_uleb(put_number(put_number(bytes, LOCATION_ID, method + 1), LOCATION_MAPPING, 1),
		      LOCATION_LINE << 3 | WIRE_BYTES);

	uint8_t *end = put_number(put_number(at + 1, LINE_FUNCTION, method + 1), LINE_NUMBER,
				  (uint64_t)MAX(text.line, 0));

	*at = (uint8_t)(end - at - 1);
	write_message(profile, PROFILE_LOCATION, bytes, end);
}

static int write_samples(void *context, const struct stack_tree *tree)
{
	struct profile *profile = context;
	enum trace_clock clock = profile->catalog->clock;
	AUTO_VEC VEC(uint8_t) bytes = { 0 };

	TRY(vec_cover(&profile->is_written, profile->catalog->methods.count));
	for (const struct stack_node *node = tree->nodes.items + 1; node <= vec_last(&tree->nodes);
	     node++) {
		size_t used = 0;

		if (!profile->is_written.items[node->method])
			write_method(profile, node->method);
		profile->is_written.items[node->method] = true;
		for (const struct stack_node *at = node; at != tree->nodes.items;
		     at = &tree->nodes.items[at->parent]) {
			TRY(vec_reserve(&bytes, used + 4 * (size_t)LONGEST_FIELD));
			used = (size_t)(put_number(bytes.items + used, SAMPLE_LOCATION,
						   at->method + 1) -
					bytes.items);
		}

		uint8_t *end = put_number(bytes.items + used, SAMPLE_VALUE, node->calls);

		end = clock == CLOCK_IS_NONE ? end : put_number(end, SAMPLE_VALUE, node->self_ns);
		write_message(profile, PROFILE_SAMPLE, bytes.items,
			      clock == CLOCK_IS_DUAL
				      ? put_number(end, SAMPLE_VALUE, node->self_cpu_ns)
				      : end);
	}
	return 0;
}

static int write_pprof(struct conversion *conversion)
{
	struct profile profile = { .catalog = conversion->catalog };

	/* At the fastest level, since the others take most of the time. */
	profile.out = gzdopen(fcntl(fileno(conversion->out), F_DUPFD_CLOEXEC, 0), "w1");
	if (!profile.out)
		return conversion_fail_write(conversion);
	write_start(&profile);

	int result = conversion_read_stacks(conversion, write_samples, &profile);

	vec_free(&profile.is_written);
	if (gzclose(profile.out) != Z_OK && result == 0)
		return conversion_fail_write(conversion);
	TRY(result);
	log_info("a pprof profile holds sums for each stack, and no order or threads");
	return 0;
}

const struct writer pprof_writer = { .name = "pprof", .write = write_pprof };
