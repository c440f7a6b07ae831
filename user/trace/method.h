/*
 * What an event can enter: a function, or a frame, mark or note that tracer adds to explain one.
 *
 * A new kind needs a value in its role's group below, and a row in format/method_lines.c. If it has
 * values, they go in the union, and in method.c's list_fields(), which the compiler will ask for.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "trace/facts.h"

/* Strings are cut to this size, so that a method fits one block of a file. */
#define FIELD_SIZE 4096

/* How readers treat a kind of method. Most of them need to know no more than this. */
enum method_role {
	ROLE_MEASURED, /* probes saw both ends */
	ROLE_GAP,      /* a time for which calls are missing */
	ROLE_SAMPLED,  /* inferred from stacks, so it may stand for many calls */
	ROLE_WAIT,     /* the thread was off the CPU */
	ROLE_MARK,     /* a call of zero length that states a fact about its caller */
	ROLE_NOTE,     /* a fact about the whole recording, which no event uses */
};

#define KINDS_PER_ROLE 32

enum method_kind {
	METHOD_FUNCTION = ROLE_MEASURED * KINDS_PER_ROLE,
	METHOD_SPAN, /* from one USDT marker to another */

	METHOD_LOST = ROLE_GAP * KINDS_PER_ROLE,
	METHOD_UNPROBED,

	METHOD_SAMPLED = ROLE_SAMPLED * KINDS_PER_ROLE,
	METHOD_UNKNOWN_CALLERS, /* the part of a stack that could not be unwound */

	METHOD_BLOCKED = ROLE_WAIT * KINDS_PER_ROLE,
	METHOD_RUNNABLE,

	METHOD_BEGAN_EARLIER = ROLE_MARK * KINDS_PER_ROLE,
	METHOD_END_UNKNOWN,
	METHOD_PROBE_COST,
	METHOD_TIME_SPLIT,

	METHOD_MUTED = ROLE_NOTE * KINDS_PER_ROLE,
	METHOD_SKIPPED,
	METHOD_MODULE,
	METHOD_WARNING,
	METHOD_TRACK,
	METHOD_INCIDENT,
	METHOD_INCIDENT_FRAME,
	METHOD_OCCURRENCE,
	METHOD_INCIDENT_FACT,
};

struct method_text {
	const char *module; /* an ELF file's name, or a Java class */
	const char *name, *signature, *source;
	int line;
};

enum wait_cause {
	WAIT_SYSTEM_CALL,
	WAIT_PAGE_FAULT,
	WAIT_COROUTINE_SWITCH,
	WAIT_TRACER, /* behind the placing or removing of probes */
	WAIT_STOP,   /* by a signal, a debugger or a freezer */
	WAIT_PARK,   /* of a goroutine: it was polled, and lasted a little longer than is shown */
};

/* Go's reason follows it, in place of a system call. */
#define PARK_PREFIX "gopark: "

/* What another thread had to do with a wait. */
enum wait_relation {
	RELATION_NONE,
	RELATION_WOKEN_BY,
	RELATION_HELD_BY, /* it has the mutex that the waiter wants */
};

struct method_wait {
	enum wait_cause cause;
	enum wait_relation relation;
	uint32_t other_tid;
	const char *other_name;
	const char *system_call; /* from a newer file, also any cause that is not known here */
	bool is_idle;		 /* it was waiting for new input */
};

/* The call was running for the rest of its time. */
struct time_split {
	uint8_t blocked_percent, runnable_percent;
};

struct track_note {
	enum {
		TRACK_UNKNOWN_FACT,
		TRACK_ORIGIN, /* it was first seen on thread `tid` of process `pid` */
		TRACK_RENAMED,
		TRACK_COUNTS,
	} fact;
	uint32_t id, pid, tid;
	const char *text; /* the new name, or the counts */
};

/* Where most of some work's time went. */
enum cause {
	CAUSE_UNKNOWN,
	CAUSE_RUNNING,
	CAUSE_BLOCKED,
	CAUSE_RUNNABLE,
	CAUSE_TRACER,
	CAUSE_THROTTLED,
	CAUSE_STOPPED,
	CAUSES
};

