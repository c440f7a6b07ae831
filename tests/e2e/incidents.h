/* Reads a report's incidents. */
#pragma once

#include "base/cleanup.h"
#include "format/trace_file.h"
#include "harness.h"

/* Its times are on the clock that the traced programs read. */
struct found {
	const json_t *incident, *occurrence;
	long long start, end, duration, uncertainty;
};

struct findings {
	struct found *items;
	size_t count;
	const char *listing; /* for a failure's message */
};

static inline int ignore_events(void *context, uint32_t thread, const struct trace_event *events,
				size_t count)
{
	(void)context, (void)thread, (void)events, (void)count;
	return 0;
}

static inline long long trace_start_ns(void)
{
	AUTO_FCLOSE FILE *file = fopen("tracer.trace", "re");
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };

	cr_assert(file);
	cr_assert_eq(
		trace_read(file, "trace", &catalog, (struct trace_sink){ .take = ignore_events }),
		0);
	return (long long)catalog.start_ns;
}

/* As "main > serve > parse". */
static inline const char *stack_of(const json_t *incident)
{
	const json_t *stack = json_object_get(incident, "stack");
	const char *joined = "";

	for (size_t i = 0; i < json_array_size(stack); i++)
		joined = text("%s%s%s", joined, i ? " > " : "",
			      json_string_value(json_array_get(stack, i)));
	return joined;
}

/* A goroutine's is not known. */
static inline const char *cause_of(const struct found *found)
{
	return json_string_value(json_object_get(found->incident, "cause")) ?: "unknown";
}

static inline bool has_cause(const struct found *found, const char *cause)
{
	return strcmp(cause_of(found), cause) == 0;
}

static inline bool is_lower_bound(const struct found *found)
{
	return json_is_true(json_object_get(found->occurrence, "lower_bound"));
}

static inline const char *describe(const struct found *found)
{
	return text("tid %lld, %lld to %lld, %lld +/- %lld ns, %s in %s",
		    number(found->occurrence, "tid"), found->start, found->end, found->duration,
		    found->uncertainty, cause_of(found), stack_of(found->incident));
}

/* Every occurrence in a report on tracer.trace. They last until the next call. */
static inline struct findings list_occurrences(const json_t *summary)
{
	static struct found items[5000];
	const json_t *incidents = json_object_get(summary, "incidents");
	struct findings all = { items, 0, "" };
	long long origin = trace_start_ns();

	cr_assert(json_is_array(incidents));
	for (size_t i = 0; i < json_array_size(incidents); i++) {
		const json_t *incident = json_array_get(incidents, i);
		const json_t *occurrences = json_object_get(incident, "occurrences");

		for (size_t j = 0; j < json_array_size(occurrences); j++) {
			const json_t *each = json_array_get(occurrences, j);
			long long start = origin + number(each, "start_ns");
			long long duration = number(each, "duration_ns");

			cr_assert_lt(all.count, sizeof(items) / sizeof(*items));
			items[all.count++] =
				(struct found){ incident, each,
						start,	  start + duration,
						duration, number(each, "uncertainty_ns") };
			if (j < 3)
				all.listing = text("%s%s\n", all.listing,
						   describe(&items[all.count - 1]));
		}
	}
	return all;
}
