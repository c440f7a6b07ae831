#include "trace/method.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

#define TEXT_STRINGS 4
#define MAX_STRINGS (TEXT_STRINGS + 2)
#define MAX_NUMBERS 8
/* At least what any format adds to a method's strings to spell out its kind and numbers. */
#define LONGEST_WORDING 160

/* A method's contents, for code that treats all kinds alike. */
struct fields {
	const char **strings[MAX_STRINGS];
	size_t string_count;
	uint64_t numbers[MAX_NUMBERS];
};

static struct fields list_text(struct method_text *text)
{
	return (struct fields){
		.strings = { &text->module, &text->name, &text->signature, &text->source },
		.string_count = TEXT_STRINGS,
	};
}

static void add_string(struct fields *fields, const char **string)
{
	fields->strings[fields->string_count++] = string;
}

#define set_numbers(fields, ...)                                                                   \
	memcpy((fields)->numbers, (uint64_t[MAX_NUMBERS]){ __VA_ARGS__ }, sizeof((fields)->numbers))

static void list_incident_fields(struct trace_method *method, struct fields *fields)
{
	const struct incident_note *note = &method->incident;
	const struct occurrence *each = &method->occurrence;
	const struct incident_fact *fact = &method->fact;

	if (method->kind == METHOD_INCIDENT) {
		add_string(fields, &method->incident.system_call);
		set_numbers(fields, note->number, note->cause, note->function, note->count,
			    note->total_ns);
	} else if (method->kind == METHOD_INCIDENT_FRAME) {
		set_numbers(fields, method->frame.incident, method->frame.depth);
	} else if (method->kind == METHOD_OCCURRENCE) {
		set_numbers(fields, each->incident, each->pid, each->tid, each->samples,
			    each->start, each->duration, each->uncertainty, each->is_lower_bound);
	} else {
		add_string(fields, &method->fact.text);
		set_numbers(fields, fact->kind, fact->incident, fact->numbers[0], fact->numbers[1],
			    fact->numbers[2]);
	}
}

/* There is no default case, so that a new kind cannot be forgotten. */
static struct fields list_fields(struct trace_method *method)
{
	struct fields fields = list_text(&method->text);

	switch (method->kind) {
	case METHOD_FUNCTION:
	case METHOD_SPAN:
	case METHOD_LOST:
	case METHOD_UNPROBED:
	case METHOD_UNKNOWN_CALLERS:
	case METHOD_RUNNABLE:
	case METHOD_BEGAN_EARLIER:
	case METHOD_END_UNKNOWN:
		break;
	case METHOD_SAMPLED:
		fields.numbers[0] = method->is_inlined;
		break;
	case METHOD_BLOCKED:
		add_string(&fields, &method->wait.system_call);
		add_string(&fields, &method->wait.other_name);
		set_numbers(&fields, method->wait.cause, method->wait.relation,
			    method->wait.other_tid, method->wait.is_idle);
		break;
	case METHOD_PROBE_COST:
		fields.numbers[0] = method->probe_ns;
		break;
	case METHOD_TIME_SPLIT:
		fields.numbers[0] = method->split.blocked_percent;
		fields.numbers[1] = method->split.runnable_percent;
		break;
	case METHOD_MUTED:
		fields.numbers[0] = method->muted_ppm;
		break;
	case METHOD_SKIPPED:
		add_string(&fields, &method->skip_reason);
		break;
	case METHOD_MODULE:
		add_string(&fields, &method->file.path);
		add_string(&fields, &method->file.build_id);
		break;
	case METHOD_WARNING:
		add_string(&fields, &method->warning.kind);
		add_string(&fields, &method->warning.text);
		break;
	case METHOD_TRACK:
		add_string(&fields, &method->track.text);
		set_numbers(&fields, method->track.fact, method->track.id, method->track.pid,
			    method->track.tid);
		break;
	case METHOD_INCIDENT:
	case METHOD_INCIDENT_FRAME:
	case METHOD_OCCURRENCE:
	case METHOD_INCIDENT_FACT:
		list_incident_fields(method, &fields);
		break;
	}
	return fields;
}

/* Points the strings at escaped copies in one allocation, which begins with the first of them. */
static int copy_strings(struct fields fields)
{
	char packed[MAX_STRINGS * FIELD_SIZE];
	size_t starts[MAX_STRINGS], used = 0;

	for (size_t i = 0; i < fields.string_count; i++) {
		const char *text = *fields.strings[i];

		/* Other programs that read traces drop an empty field and shift the rest. */
		if (i < TEXT_STRINGS && (!text || !*text))
			text = "?";
		starts[i] = used;
		used += text_escape(text ?: "", packed + used, FIELD_SIZE) + 1;
	}

	char *copy = malloc(used);

	if (!copy)
		return fail_memory();
	memcpy(copy, packed, used);
	for (size_t i = 0; i < fields.string_count; i++)
		*fields.strings[i] = copy + starts[i];
	return 0;
}

static int copy_as_read(const struct method_text *text, struct trace_method *method)
{
	AUTO_FREE struct method_text *copy = malloc(sizeof(*copy));

	if (!copy)
		return fail_memory();
	*copy = *text;
	TRY(copy_strings(list_text(copy)));
	method->as_read = TAKE(copy);
	return 0;
}

int trace_method_copy(const struct trace_method *method, struct trace_method *out)
{
	struct trace_method copy = *method;

	copy.as_read = NULL;
	TRY(copy_strings(list_fields(&copy)));

	int result = method->as_read ? copy_as_read(method->as_read, &copy) : 0;

	if (result < 0)
		trace_method_deinit(&copy);
	else
		*out = copy;
	return result;
}

void trace_method_deinit(struct trace_method *method)
{
	if (method->as_read)
		free((char *)method->as_read->module);
	free((struct method_text *)method->as_read);
	free((char *)method->text.module);
}

/* FNV-1a. */
static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
	return hash;
}

uint64_t trace_method_hash(const struct trace_method *method)
{
	struct trace_method listed = *method;
	struct fields fields = list_fields(&listed);
	uint64_t hash = 0xcbf29ce484222325;

	hash = hash_bytes(hash, &method->kind, sizeof(method->kind));
	hash = hash_bytes(hash, &method->text.line, sizeof(method->text.line));
	hash = hash_bytes(hash, fields.numbers, sizeof(fields.numbers));
	for (size_t i = 0; i < fields.string_count; i++) {
		const char *text = *fields.strings[i] ?: "";

		hash = hash_bytes(hash, text, strlen(text) + 1);
	}
	return hash;
}

size_t trace_method_size_bound(const struct trace_method *method)
{
	struct trace_method listed = *method;
	struct fields fields = list_fields(&listed);
	size_t size = method->kind == METHOD_FUNCTION ? 0 : LONGEST_WORDING;

	for (size_t i = 0; i < fields.string_count; i++)
		size += strlen(*fields.strings[i] ?: "");
	return size;
}

const char *cause_name(enum cause cause)
{
	static const char *const names[CAUSES] = {
		[CAUSE_RUNNING] = "running",	 [CAUSE_BLOCKED] = "blocked",
		[CAUSE_RUNNABLE] = "runnable",	 [CAUSE_TRACER] = "tracer",
		[CAUSE_THROTTLED] = "throttled", [CAUSE_STOPPED] = "stopped"
	};

	return names[cause];
}