const char *cause_name(enum cause cause);

struct incident_note {
	uint32_t number; /* from 1; its frames and occurrences follow it */
	enum cause cause;
	uint32_t function; /* the depth of that frame */
	uint64_t count, total_ns;
	const char *system_call;
};

struct incident_frame {
	uint32_t incident, depth;
};

struct occurrence {
	uint32_t incident, pid, tid;
	uint32_t samples; /* that its stack rests on */
	uint64_t start, duration;
	uint64_t uncertainty; /* of the start, and so of the duration, either way */
	bool is_lower_bound;  /* it began before the recording, or its end was not seen */
};

/* Strings may be NULL. In a copy none is: those of `text` are then "?", and the others empty. */
struct trace_method {
	enum method_kind kind;
	/* The code that it is about, if any: a function, a span, or just a module. */
	struct method_text text;
	union {
		bool is_inlined;	 /* METHOD_SAMPLED: into its caller */
		struct method_wait wait; /* METHOD_BLOCKED */
		uint64_t probe_ns;	 /* METHOD_PROBE_COST */
		struct time_split split; /* METHOD_TIME_SPLIT */
		uint32_t muted_ppm;	 /* METHOD_MUTED: what it added to its thread's time */
		const char *skip_reason; /* METHOD_SKIPPED */
		struct {
			const char *path, *build_id;
		} file; /* METHOD_MODULE */
		struct {
			const char *kind, *text;
		} warning;		       /* METHOD_WARNING; the kind is a WARNING_* name */
		struct track_note track;       /* METHOD_TRACK */
		struct incident_note incident; /* METHOD_INCIDENT */
		struct incident_frame frame;   /* METHOD_INCIDENT_FRAME */
		struct occurrence occurrence;  /* METHOD_OCCURRENCE */
		struct incident_fact fact;     /* METHOD_INCIDENT_FACT */
	};
	/*
	 * How its file spelled it, so that it is written back unchanged even where this version
	 * does not understand it. NULL for a plain function, and for a method that came from no
	 * file.
	 */
	const struct method_text *as_read;
};

/* The copy owns its strings, which are escaped for display. */
int trace_method_copy(const struct trace_method *method, struct trace_method *copy);
/* Only for a copy. */
void trace_method_deinit(struct trace_method *method);
/* Covers the kind, the text and the values. */
uint64_t trace_method_hash(const struct trace_method *method);
/* An upper bound on the length of its text in a file, before escaping. */
size_t trace_method_size_bound(const struct trace_method *method);

static inline enum method_role trace_method_role(const struct trace_method *method)
{
	return method->kind / KINDS_PER_ROLE;
}

static inline bool trace_method_is_mark(const struct trace_method *method)
{
	return trace_method_role(method) == ROLE_MARK;
}

static inline bool trace_method_is_sampled(const struct trace_method *method)
{
	return trace_method_role(method) == ROLE_SAMPLED;
}

static inline bool trace_method_is_inlined(const struct trace_method *method)
{
	return method->kind == METHOD_SAMPLED && method->is_inlined;
}

/* Whether it is a wait that names the holder of a mutex. */
static inline bool trace_method_wants_mutex(const struct trace_method *method)
{
	return method->kind == METHOD_BLOCKED && method->wait.relation == RELATION_HELD_BY;
}

/* The names that the user sees in a file's listing, and so sorts and searches by. */
static inline const struct method_text *trace_method_as_read(const struct trace_method *method)
{
	return method->as_read ?: &method->text;
}

/* By name, or by module and name; with the signature if the pattern has a bracket. */
bool trace_method_matches(const struct trace_method *method, const char *glob);

bool method_text_is_java(const struct method_text *text);
/* The part of a class's name that follows its package. */
const char *java_simple_name(const char *class_name, const char *end);
/* Dalvik wrote slashes in a class's name where people write dots. */
void java_slashes_to_dots(char *class_name, size_t length);
