#include "export/otlp_span.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "base/version.h"
#include "otlp.pb-c.h"
#include "process/selectors.h"

#define MAX_ATTRIBUTES 64
#define MAX_FRAMES 64
#define SPAN_KIND_INTERNAL 1
/* In a traceparent: VERSION-TRACE-PARENT-FLAGS. */
#define TRACE_ID_AT 3
#define PARENT_ID_AT 36

/* Its texts are borrowed. */
struct attributes {
	Otlp__Attribute items[MAX_ATTRIBUTES], *pointers[MAX_ATTRIBUTES];
	Otlp__Value values[MAX_ATTRIBUTES];
	size_t count;
};

/* The first value for a key stands. */
static void add(struct attributes *list, const char *key, Otlp__Value value)
{
	size_t i = 0;

	while (i < list->count && strcmp(list->items[i].key, key) != 0)
		i++;
	if (i < list->count || i == MAX_ATTRIBUTES)
		return;
	value.base = ((Otlp__Value)OTLP__VALUE__INIT).base;
	list->values[i] = value;
	list->items[i] = (Otlp__Attribute)OTLP__ATTRIBUTE__INIT;
	list->items[i].key = (char *)key;
	list->items[i].value = &list->values[i];
	list->pointers[list->count++] = &list->items[i];
}

static void add_text(struct attributes *list, const char *key, const char *text)
{
	if (text && *text)
		add(list, key, (Otlp__Value){ .string_value = (char *)text });
}

static void add_number(struct attributes *list, const char *key, uint64_t number)
{
	if (number)
		add(list, key,
		    (Otlp__Value){ .has_int_value = true, .int_value = (int64_t)number });
}

static void add_flag(struct attributes *list, const char *key, bool is_set)
{
	if (is_set)
		add(list, key, (Otlp__Value){ .has_bool_value = true, .bool_value = true });
}

/* What the attributes borrow. */
struct span_texts {
	struct placement placement;
	char host[4 * sizeof(((struct utsname *)0)->nodename)], id[16];
	char *description, *stack;
};

static void span_texts_deinit(struct span_texts *texts)
{
	free(texts->description);
	free(texts->stack);
}

static int span_texts_init(struct span_texts *texts, const struct notice *notice)
{
	const struct incident *incident = notice->incident;
	struct utsname machine = { .nodename = "" };
	size_t size;
	FILE *stack = open_memstream(&texts->stack, &size);

	if (!stack)
		return fail_memory();
	for (size_t i = 0; i < MIN(incident->stack.count, MAX_FRAMES); i++)
		fprintf(stack, "%s%s", i ? "\n" : "",
			vec_last(&incident->stack)[-(ssize_t)i].text.name);
	if (fclose(stack) != 0)
		return fail_memory();
	uname(&machine);
	text_escape(machine.nodename, texts->host, sizeof(texts->host));
	snprintf(texts->id, sizeof(texts->id), "%08" PRIx32, notice->id);
	texts->placement = placement_of((pid_t)notice->occurrence->pid);
	return incident_describe(incident, &texts->description);
}

static void describe_resource(struct attributes *list, const struct otlp_settings *settings,
			      const struct notice *notice, const struct span_texts *texts)
{
	add_text(list, "service.name", settings->service);
	vec_for_each(pair, &settings->resource.list)
		if (list->count < MAX_ATTRIBUTES / 2)
			add_text(list, pair->key, pair->value);
	add_text(list, "service.name", notice->target);
	add_text(list, "host.name", texts->host);
	add_text(list, "os.type", "linux");
	add_number(list, "process.pid", notice->occurrence->pid);
	add_text(list, "container.id", texts->placement.container);
	add_text(list, "k8s.pod.uid", texts->placement.pod);
}

static void describe_worst(struct attributes *list, const struct incident *incident,
			   const struct span_texts *texts)
{
	const struct incident_fact *source = incident_source(incident, FACT_SOURCE,
							     incident->function),
				   *culprit = incident_fact(incident, FACT_CULPRIT);

	add_text(list, "tracer.description", texts->description);
	add_text(list, "code.stacktrace", texts->stack);
	add_text(list, "code.file.path", source && source->source.line ? source->text : NULL);
	add_number(list, "code.line.number", source ? source->source.line : 0);
	add_text(list, "thread.name", incident_text(incident, FACT_THREAD_NAME));
	add_text(list, "tracer.system_call", incident->system_call);
	add_text(list, "tracer.culprit.name", culprit ? culprit->text : NULL);
	add_number(list, "tracer.culprit.pid", culprit ? culprit->culprit.pid : 0);
}

