/* Files that use these words must open for ever: add words, and never change one. */
#include "format/method_lines.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "base/vec.h"

#define CLASS_TRACER "[tracer]"
#define SAMPLED_SUFFIX " (sampled)"
#define INLINED_SUFFIX " (inlined)"
#define NO_PARAMETERS "()"
#define UNKNOWN "?"

#define TRACK_ORIGIN_PREFIX "(pid "
#define TRACK_RENAMED_SIGNATURE "(renamed)"
#define TRACK_COUNTS_SIGNATURE "(counts)"
#define OCCURRENCE_LOWER_BOUND "at-least"

static const char *const wait_causes[] = {
	[WAIT_PAGE_FAULT] = "page fault",
	[WAIT_COROUTINE_SWITCH] = "a coroutine switch",
	[WAIT_TRACER] = "tracer",
	[WAIT_STOP] = "a stop",
};

static const char *const fact_kinds[FACT_KINDS] = {
	[FACT_UNKNOWN] = UNKNOWN,
	[FACT_REQUEST] = "request",
	[FACT_CLIENT] = "client",
	[FACT_TRACE_PARENT] = "traceparent",
	[FACT_ARGUMENTS] = "arguments",
	[FACT_USUAL] = "usual",
	[FACT_THREAD_NAME] = "thread-name",
	[FACT_SPLIT] = "split",
	[FACT_OVERHEAD] = "overhead",
	[FACT_CALLEE] = "callee",
	[FACT_ELSEWHERE] = "elsewhere",
	[FACT_KERNEL_FRAME] = "kernel-frame",
	[FACT_FILE] = "file",
	[FACT_PEER] = "peer",
	[FACT_LOCK] = "lock",
	[FACT_QUOTA] = "quota",
	[FACT_STOPPER] = "stopper",
	[FACT_CULPRIT] = "culprit",
	[FACT_CULPRIT_STATE] = "culprit-state",
	[FACT_CULPRIT_SYSTEM_CALL] = "culprit-system-call",
	[FACT_CULPRIT_FRAME] = "culprit-frame",
	[FACT_CULPRIT_REQUEST] = "culprit-request",
	[FACT_RELEASE_FRAME] = "release-frame",
	[FACT_QUEUE] = "queue",
	[FACT_SOURCE] = "source",
	[FACT_CULPRIT_SOURCE] = "culprit-source",
	[FACT_RELEASE_SOURCE] = "release-source",
	[FACT_RUNTIME] = "runtime",
	[FACT_PARK_REASON] = "park-reason",
	[FACT_CULPRIT_PARK_REASON] = "culprit-park-reason",
};

static const char *const wait_relations[] = {
	[RELATION_WOKEN_BY] = ", woken by ",
	[RELATION_HELD_BY] = ", held by ",
};

#define print_to(buffer, ...) (snprintf(buffer, sizeof(buffer), __VA_ARGS__), (buffer))

/* Skips to the next digits, reads them and moves `*text` past them. 0 if there are none. */
static uint64_t next_number(const char **text)
{
	char *end;
	uint64_t number = strtoull(*text + strcspn(*text, "0123456789"), &end, 10);

	*text = end;
	return number;
}

/* A copy of the signature without the brackets around it. */
static char *unbracket(const char *signature, struct method_scratch *scratch)
{
	const char *start = signature + (*signature == '(');
	size_t length = strnlen(start, FIELD_SIZE) - text_ends_with(start, ")");

	return print_to(scratch->signature, "%.*s", (int)length, start);
}

/* An encoder gets a line with its kind's class and name, and a decoder a method with its kind. */
typedef void encoder(const struct trace_method *method, struct method_text *line,
		     struct method_scratch *scratch);
typedef void decoder(const struct method_text *line, struct trace_method *method,
		     struct method_scratch *scratch);
static encoder encode_sampled, encode_span, encode_wait, encode_probe_cost, encode_split,
	encode_muted, encode_skipped, encode_module, encode_warning, encode_track, encode_incident,
	encode_frame, encode_occurrence, encode_fact;
static decoder decode_sampled, decode_span, decode_wait, decode_probe_cost, decode_split,
	decode_muted, decode_skipped, decode_module, decode_warning, decode_track, decode_incident,
	decode_frame, decode_occurrence, decode_fact;

