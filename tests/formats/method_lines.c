/* Every kind of method is spelled as docs/trace-format.md says, and is read back as itself. */
#include "format/method_lines.h"

#include <criterion/criterion.h>

#include "base/vec.h"

static const struct {
	struct trace_method method;
	const char *line;
} cases[] = {
	{ { METHOD_FUNCTION, { "app", "f", "(int)", "a.c", 7 } }, "app|f|(int)|a.c|7" },
	{ { METHOD_SAMPLED, { "app", "f", "()", "a.c", 7 } }, "app (sampled)|f|()|a.c|7" },
	{ { METHOD_SPAN, { "python3", "gc" } }, "[tracer]|gc|()|python3|0" },
	{ { METHOD_LOST }, "[tracer]|lost|()|?|0" },
	{ { METHOD_UNPROBED }, "[tracer]|unprobed|()|?|0" },
	{ { METHOD_UNKNOWN_CALLERS }, "[tracer]|unknown-callers|()|?|0" },
	{ { METHOD_RUNNABLE }, "[tracer]|runnable|()|?|0" },
	{ { METHOD_BEGAN_EARLIER }, "[tracer]|began-earlier|()|?|0" },
	{ { METHOD_END_UNKNOWN }, "[tracer]|end-unknown|()|?|0" },
	{ { METHOD_BLOCKED, .wait = { WAIT_SYSTEM_CALL, RELATION_HELD_BY, 12, "db", "futex" } },
	  "[tracer]|blocked|(futex, held by 12)|db|0" },
	{ { METHOD_BLOCKED, .wait = { WAIT_PAGE_FAULT, RELATION_WOKEN_BY, UINT32_MAX, "io" } },
	  "[tracer]|blocked|(page fault, woken by 4294967295)|io|0" },
	{ { METHOD_BLOCKED, .wait = { WAIT_COROUTINE_SWITCH, .other_name = "?" } },
	  "[tracer]|blocked|(a coroutine switch)|?|0" },
	{ { METHOD_BLOCKED,
	    .wait = { WAIT_SYSTEM_CALL, .other_name = "?", .system_call = "poll" } },
	  "[tracer]|blocked|(poll)|?|0" },
	{ { METHOD_BLOCKED, .wait = { WAIT_SYSTEM_CALL, .other_name = "?", .system_call = "poll",
				      .is_idle = true } },
	  "[tracer]|blocked|(poll)|?|1" },
	{ { METHOD_BLOCKED, .wait = { WAIT_TRACER, .other_name = "?" } },
	  "[tracer]|blocked|(tracer)|?|0" },
	{ { METHOD_PROBE_COST, .probe_ns = 120000 }, "[tracer]|probe-cost|(120000 ns)|?|0" },
	{ { METHOD_TIME_SPLIT, .split = { 90, 1 } },
	  "[tracer]|time-split|(running 9%, blocked 90%, runnable 1%)|?|0" },
	{ { METHOD_MUTED, { "app", "f", "(int)" }, .muted_ppm = 5 }, "[muted]|f|(int)|app|5" },
	{ { METHOD_SKIPPED, { "app", "f" }, .skip_reason = "brief" }, "[skipped]|f|(brief)|app|0" },
	{ { METHOD_MODULE, { "app" }, .file = { "/bin/app", "" } }, "[module]|app|()|/bin/app|0" },
	{ { METHOD_WARNING, .warning = { "debugger", "gdb" } }, "[warning]|debugger|()|gdb|0" },
	{ { METHOD_TRACK, .track = { TRACK_ORIGIN, 9, 7, 8, "?" } },
	  "[track]|9|(pid 7, tid 8)|?|0" },
	{ { METHOD_TRACK, .track = { TRACK_RENAMED, 9, .text = "db" } },
	  "[track]|9|(renamed)|db|0" },
	{ { METHOD_TRACK, .track = { TRACK_COUNTS, 9, .text = "a=1" } },
	  "[track]|9|(counts)|a=1|0" },
	{ { METHOD_INCIDENT, .incident = { 1, CAUSE_BLOCKED, 2, 3, UINT64_MAX, "futex" } },
	  "[incident]|blocked|(incident 1, function 2, count 3, total "
	  "18446744073709551615)|futex|0" },
	{ { METHOD_INCIDENT, .incident = { 1, CAUSE_RUNNING, 2, 3, 4 } },
	  "[incident]|running|(incident 1, function 2, count 3, total 4)|?|0" },
	{ { METHOD_INCIDENT, .incident = { 1, CAUSE_RUNNABLE, 2, 3, 4 } },
	  "[incident]|runnable|(incident 1, function 2, count 3, total 4)|?|0" },
	{ { METHOD_INCIDENT, .incident = { 1, CAUSE_TRACER, 2, 3, 4 } },
	  "[incident]|tracer|(incident 1, function 2, count 3, total 4)|?|0" },
	{ { METHOD_INCIDENT, .incident = { 1, CAUSE_UNKNOWN, 2, 3, 4 } },
	  "[incident]|?|(incident 1, function 2, count 3, total 4)|?|0" },
	{ { METHOD_INCIDENT, .incident = { 1, CAUSE_THROTTLED, 2, 3, 4 } },
	  "[incident]|throttled|(incident 1, function 2, count 3, total 4)|?|0" },
	{ { METHOD_INCIDENT, .incident = { 1, CAUSE_STOPPED, 2, 3, 4 } },
	  "[incident]|stopped|(incident 1, function 2, count 3, total 4)|?|0" },
	{ { METHOD_BLOCKED, .wait = { WAIT_STOP, .other_name = "?" } },
	  "[tracer]|blocked|(a stop)|?|0" },
	{ { METHOD_INCIDENT_FACT, .fact = { FACT_REQUEST, 1, .occurrence = { 2, 3 }, "KEYS *" } },
	  "[incident-fact]|request|(incident 1, 2, 3, 0)|KEYS *|0" },
	{ { METHOD_INCIDENT_FACT, .fact = { FACT_SPLIT, 1, .split = { 2, 3, 4 } } },
	  "[incident-fact]|split|(incident 1, 2, 3, 4)|?|0" },
	{ { METHOD_INCIDENT_FRAME, { "app", "f" }, .frame = { 1, 2 } },
	  "[incident-frame]|f|(incident 1, depth 2)|app|0" },
	{ { METHOD_OCCURRENCE, .occurrence = { 1, 2, 3, 4, 5000000000, 6000000000, 7000000000 } },
	  "[occurrence]|whole|(incident 1, pid 2, tid 3, start 5000000000, duration 6000000000, "
	  "uncertainty 7000000000, samples 4)|?|0" },
	{ { METHOD_OCCURRENCE, .occurrence = { 1, 2, 3, 4, 5, 6, 7 } },
	  "[occurrence]|whole|(incident 1, pid 2, tid 3, start 5, duration 6, uncertainty 7, "
	  "samples 4)|?|0" },
	{ { METHOD_OCCURRENCE, .occurrence = { 1, 2, 3, 4, 5, 6, 7, true } },
	  "[occurrence]|at-least|(incident 1, pid 2, tid 3, start 5, duration 6, uncertainty 7, "
	  "samples 4)|?|0" },
};

