/* Writes the classic format so that Android Studio, the Firefox Profiler, Perfetto and dmtracedump
 * all take it. */
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "format/bytes.h"
#include "format/classic.h"
#include "format/convert.h"
#include "format/method_lines.h"
#include "format/v2.h"
#include "trace/vocabulary.h"

/* Beyond these, Android Studio or dmtracedump goes wrong. */
#define LARGEST_THREAD_ID 32767
#define DEEPEST 10000
#define LONGEST_LINE 20000

struct classic {
	struct conversion *conversion;
	const struct trace_catalog *catalog;
	bool is_streaming, renumbers_threads;
	uint64_t origin;
};

static bool is_dual(const struct classic *classic)
{
	return classic->catalog->clock == CLOCK_IS_DUAL;
}

static uint32_t thread_id(const struct classic *classic, size_t index)
{
	return classic->renumbers_threads ? (uint32_t)index + 1
					  : classic->catalog->threads.items[index].id;
}

/* Returns 0 for a note about a thread whose id is not what it was. */
static int format_method(const struct classic *classic, size_t index, char line[LONGEST_LINE])
{
	const struct trace_method *method = &classic->catalog->methods.items[index];
	struct method_scratch scratch;
	struct method_text text = method_encode(method, &scratch);

	if (classic->renumbers_threads && method->kind == METHOD_TRACK)
		return 0;
	return snprintf(line, LONGEST_LINE, "0x%zx\t%s\t%s\t%s\t%s\t%d\n", (index + 1) * 4,
			text.module, text.name, text.signature[0] == '(' ? text.signature : "()",
			text.source, text.line);
}

static bool fits_key(const struct summary_line *setting)
{
	return *setting->key && *setting->key != '*' && *setting->value &&
	       !strchr(setting->value, '=');
}

static void write_key(const struct classic *classic, FILE *out)
{
	const struct trace_catalog *catalog = classic->catalog;
	char line[LONGEST_LINE];

	fprintf(out, "*version\n%d\n", is_dual(classic) ? 3 : 2);
	vec_for_each(setting, &catalog->summary)
		if (fits_key(setting))
			fprintf(out, "%s=%s\n", setting->key, setting->value);
	fputs("*threads\n", out);
	for (size_t i = 0; i < catalog->threads.count; i++)
		fprintf(out, "%u\t%s\n", thread_id(classic, i), catalog->threads.items[i].name);
	fputs(catalog->threads.count ? "*methods\n" : "1\tnone\n*methods\n", out);
	for (size_t i = 0; !classic->is_streaming && i < catalog->methods.count; i++)
		fwrite(line, 1, (size_t)format_method(classic, i, line), out);
	fputs(catalog->methods.count || classic->is_streaming ? "*end\n"
							      : "0x4\tnone\tnone\t()\t?\t0\n*end\n",
	      out);
}

static void write_header(const struct classic *classic)
{
	uint8_t header[CLASSIC_HEADER_SIZE] = V2_MAGIC;
	uint8_t *at = put_unsigned(
		header + 4,
		(is_dual(classic) ? 3 : 2) | (classic->is_streaming ? CLASSIC_STREAMING : 0), 2);

	at = put_unsigned(put_unsigned(at, sizeof(header), 2),
			  (classic->catalog->start_ns + classic->origin) / MICROSECOND, 8);
	put_unsigned(at, is_dual(classic) ? CLASSIC_TWO_CLOCK_RECORD : 0, 2);
	fwrite(header, 1, sizeof(header), classic->conversion->out);
}

static void write_operation(const struct classic *classic, enum classic_operation operation,
			    uint32_t thread, const char *text, size_t length)
{
	uint8_t head[8], *at = put_unsigned(put_unsigned(head, 0, 2), operation, 1);

	at = put_unsigned(put_unsigned(at, thread, operation == CLASSIC_THREAD ? 2 : 0), length,
			  operation == CLASSIC_SUMMARY ? 4 : 2);
	fwrite(head, 1, (size_t)(at - head), classic->conversion->out);
	fwrite(text, 1, length, classic->conversion->out);
}