/* A line is of the first kind that it matches. One that matches none is a function. */
static const struct spelling {
	enum method_kind kind;
	const char *class_name; /* NULL for any that ends in SAMPLED_SUFFIX */
	const char *name;	/* NULL for any */
	encoder *encode;	/* both NULL if there are no values */
	decoder *decode;
} spellings[] = {
	{ METHOD_SAMPLED, NULL, NULL, encode_sampled, decode_sampled },
	{ METHOD_LOST, CLASS_TRACER, "lost", NULL, NULL },
	{ METHOD_UNPROBED, CLASS_TRACER, "unprobed", NULL, NULL },
	{ METHOD_UNKNOWN_CALLERS, CLASS_TRACER, "unknown-callers", NULL, NULL },
	{ METHOD_BLOCKED, CLASS_TRACER, "blocked", encode_wait, decode_wait },
	{ METHOD_RUNNABLE, CLASS_TRACER, "runnable", NULL, NULL },
	{ METHOD_BEGAN_EARLIER, CLASS_TRACER, "began-earlier", NULL, NULL },
	{ METHOD_END_UNKNOWN, CLASS_TRACER, "end-unknown", NULL, NULL },
	{ METHOD_PROBE_COST, CLASS_TRACER, "probe-cost", encode_probe_cost, decode_probe_cost },
	{ METHOD_TIME_SPLIT, CLASS_TRACER, "time-split", encode_split, decode_split },
	{ METHOD_SPAN, CLASS_TRACER, NULL, encode_span, decode_span }, /* the last of its class */
	{ METHOD_MUTED, "[muted]", NULL, encode_muted, decode_muted },
	{ METHOD_SKIPPED, "[skipped]", NULL, encode_skipped, decode_skipped },
	{ METHOD_MODULE, "[module]", NULL, encode_module, decode_module },
	{ METHOD_WARNING, "[warning]", NULL, encode_warning, decode_warning },
	{ METHOD_TRACK, "[track]", NULL, encode_track, decode_track },
	{ METHOD_INCIDENT, "[incident]", NULL, encode_incident, decode_incident },
	{ METHOD_INCIDENT_FRAME, "[incident-frame]", NULL, encode_frame, decode_frame },
	{ METHOD_OCCURRENCE, "[occurrence]", NULL, encode_occurrence, decode_occurrence },
	{ METHOD_INCIDENT_FACT, "[incident-fact]", NULL, encode_fact, decode_fact },
};

static void encode_sampled(const struct trace_method *method, struct method_text *line,
			   struct method_scratch *scratch)
{
	*line = method->text;
	line->module = print_to(scratch->module, "%s%s" SAMPLED_SUFFIX, method->text.module,
				method->is_inlined ? INLINED_SUFFIX : "");
}

static void decode_sampled(const struct method_text *line, struct trace_method *method,
			   struct method_scratch *scratch)
{
	int length = (int)(strlen(line->module) - strlen(SAMPLED_SUFFIX));

	method->is_inlined = text_ends_with(line->module, INLINED_SUFFIX SAMPLED_SUFFIX);
	length -= method->is_inlined ? (int)strlen(INLINED_SUFFIX) : 0;
	method->text = *line;
	method->text.module = print_to(scratch->module, "%.*s", length, line->module);
}

static void encode_span(const struct trace_method *method, struct method_text *line,
			struct method_scratch *scratch)
{
	(void)scratch;
	line->name = method->text.name;
	line->source = method->text.module;
}

static void decode_span(const struct method_text *line, struct trace_method *method,
			struct method_scratch *scratch)
{
	(void)scratch;
	method->text = (struct method_text){ .module = line->source, .name = line->name };
}

const char *wait_cause_name(const struct method_wait *wait)
{
	return wait->cause == WAIT_SYSTEM_CALL || wait->cause == WAIT_PARK
		       ? wait->system_call
		       : wait_causes[wait->cause];
}

static void encode_wait(const struct trace_method *method, struct method_text *line,
			struct method_scratch *scratch)
{
	const struct method_wait *wait = &method->wait;

	if (wait->relation == RELATION_NONE)
		line->signature = print_to(scratch->signature, "(%s)", wait_cause_name(wait));
	else
		line->signature =
			print_to(scratch->signature, "(%s%s%" PRIu32 ")", wait_cause_name(wait),
				 wait_relations[wait->relation], wait->other_tid);
	line->source = wait->other_name;
	line->line = wait->is_idle;
}

static void decode_wait(const struct method_text *line, struct trace_method *method,
			struct method_scratch *scratch)
{
	struct method_wait *wait = &method->wait;
	char *cause = unbracket(line->signature, scratch);

