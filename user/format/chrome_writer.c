/* Writes Chrome's JSON trace events, which Perfetto and speedscope open. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "base/log.h"
#include "format/convert.h"

static void begin_event(const struct conversion *conversion, char phase, uint32_t thread)
{
	fprintf(conversion->out, ",\n{\"ph\":\"%c\",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32, phase,
		trace_catalog_pid(conversion->catalog, thread) ?: 1,
		conversion->catalog->threads.items[thread].id);
}

static void write_time(FILE *out, const char *key, uint64_t ns)
{
	fprintf(out, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / MICROSECOND, ns % MICROSECOND);
}

static int write_events(void *context, uint32_t thread, const struct trace_event *events,
			size_t count)
{
	const struct conversion *conversion = context;
	FILE *out = conversion->out;
	char title[8192];

	for (const struct trace_event *event = events; event < events + count; event++) {
		begin_event(conversion, event->action == TRACE_ENTER ? 'B' : 'E', thread);
		write_time(out, "ts", event->time);
		if (conversion->catalog->clock == CLOCK_IS_DUAL)
			write_time(out, "tts", event->cpu);
		trace_method_title(conversion->catalog, event->method, title, sizeof(title));
		fputs(",\"name\":", out);
		json_put_string(out, title);
		fputs(",\"cat\":", out);
		json_put_string(out,
				conversion->catalog->methods.items[event->method].text.class_name);
		fputs(event->action == TRACE_UNWIND ? ",\"args\":{\"unwound\":true}}" : "}", out);
	}
	return 0;
}

static int write_chrome(struct conversion *conversion)
{
	const struct trace_catalog *catalog = conversion->catalog;

	fputs("{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":1,\"name\":\"trace_clock\",\"args\":{"
	      "\"name\":",
	      conversion->out);
	json_put_string(conversion->out, trace_clock_name(catalog->clock));
	fputs("}}", conversion->out);
	TRY(conversion_read(conversion, (struct tidy_rules){ 0 },
			    (struct trace_sink){ .take = write_events, .context = conversion }));
	for (uint32_t i = 0; i < catalog->threads.count; i++) {
		begin_event(conversion, 'M', i);
		fputs(",\"name\":\"thread_name\",\"args\":{\"name\":", conversion->out);
		json_put_string(conversion->out, catalog->threads.items[i].name);
		fputs("}}", conversion->out);
	}
	fputs("\n],\"displayTimeUnit\":\"ns\"}\n", conversion->out);
	log_info("Chrome JSON holds no signatures, source lines or summary");
	if (catalog->clock == CLOCK_IS_CPU)
		log_info("times are each thread's CPU time, so threads do not line up");
	return 0;
}

const struct writer chrome_writer = {
	.name = "chrome", .write = write_chrome, .is_text = true, .needs_times = true
};
