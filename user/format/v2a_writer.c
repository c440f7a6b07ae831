/* Writes V2's first layout, as ART streamed it in early 2024. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "format/bytes.h"
#include "format/classic.h"
#include "format/convert.h"
#include "format/v2.h"

/* Its counts and sizes have 16 bits. */
#define BLOCK_EVENTS 4096
#define LONGEST_RECORD 15

struct v2a {
	const struct trace_catalog *catalog;
	FILE *out;
	uint64_t origin;
};

static void write_text(const struct v2a *v2a, enum v2_tag tag, uint32_t id, const char *text,
		       size_t length)
{
	uint8_t head[8], *at = put_unsigned(put_unsigned(put_unsigned(head, tag, 1), id,
							 tag == V2_SUMMARY ? 0 : 4),
					    length, 2);

	fwrite(head, 1, (size_t)(at - head), v2a->out);
	fwrite(text, 1, length, v2a->out);
}

static void write_start(const struct v2a *v2a)
{
	uint8_t header[V2_HEADER_SIZE] = V2_MAGIC;
	char line[V2_LONGEST_TEXT];

	put_unsigned(put_unsigned(header + 4, v2_version(v2a->catalog) | CLASSIC_STREAMING, 2),
		     (v2a->catalog->start_ns + v2a->origin) / MICROSECOND, 8);
	fwrite(header, 1, sizeof(header), v2a->out);
	vec_for_each(thread, &v2a->catalog->threads)
		write_text(v2a, V2_THREAD, thread->id, thread->name, strlen(thread->name));
	for (uint32_t i = 0; i < v2a->catalog->methods.count; i++)
		write_text(v2a, V2_METHOD, i, line,
			   v2_format_method(&v2a->catalog->methods.items[i], line));
}

static void write_block(const struct v2a *v2a, uint32_t thread_id, const struct trace_event *events,
			size_t count)
{
	bool is_dual = v2a->catalog->clock == CLOCK_IS_DUAL;
	uint8_t head[24], payload[BLOCK_EVENTS * LONGEST_RECORD],
		*end = payload, *at = put_unsigned(put_unsigned(head, V2_ENTRIES, 1), thread_id, 4);
	int64_t first_word = events->method << 2 | events->action;

	for (const struct trace_event *event = events + 1; event < events + count; event++) {
		end = put_sleb(end, (event->method << 2 | event->action) - first_word);
		end = put_uleb(end, event->time / MICROSECOND - event[-1].time / MICROSECOND);
		end = is_dual ? put_uleb(end,
					 event->cpu / MICROSECOND - event[-1].cpu / MICROSECOND)
			      : end;
	}
	at = put_unsigned(put_unsigned(at, (uint64_t)first_word, 4), events->cpu / MICROSECOND,
			  is_dual ? 4 : 0);
	at = put_unsigned(put_unsigned(at, (events->time - v2a->origin) / MICROSECOND, 4),
			  count - 1, 2);
	at = put_unsigned(at, (uint64_t)(end - payload), 2);
	fwrite(head, 1, (size_t)(at - head), v2a->out);
	fwrite(payload, 1, (size_t)(end - payload), v2a->out);
}

static int write_events(void *context, uint32_t thread, const struct trace_event *events,
			size_t count)
{
	const struct v2a *v2a = context;

	for (size_t done = 0; done < count; done += BLOCK_EVENTS)
		write_block(v2a, v2a->catalog->threads.items[thread].id, events + done,
			    MIN(count - done, BLOCK_EVENTS));
	return 0;
}

static int write_v2a(struct conversion *conversion)
{
	struct v2a v2a = { .catalog = conversion->catalog, .out = conversion->out };
	struct normalize_rules rules = { .keeps_named_orphans = true, .groups_threads = true };
	char summary[V2_LONGEST_TEXT];

	TRY(conversion_measure(conversion, rules));
	TRY(conversion_fit_microseconds(conversion, "layout A", &v2a.origin));
	TRY(conversion_update_summary(conversion, true));

	int length = v2_format_summary(v2a.catalog, summary);

	TRY(length);
	write_start(&v2a);
	TRY(conversion_read(conversion, rules,
			    (struct trace_sink){ .take = write_events, .context = &v2a }));
	write_text(&v2a, V2_SUMMARY, 0, summary, (size_t)length);
	return 0;
}

const struct writer v2a_writer = { .name = "v2a", .write = write_v2a, .needs_times = true };