	*wait = (struct method_wait){ .cause = WAIT_SYSTEM_CALL,
				      .other_name = line->source,
				      .is_idle = line->line == 1 };
	for (size_t i = RELATION_NONE + 1; i < ARRAY_SIZE(wait_relations); i++) {
		char *relation = strstr(cause, wait_relations[i]);

		if (relation) {
			wait->relation = (enum wait_relation)i;
			wait->other_tid = (uint32_t)next_number(&(const char *){ relation });
			*relation = '\0';
		}
	}
	for (size_t i = WAIT_SYSTEM_CALL + 1; i < ARRAY_SIZE(wait_causes); i++)
		if (strcmp(cause, wait_causes[i]) == 0)
			wait->cause = (enum wait_cause)i;
	if (wait->cause == WAIT_SYSTEM_CALL)
		wait->system_call = cause;
	if (text_starts_with(cause, PARK_PREFIX))
		wait->cause = WAIT_PARK;
}

static void encode_probe_cost(const struct trace_method *method, struct method_text *line,
			      struct method_scratch *scratch)
{
	line->signature = print_to(scratch->signature, "(%" PRIu64 " ns)", method->probe_ns);
}

static void decode_probe_cost(const struct method_text *line, struct trace_method *method,
			      struct method_scratch *scratch)
{
	const char *rest = line->signature;

	(void)scratch;
	method->probe_ns = next_number(&rest);
}

static void encode_split(const struct trace_method *method, struct method_text *line,
			 struct method_scratch *scratch)
{
	unsigned blocked = method->split.blocked_percent, runnable = method->split.runnable_percent;

	line->signature =
		print_to(scratch->signature, "(running %u%%, blocked %u%%, runnable %u%%)",
			 100 - blocked - runnable, blocked, runnable);
}

static void decode_split(const struct method_text *line, struct trace_method *method,
			 struct method_scratch *scratch)
{
	const char *rest = line->signature;

	(void)scratch;
	next_number(&rest); /* running, which follows from the others */

	uint64_t blocked = next_number(&rest);
	uint64_t runnable = next_number(&rest);

	blocked = MIN(blocked, 100);
	method->split =
		(struct time_split){ (uint8_t)blocked, (uint8_t)MIN(runnable, 100 - blocked) };
}

static void encode_muted(const struct trace_method *method, struct method_text *line,
			 struct method_scratch *scratch)
{
	(void)scratch;
	line->name = method->text.name;
	line->signature = method->text.signature;
	line->source = method->text.module;
	line->line = (int)MIN(method->muted_ppm, INT32_MAX);
}

static void decode_muted(const struct method_text *line, struct trace_method *method,
			 struct method_scratch *scratch)
{
	(void)scratch;
	method->text = (struct method_text){ .module = line->source,
					     .name = line->name,
					     .signature = line->signature };
	method->muted_ppm = (uint32_t)MAX(line->line, 0);
}

static void encode_skipped(const struct trace_method *method, struct method_text *line,
			   struct method_scratch *scratch)
{
	line->name = method->text.name;
	line->signature = print_to(scratch->signature, "(%s)", method->skip_reason);
	line->source = method->text.module;
}

static void decode_skipped(const struct method_text *line, struct trace_method *method,
			   struct method_scratch *scratch)
{
	method->text = (struct method_text){ .module = line->source, .name = line->name };
	method->skip_reason = unbracket(line->signature, scratch);
}

static void encode_module(const struct trace_method *method, struct method_text *line,
			  struct method_scratch *scratch)
{
	line->name = method->text.module;
	line->signature = print_to(scratch->signature, "(%s)", method->file.build_id);
	line->source = method->file.path;
}

static void decode_module(const struct method_text *line, struct trace_method *method,
			  struct method_scratch *scratch)
{
	method->text.module = line->name;
	method->file.build_id = unbracket(line->signature, scratch);
	method->file.path = line->source;
}

static void encode_warning(const struct trace_method *method, struct method_text *line,
			   struct method_scratch *scratch)
{
	(void)scratch;
	line->name = method->warning.kind;
	line->source = method->warning.text;
}

static void decode_warning(const struct method_text *line, struct trace_method *method,
			   struct method_scratch *scratch)
{
	(void)scratch;
	method->warning.kind = line->name;
	method->warning.text = line->source;
}

static void encode_track(const struct trace_method *method, struct method_text *line,
			 struct method_scratch *scratch)
{
	const struct track_note *track = &method->track;

