#include "format/anr_string.h"

#include <string.h>

#include "base/base64.h"
#include "base/cleanup.h"
#include "base/error.h"
#include "format/bytes.h"
#include "format/method_lines.h"
#include "format/v2.h"
#include "trace/vocabulary.h"

/* In a dump, V2's summary tag instead holds the counter and the monotonic clock at its making. */
#define TAG_TIMES 3
#define LONGEST_METHOD_BLOCK (11 + UINT16_MAX)
/* ART's ids are addresses. */
#define method_id(index) (((uint64_t)(index) + 1) * 4)

static int take_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	struct anr_writer *writer = context;
	uint64_t stamp = 0, method = 0;

	TRY(vec_reserve(&writer->entries, writer->entries.count + 1 + V2_ENTRIES_HEADER_SIZE +
						  count * 2 * LONGEST_LEB));

	uint8_t *block = writer->entries.items + writer->entries.count,
		*payload = block + 1 + V2_ENTRIES_HEADER_SIZE, *end = payload;

	for (const struct trace_event *event = events; event < events + count; event++) {
		uint64_t next_stamp = (writer->catalog->start_ns + event->time) << 1 |
				      (event->action != TRACE_ENTER);

		end = put_sleb(end, (int64_t)(next_stamp - stamp));
		stamp = next_stamp;
		if (event->action == TRACE_ENTER) {
			end = put_sleb(end, (int64_t)(method_id(event->method) - method));
			method = method_id(event->method);
		}
	}
	block = put_unsigned(put_unsigned(block, V2_ENTRIES, 1),
			     writer->catalog->threads.items[thread].id, 4);
	put_unsigned(put_unsigned(block, count, 3), (uint64_t)(end - payload), 4);
	writer->entries.count = (size_t)(end - writer->entries.items);
	return 0;
}

struct trace_sink anr_writer_sink(struct anr_writer *writer)
{
	return (struct trace_sink){ .take = take_events, .context = writer };
}

int anr_writer_print(struct anr_writer *writer, FILE *out)
{
	const struct trace_catalog *catalog = writer->catalog;
	uint64_t end = catalog->start_ns + trace_catalog_number(catalog, KEY_ELAPSED);
	AUTO_FREE uint8_t *block = malloc(LONGEST_METHOD_BLOCK);
	struct base64 encoder = { .out = out };

	if (!block)
		return fail_memory();
	base64_put(&encoder, block,
		   put_unsigned(put_unsigned(put_unsigned(block, TAG_TIMES, 1), end, 8), end, 8));
	if (writer->entries.count)
		base64_put(&encoder, writer->entries.items,
			   writer->entries.items + writer->entries.count);
	for (size_t i = 0; i < catalog->methods.count; i++) {
		if (trace_method_role(&catalog->methods.items[i]) == ROLE_NOTE)
			continue;

		struct method_scratch scratch;
		struct method_text text = method_encode(&catalog->methods.items[i], &scratch);
		uint8_t *at = put_unsigned(put_unsigned(block, V2_METHOD, 1), method_id(i), 8);
		size_t length =
			(size_t)snprintf((char *)at + 2, UINT16_MAX, "%s\t%s\t%s\t%s\n",
					 text.module, text.name, text.signature, text.source);

		base64_put(&encoder, block, put_unsigned(at, length, 2) + length);
	}
	base64_finish(&encoder);
	fputc('\n', out);
	return 0;
}

void anr_writer_deinit(struct anr_writer *writer)
{
	vec_free(&writer->entries);
}
