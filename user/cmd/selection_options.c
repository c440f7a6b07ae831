#include "cmd/selection_options.h"

#include <string.h>

#include "base/error.h"
#include "base/units.h"
#include "format/method_lines.h"

#define BLANKS " \t\r\n"

/* Moves `*text` past blanks, and returns the length of what is left before `end` without them. */
static int trim(const char **text, const char *end)
{
	while (*text < end && strchr(BLANKS, **text))
		++*text;
	while (end > *text && strchr(BLANKS, end[-1]))
		end--;
	return (int)(end - *text);
}

/* Splits at the last '>', as C++ names may hold others. */
int selection_add_trigger(struct selection *selection, const char *value)
{
	const char *divider = strrchr(value, '>'), *name = value;
	int length = divider ? trim(&name, divider) : 0;
	uint64_t time;

	if (!length)
		return fail(EINVAL,
			    "'%s' is not GLOB>TIME; write it in quotes, as in 'parse*>10ms', or "
			    "the shell takes the >",
			    value);
	TRY(units_parse_threshold(divider + 1 + (divider[1] == '='), &time));
	TRY(vec_push(&selection->trigger_times, MAX(time, 1)));

	AUTO_FREE char *glob = strndup(name, (size_t)length);

	return glob ? vec_push(&selection->triggers.list, TAKE(glob)) : fail_memory();
}

static bool copy_part(const char *start, const char *end, char part[SPAN_TEXT_SIZE])
{
	int length = trim(&start, end);

	return length && snprintf(part, SPAN_TEXT_SIZE, "%.*s", length, start) < SPAN_TEXT_SIZE;
}

int selection_add_span(struct selection *selection, const char *value)
{
	const char *equals = strchr(value, '='), *comma = equals ? strchr(equals, ',') : NULL;
	struct span span;

	if (!comma || !copy_part(value, equals, span.name) ||
	    !copy_part(equals + 1, comma, span.begin) ||
	    !copy_part(comma + 1, strchr(comma, '\0'), span.end))
		return fail(EINVAL,
			    "'%s' is not NAME=BEGIN,END with parts of up to %d bytes; write it as "
			    "in gc=python:gc__start,python:gc__done",
			    value, SPAN_TEXT_SIZE - 1);
	if (span_name_is_reserved(span.name))
		return fail(EINVAL, "traces use the name '%s' for something else; choose another",
			    span.name);
	if (strcmp(span.begin, span.end) == 0)
		return fail(EINVAL, "%s is both ends; name two markers", span.begin);
	vec_for_each(earlier, &selection->spans)
		if (strcmp(earlier->begin, span.begin) == 0 ||
		    strcmp(earlier->end, span.end) == 0 || strcmp(earlier->begin, span.end) == 0 ||
		    strcmp(earlier->end, span.begin) == 0)
			return fail(EINVAL, "%s and %s share a marker; give each its own",
				    earlier->name, span.name);
	return vec_push(&selection->spans, span);
}