static void describe_span(struct attributes *list, const struct otlp_settings *settings,
			  const struct notice *notice, const struct span_texts *texts)
{
	const struct incident *incident = notice->incident;
	const struct occurrence *occurrence = notice->occurrence;
	const struct trace_method *function = incident_function(incident);

	add_text(list, "code.function.name", function ? function->text.name : NULL);
	add_number(list, "thread.id", occurrence->tid);
	add_text(list, "tracer.target", notice->target);
	add_text(list, "tracer.cause", cause_name(incident->cause));
	add_text(list, "tracer.incident.id", texts->id);
	add_number(list, "tracer.incident.count", notice->count);
	add_number(list, "tracer.uncertainty_ns", occurrence->uncertainty);
	add_flag(list, "tracer.lower_bound", occurrence->is_lower_bound);
	add_flag(list, "tracer.ongoing", notice->is_ongoing);
	if (occurrence == incident->occurrences.items)
		describe_worst(list, incident, texts);
	if (settings->exports_requests) {
		add_text(list, "tracer.request",
			 occurrence_text(incident, occurrence, FACT_REQUEST));
		add_text(list, "tracer.client", occurrence_text(incident, occurrence, FACT_CLIENT));
	}
}

/* An id of zeroes is not valid. */
static bool read_id(const char *hex, uint8_t *id, size_t size)
{
	uint8_t any = 0;

	for (size_t i = 0; i < size; i++)
		any |= id[i] =
			(uint8_t)strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return any;
}

struct span_ids {
	uint8_t trace[16], span[8], parent[8];
};

static int set_ids(Otlp__Span *span, struct span_ids *ids, const char *trace_parent)
{
	struct span_ids given;

	if (getrandom(ids, sizeof(*ids), 0) != sizeof(*ids))
		return fail(errno, "cannot make a span's id: %s", strerror(errno));
	span->has_parent_span_id =
		trace_parent &&
		read_id(trace_parent + TRACE_ID_AT, given.trace, sizeof(given.trace)) &&
		read_id(trace_parent + PARENT_ID_AT, ids->parent, sizeof(ids->parent));
	if (span->has_parent_span_id)
		memcpy(ids->trace, given.trace, sizeof(ids->trace));
	span->trace_id = (ProtobufCBinaryData){ sizeof(ids->trace), ids->trace };
	span->span_id = (ProtobufCBinaryData){ sizeof(ids->span), ids->span };
	span->parent_span_id = (ProtobufCBinaryData){ sizeof(ids->parent), ids->parent };
	return 0;
}

static int pack(Otlp__Span *span, struct attributes *of_resource, struct packed_span **packed)
{
	Otlp__Request request = OTLP__REQUEST__INIT;
	Otlp__ResourceSpans group = OTLP__RESOURCE_SPANS__INIT, *groups = &group;
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	Otlp__ScopeSpans scoped = OTLP__SCOPE_SPANS__INIT, *all_scoped = &scoped;
	Otlp__Scope scope = OTLP__SCOPE__INIT;

	scope.name = "tracer";
	scope.version = TRACER_VERSION;
	scoped.scope = &scope;
	scoped.spans = &span;
	resource.attributes = of_resource->pointers;
	resource.n_attributes = of_resource->count;
	group.resource = &resource;
	group.scope_spans = &all_scoped;
	request.resource_spans = &groups;
	request.n_resource_spans = group.n_scope_spans = scoped.n_spans = 1;
	*packed = malloc(sizeof(**packed) + otlp__request__get_packed_size(&request));
	if (!*packed)
		return fail_memory();
	(*packed)->size = otlp__request__pack(&request, (*packed)->bytes);
	return 0;
}

/* The frames are no spans of their own, as samples do not tell when each call began and ended. */
int otlp_span_pack(const struct otlp_settings *settings, const struct notice *notice,
		   struct packed_span **packed)
{
	const struct trace_method *function = incident_function(notice->incident);
	CLEANUP(span_texts_deinit) struct span_texts texts = { 0 };
	struct attributes of_resource = { 0 }, of_span = { 0 };
	Otlp__Span span = OTLP__SPAN__INIT;
	struct span_ids ids;

	TRY(span_texts_init(&texts, notice));
	TRY(set_ids(&span, &ids,
		    occurrence_text(notice->incident, notice->occurrence, FACT_TRACE_PARENT)));
	describe_resource(&of_resource, settings, notice, &texts);
	describe_span(&of_span, settings, notice, &texts);
	span.name = (char *)(function ? function->text.name : "slow work");
	span.kind = SPAN_KIND_INTERNAL;
	span.start_time_unix_nano = notice->occurrence->start;
	span.end_time_unix_nano = notice->occurrence->start + notice->occurrence->duration;
	span.attributes = of_span.pointers;
	span.n_attributes = of_span.count;
	return pack(&span, &of_resource, packed);
}