static void declare_names(const struct classic *classic)
{
	char line[LONGEST_LINE];

	for (size_t i = 0; i < classic->catalog->threads.count; i++)
		write_operation(classic, CLASSIC_THREAD, thread_id(classic, i),
				classic->catalog->threads.items[i].name,
				strlen(classic->catalog->threads.items[i].name));
	for (size_t i = 0; i < classic->catalog->methods.count; i++) {
		size_t length = (size_t)format_method(classic, i, line);

		if (length)
			write_operation(classic, CLASSIC_METHOD, 0, line, length);
	}
}

static int write_summary(const struct classic *classic)
{
	AUTO_FREE char *text = NULL;
	size_t length;
	FILE *key = open_memstream(&text, &length);

	if (!key)
		return fail_memory();
	write_key(classic, key);
	if (fclose(key) != 0)
		return fail_memory();
	write_operation(classic, CLASSIC_SUMMARY, 0, text, length);
	return 0;
}

static int write_records(void *context, uint32_t thread, const struct trace_event *events,
			 size_t count)
{
	const struct classic *classic = context;

	for (const struct trace_event *event = events; event < events + count; event++) {
		uint8_t record[CLASSIC_TWO_CLOCK_RECORD],
			*at = put_unsigned(record, thread_id(classic, thread), 2);

		at = put_unsigned(at, (event->method + 1) * 4 | event->action, 4);
		at = put_unsigned(at, event->cpu / MICROSECOND, is_dual(classic) ? 4 : 0);
		at = put_unsigned(at, (event->time - classic->origin) / MICROSECOND, 4);
		fwrite_unlocked(record, 1, (size_t)(at - record), classic->conversion->out);
	}
	return 0;
}

static int number_threads(struct classic *classic)
{
	if (classic->catalog->threads.count > LARGEST_THREAD_ID)
		return fail(E2BIG,
			    "the classic format holds %d threads, and this trace has %zu; write v2",
			    LARGEST_THREAD_ID, classic->catalog->threads.count);
	vec_for_each(thread, &classic->catalog->threads)
		classic->renumbers_threads |= !thread->id || thread->id > LARGEST_THREAD_ID;
	if (classic->renumbers_threads)
		log_info("the classic format holds thread ids up to %d, so threads are numbered "
			 "from 1, and lose their processes and counts",
			 LARGEST_THREAD_ID);
	return 0;
}

static void log_settings_left_out(const struct trace_catalog *catalog)
{
	vec_for_each(setting, &catalog->summary)
		if (!fits_key(setting))
			log_info("left out the summary's %s, as a classic key holds no value that "
				 "is empty or has '='",
				 setting->key);
}

static int write_either(struct conversion *conversion, bool is_streaming)
{
	struct classic classic = { .conversion = conversion,
				   .catalog = conversion->catalog,
				   .is_streaming = is_streaming };
	struct normalize_rules rules = { .deepest = DEEPEST, .keeps_named_orphans = true };

	TRY(conversion_measure(conversion, rules));
	TRY(conversion_fit_microseconds(conversion, "the classic format", &classic.origin));
	TRY(conversion_update_summary(conversion, true));
	TRY(trace_catalog_set_text(conversion->catalog, KEY_STREAMING, NULL));
	TRY(number_threads(&classic));
	log_settings_left_out(conversion->catalog);
	if (!is_streaming)
		write_key(&classic, conversion->out);
	write_header(&classic);
	if (is_streaming)
		declare_names(&classic);
	TRY(conversion_read(conversion, rules,
			    (struct trace_sink){ .take = write_records, .context = &classic }));
	return is_streaming ? write_summary(&classic) : 0;
}

static int write_plain(struct conversion *conversion)
{
	return write_either(conversion, false);
}

static int write_streaming(struct conversion *conversion)
{
	return write_either(conversion, true);
}

const struct writer classic_writer = {
	.name = "classic", .write = write_plain, .needs_times = true, .is_perfetto_timeline = true
};
const struct writer streaming_writer = { .name = "streaming",
					 .write = write_streaming,
					 .needs_times = true,
					 .is_perfetto_timeline = true };