	line->name = print_to(scratch->name, "%" PRIu32, track->id);
	line->source = track->text;
	if (track->fact == TRACK_ORIGIN)
		line->signature = print_to(scratch->signature,
					   TRACK_ORIGIN_PREFIX "%" PRIu32 ", tid %" PRIu32 ")",
					   track->pid, track->tid);
	else if (track->fact == TRACK_RENAMED)
		line->signature = TRACK_RENAMED_SIGNATURE;
	else if (track->fact == TRACK_COUNTS)
		line->signature = TRACK_COUNTS_SIGNATURE;
}

static void decode_track(const struct method_text *line, struct trace_method *method,
			 struct method_scratch *scratch)
{
	struct track_note *track = &method->track;
	uint64_t id = strtoull(line->name, NULL, 10);
	const char *rest = line->signature;

	(void)scratch;
	*track = (struct track_note){ .fact = TRACK_UNKNOWN_FACT,
				      .id = (uint32_t)id,
				      .text = line->source };
	if (id > UINT32_MAX)
		return;
	if (text_starts_with(line->signature, TRACK_ORIGIN_PREFIX)) {
		track->fact = TRACK_ORIGIN;
		track->pid = (uint32_t)next_number(&rest);
		track->tid = (uint32_t)next_number(&rest);
	} else if (strcmp(line->signature, TRACK_RENAMED_SIGNATURE) == 0) {
		track->fact = TRACK_RENAMED;
	} else if (strcmp(line->signature, TRACK_COUNTS_SIGNATURE) == 0) {
		track->fact = TRACK_COUNTS;
	}
}

static void encode_incident(const struct trace_method *method, struct method_text *line,
			    struct method_scratch *scratch)
{
	const struct incident_note *note = &method->incident;

	line->name = cause_name(note->cause);
	line->signature = print_to(scratch->signature,
				   "(incident %" PRIu32 ", function %" PRIu32 ", count %" PRIu64
				   ", total %" PRIu64 ")",
				   note->number, note->function, note->count, note->total_ns);
	line->source = note->system_call;
}

static void decode_incident(const struct method_text *line, struct trace_method *method,
			    struct method_scratch *scratch)
{
	struct incident_note *note = &method->incident;
	const char *rest = line->signature;

	(void)scratch;
	*note = (struct incident_note){ .number = (uint32_t)next_number(&rest) };
	note->function = (uint32_t)next_number(&rest);
	note->count = next_number(&rest);
	note->total_ns = next_number(&rest);
	note->system_call = strcmp(line->source, UNKNOWN) == 0 ? NULL : line->source;
	for (enum cause cause = CAUSE_RUNNING; cause < CAUSES; cause++)
		if (strcmp(line->name, cause_name(cause)) == 0)
			note->cause = cause;
}

static void encode_frame(const struct trace_method *method, struct method_text *line,
			 struct method_scratch *scratch)
{
	line->name = method->text.name;
	line->signature = print_to(scratch->signature, "(incident %" PRIu32 ", depth %" PRIu32 ")",
				   method->frame.incident, method->frame.depth);
	line->source = method->text.module;
}

static void decode_frame(const struct method_text *line, struct trace_method *method,
			 struct method_scratch *scratch)
{
	const char *rest = line->signature;

	(void)scratch;
	method->text = (struct method_text){ .module = line->source, .name = line->name };
	method->frame.incident = (uint32_t)next_number(&rest);
	method->frame.depth = (uint32_t)next_number(&rest);
}

static void encode_occurrence(const struct trace_method *method, struct method_text *line,
			      struct method_scratch *scratch)
{
	const struct occurrence *each = &method->occurrence;

	line->name = each->is_lower_bound ? OCCURRENCE_LOWER_BOUND : "whole";
	line->signature =
		print_to(scratch->signature,
			 "(incident %" PRIu32 ", pid %" PRIu32 ", tid %" PRIu32 ", start %" PRIu64
			 ", duration %" PRIu64 ", uncertainty %" PRIu64 ", samples %" PRIu32 ")",
			 each->incident, each->pid, each->tid, each->start, each->duration,
			 each->uncertainty, each->samples);
}

static void decode_occurrence(const struct method_text *line, struct trace_method *method,
			      struct method_scratch *scratch)
{
	struct occurrence *each = &method->occurrence;
	const char *rest = line->signature;

