/* Writes Chrome's JSON trace events, which Perfetto and speedscope open. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "base/text.h"
#include "format/convert.h"
#include "format/method_lines.h"

#define LONGEST_HEAD 160

struct chrome {
	const struct trace_catalog *catalog;
	FILE *out;
	VEC(char *) names; /* by method, as JSON; made on first use */
};

static void chrome_deinit(struct chrome *chrome)
{
	vec_for_each(name, &chrome->names)
		free(*name);
	vec_free(&chrome->names);
}

static int make_name(struct chrome *chrome, uint32_t method)
{
	const struct trace_method *named = &chrome->catalog->methods.items[method];
	struct method_scratch scratch;
	char title[2 * FIELD_SIZE];
	size_t size;
	FILE *out = open_memstream(&chrome->names.items[method], &size);

	if (!out)
		return fail_memory();
	method_title(named, title, sizeof(title));
	fputs(",\"name\":", out);
	json_put_string(out, title);
	fputs(",\"cat\":", out);
	json_put_string(out, method_encode(named, &scratch).module);
	return fclose(out) == 0 ? 0 : fail_memory();
}

static char *put_thread(char *at, const struct trace_catalog *catalog, uint32_t thread)
{
	at = put_decimal(stpcpy(at, ",\n{\"pid\":"), trace_catalog_pid(catalog, thread) ?: 1, 1);
	return put_decimal(stpcpy(at, ",\"tid\":"), catalog->threads.items[thread].id, 1);
}

static char *put_microseconds(char *at, uint64_t ns)
{
	return put_decimal(stpcpy(put_decimal(at, ns / MICROSECOND, 1), "."), ns % MICROSECOND, 3);
}

static int write_events(void *context, uint32_t thread, const struct trace_event *events,
			size_t count)
{
	struct chrome *chrome = context;
	char head[LONGEST_HEAD], *after_thread = put_thread(head, chrome->catalog, thread);

	for (const struct trace_event *event = events; event < events + count; event++) {
		char *at = stpcpy(after_thread, event->action == TRACE_ENTER
							? ",\"ph\":\"B\",\"ts\":"
							: ",\"ph\":\"E\",\"ts\":");

		at = put_microseconds(at, event->time);
		if (chrome->catalog->clock == CLOCK_IS_DUAL)
			at = put_microseconds(stpcpy(at, ",\"tts\":"), event->cpu);
		TRY(vec_cover(&chrome->names, event->method));
		if (!chrome->names.items[event->method])
			TRY(make_name(chrome, event->method));
		fwrite_unlocked(head, 1, (size_t)(at - head), chrome->out);
		fputs_unlocked(chrome->names.items[event->method], chrome->out);
		fputs_unlocked(event->action == TRACE_UNWIND ? ",\"args\":{\"unwound\":true}}"
							     : "}",
			       chrome->out);
	}
	return 0;
}

static void write_thread_name(const struct chrome *chrome, uint32_t thread)
{
	char head[LONGEST_HEAD];

	fwrite(head, 1, (size_t)(put_thread(head, chrome->catalog, thread) - head), chrome->out);
	fputs(",\"ph\":\"M\",\"name\":\"thread_name\",\"args\":{\"name\":", chrome->out);
	json_put_string(chrome->out, chrome->catalog->threads.items[thread].name);
	fputs("}}", chrome->out);
}

static int write_chrome(struct conversion *conversion)
{
	const struct trace_catalog *catalog = conversion->catalog;
	CLEANUP(chrome_deinit)
	struct chrome chrome = { .catalog = catalog, .out = conversion->out };

	fputs("{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":1,\"name\":\"trace_clock\",\"args\":{"
	      "\"name\":",
	      conversion->out);
	json_put_string(
		conversion->out,
		trace_clock_name(catalog->has_made_up_times ? CLOCK_IS_NONE : catalog->clock));
	fputs("}}", conversion->out);
	TRY(conversion_read(conversion, (struct normalize_rules){ 0 },
			    (struct trace_sink){ .take = write_events, .context = &chrome }));
	for (uint32_t i = 0; i < catalog->threads.count; i++)
		write_thread_name(&chrome, i);
	fputs("\n],\"displayTimeUnit\":\"ns\"}\n", conversion->out);
	log_info("Chrome JSON holds no signatures, source lines or summary");
	if (catalog->clock == CLOCK_IS_CPU)
		log_info("times are each thread's CPU time, so threads do not line up");
	return 0;
}

const struct writer chrome_writer = { .name = "chrome",
				      .write = write_chrome,
				      .is_text = true,
				      .needs_times = true,
				      .is_perfetto_timeline = true };
