/* Reading and writing traces in memory. */
#pragma once

#include "format/convert.h"
#include "format/trace_file.h"
#include "unit/traces.h"

struct bytes {
	char *items;
	size_t count;
};

static inline struct bytes read_all(FILE *stream)
{
	cr_assert(stream && fseek(stream, 0, SEEK_END) == 0);

	size_t size = (size_t)ftell(stream);
	struct bytes bytes = { calloc(1, size + 1), size };

	rewind(stream);
	cr_assert_eq(fread(bytes.items, 1, size, stream), size);
	return bytes;
}

static inline int read_bytes(struct bytes bytes, struct held_trace *trace)
{
	AUTO_FCLOSE FILE *stream = fmemopen(bytes.items, bytes.count, "r");

	return trace_read(stream, "test", &trace->catalog,
			  (struct trace_sink){ .take = hold_events, .context = trace });
}

static inline int replay(void *context, struct trace_sink sink)
{
	const struct held_trace *trace = context;

	vec_for_each(held, &trace->events)
		TRY(sink.take(sink.context, held->thread, &held->event, 1));
	return 0;
}

static inline struct bytes write_as(const char *format, struct held_trace *trace)
{
	AUTO_FCLOSE FILE *out = tmpfile();
	struct conversion conversion = { &trace->catalog, replay, trace, out, "test" };
	const struct writer *writer;

	cr_assert(writer_find(format, &writer) == 0 && convert(writer, &conversion) == 0, "%s: %s",
		  format, error_message());
	return read_all(out);
}

static inline const char *name_of(const struct held_trace *trace, const struct held_event *held)
{
	return trace->catalog.methods.items[held->event.method].text.name;
}