	(void)scratch;
	each->is_lower_bound = strcmp(line->name, OCCURRENCE_LOWER_BOUND) == 0;
	each->incident = (uint32_t)next_number(&rest);
	each->pid = (uint32_t)next_number(&rest);
	each->tid = (uint32_t)next_number(&rest);
	each->start = next_number(&rest);
	each->duration = next_number(&rest);
	each->uncertainty = next_number(&rest);
	each->samples = (uint32_t)next_number(&rest);
}

static void encode_fact(const struct trace_method *method, struct method_text *line,
			struct method_scratch *scratch)
{
	const struct incident_fact *fact = &method->fact;

	line->name = fact_kinds[fact->kind];
	line->signature = print_to(
		scratch->signature, "(incident %" PRIu32 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 ")",
		fact->incident, fact->numbers[0], fact->numbers[1], fact->numbers[2]);
	line->source = fact->text;
}

static void decode_fact(const struct method_text *line, struct trace_method *method,
			struct method_scratch *scratch)
{
	struct incident_fact *fact = &method->fact;
	const char *rest = line->signature;

	(void)scratch;
	*fact = (struct incident_fact){ .incident = (uint32_t)next_number(&rest),
					.text = strcmp(line->source, UNKNOWN) == 0 ? ""
										   : line->source };
	for (size_t i = 0; i < FACT_NUMBERS; i++)
		fact->numbers[i] = next_number(&rest);
	for (enum fact_kind kind = 0; kind < FACT_KINDS; kind++)
		if (strcmp(line->name, fact_kinds[kind]) == 0)
			fact->kind = kind;
}

static void fill_empty_fields(struct method_text *line)
{
	const char **fields[] = { &line->module, &line->name, &line->signature, &line->source };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (!*fields[i] || !**fields[i])
			*fields[i] = UNKNOWN;
}

static const struct spelling *spelling_of_kind(enum method_kind kind)
{
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		if (spellings[i].kind == kind)
			return &spellings[i];
	abort(); /* every kind but a function needs a row */
}

static const struct spelling *spelling_of_line(const char *class_name, const char *name)
{
	for (const struct spelling *row = spellings; row < spellings + ARRAY_SIZE(spellings);
	     row++) {
		bool has_class = row->class_name ? strcmp(class_name, row->class_name) == 0
						 : text_ends_with(class_name, SAMPLED_SUFFIX);

		if (has_class && (!row->name || strcmp(name, row->name) == 0))
			return row;
	}
	return NULL;
}

struct method_text method_encode(const struct trace_method *method, struct method_scratch *scratch)
{
	if (method->as_read || method->kind == METHOD_FUNCTION)
		return *trace_method_as_read(method);

	const struct spelling *spelling = spelling_of_kind(method->kind);
	struct method_text line = { spelling->class_name, spelling->name, NO_PARAMETERS, NULL, 0 };

	if (spelling->encode)
		spelling->encode(method, &line, scratch);
	fill_empty_fields(&line);
	return line;
}

struct trace_method method_decode(struct method_text *line, struct method_scratch *scratch)
{
	fill_empty_fields(line);

	const struct spelling *spelling = spelling_of_line(line->module, line->name);

	if (!spelling)
		return (struct trace_method){ .kind = METHOD_FUNCTION, .text = *line };

	struct trace_method method = { .kind = spelling->kind, .as_read = line };

	if (spelling->decode)
		spelling->decode(line, &method, scratch);
	return method;
}

void method_title(const struct trace_method *method, char *out, size_t size)
{
	struct method_scratch scratch;
	struct method_text line = method_encode(method, &scratch);
	bool is_tracers = strcmp(line.module, CLASS_TRACER) == 0;

	if (is_tracers && strcmp(line.signature, NO_PARAMETERS) == 0) {
		snprintf(out, size, CLASS_TRACER " %s", line.name);
	} else if (is_tracers) {
		snprintf(out, size, CLASS_TRACER " %s %s", line.name, line.signature);
	} else if (method_text_is_java(&line)) {
		snprintf(out, size, "%s.%s", line.module, line.name);
		java_slashes_to_dots(out, strnlen(out, strlen(line.module)));
	} else {
		snprintf(out, size, "%s%s%s", line.name,
			 trace_method_is_inlined(method) ? INLINED_SUFFIX : "",
			 method->kind == METHOD_SAMPLED ? SAMPLED_SUFFIX : "");
	}
}

bool span_name_is_reserved(const char *name)
{
	return spelling_of_line(CLASS_TRACER, name)->kind != METHOD_SPAN;
}