static void assert_spelled(const struct trace_method *method, const char *expected)
{
	struct trace_method copy;
	struct method_scratch scratch;
	char joined[256];

	cr_assert_eq(trace_method_copy(method, &copy), 0);

	struct method_text line = method_encode(&copy, &scratch);

	snprintf(joined, sizeof(joined), "%s|%s|%s|%s|%d", line.module, line.name, line.signature,
		 line.source, line.line);
	trace_method_deinit(&copy);
	cr_assert_str_eq(joined, expected);
}

Test(method_lines, each_kind_is_spelled_as_documented_and_read_back)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct trace_method *method = &cases[i].method;
		struct method_scratch written, read;
		struct method_text line = method_encode(method, &written);
		struct trace_method decoded = method_decode(&line, &read);

		assert_spelled(method, cases[i].line);
		cr_assert_eq(trace_method_hash(&decoded), trace_method_hash(method), "%s",
			     cases[i].line);
		cr_assert_leq(strlen(line.module) + strlen(line.name) + strlen(line.signature) +
				      strlen(line.source),
			      trace_method_size_bound(method));
		for (size_t j = 0; j < i; j++)
			cr_assert_neq(trace_method_hash(&cases[j].method),
				      trace_method_hash(method));
	}
}

Test(method_lines, a_line_that_is_not_understood_is_written_back_unchanged)
{
	struct {
		struct method_text line;
		const char *joined;
	} odd[] = {
		{ { "[tracer]", "new", "(3 things)", "x", 4 }, "[tracer]|new|(3 things)|x|4" },
		{ { "[tracer]", "blocked", "a, held by", "", -1 },
		  "[tracer]|blocked|a, held by|?|-1" },
		{ { "[tracer]", "time-split", "(1 999)" }, "[tracer]|time-split|(1 999)|?|0" },
		{ { "[track]", "x", "(new)", "y" }, "[track]|x|(new)|y|0" },
		{ { " (sampled)" }, " (sampled)|?|?|?|0" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(odd); i++) {
		struct method_scratch scratch;
		struct trace_method method = method_decode(&odd[i].line, &scratch);

		assert_spelled(&method, odd[i].joined);
	}
}
