#include "cmd/record_options.h"

#include <strings.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"

#define DEFAULT_THRESHOLD MILLISECOND
#define DEFAULT_ATTACHED_DURATION (2 * SECOND)
#define DEFAULT_BUDGET 0.05

static int set_duration(void *context, const char *value)
{
	struct record_settings *settings = context;
	uint64_t duration = FOREVER;

	if (strcasecmp(value, "forever") != 0)
		TRY(units_parse_duration(value, &duration));
	if (!duration)
		return fail(EINVAL, "a recording of no length holds nothing; give a time such as "
				    "2s, or forever");
	if (settings->has_duration && duration != settings->recording.duration_ns)
		return fail(EINVAL, "two different durations were given; keep one, and set the "
				    "shortest call with --threshold");
	settings->recording.duration_ns = duration;
	settings->has_duration = true;
	return 0;
}

static int set_mode(struct record_settings *settings, enum mode mode)
{
	if (settings->has_mode && settings->recording.mode != mode)
		return fail(EINVAL,
			    "a recording has one mode; choose --long-running or --all-methods");
	settings->recording.mode = mode;
	settings->has_mode = true;
	return 0;
}

static int set_long_running(void *settings, const char *value)
{
	TRY(set_mode(settings, MODE_LONG_RUNNING));
	return value ? set_duration(settings, value) : 0;
}

static int set_all_methods(void *settings, const char *value)
{
	(void)value;
	return set_mode(settings, MODE_ALL_METHODS);
}

static int set_output(void *context, const char *value)
{
	((struct record_settings *)context)->output = value;
	return *value ? 0
		      : fail(EINVAL, "the path is empty; name a file, or - for standard output");
}

static int set_threshold(void *context, const char *value)
{
	struct record_settings *settings = context;

	settings->has_threshold = true;
	return units_parse_threshold(value, &settings->recording.threshold_ns);
}

static int set_budget(void *context, const char *value)
{
	struct record_settings *settings = context;

	settings->has_budget = true;
	settings->recording.budget = 0;
	if (strcasecmp(value, "off") != 0 &&
	    units_parse_percent(value, &settings->recording.budget) < 0)
		return fail(EINVAL, "%s, or off", error_message());
	return 0;
}

static int add_kept(void *context, const char *value)
{
	return add_glob(&((struct record_settings *)context)->target.selection.kept, value);
}

static int set_buffer(void *context, const char *value)
{
	uint64_t *events = &((struct record_settings *)context)->recording.ring_events;

	TRY(units_parse_size(value, events));
	if (*events < SMALLEST_RING || *events > LARGEST_RING)
		return fail(ERANGE, "'%s' is out of range; give %d to %uM events", value,
			    SMALLEST_RING, LARGEST_RING >> 20);
	return 0;
}

static int set_memory_cap(void *context, const char *value)
{
	uint64_t *bytes = &((struct record_settings *)context)->recording.most_bytes;

	TRY(units_parse_size(value, bytes));
	return *bytes >= 1U << 20
		       ? 0
		       : fail(ERANGE, "'%s' is under 1MiB; give a size such as 512MiB", value);
}

int parse_backend(const char *value, const struct backend **backend)
{
	*backend = strcasecmp(value, link_backend.name) == 0	  ? &link_backend
		   : strcasecmp(value, tracefs_backend.name) == 0 ? &tracefs_backend
								  : NULL;
	if (!*backend && strcasecmp(value, "auto") != 0)
		return fail(EINVAL, "'%s' is not a way to attach; write auto, %s or %s", value,
			    link_backend.name, tracefs_backend.name);
	return 0;
}

static int set_backend(void *context, const char *value)
{
	return parse_backend(value, &((struct record_settings *)context)->recording.backend);
}

static int set_no_children(void *context, const char *value)
{
	(void)value;
	((struct record_settings *)context)->recording.no_children = true;
	return 0;
}

static int set_match_later(void *context, const char *value)
{
	(void)value;
	((struct record_settings *)context)->target.selection.may_match_later = true;
	return 0;
}

static int set_as_root(void *context, const char *value)
{
	(void)value;
	((struct record_settings *)context)->as_root = true;
	return 0;
}

const struct option_spec record_options[] = {
	{ "long-running", 0, "[DURATION]", "record slow calls, for this long (the default mode)",
	  set_long_running },
	{ "all-methods", 0, NULL, "record every call and keep the newest", set_all_methods },
	{ "output", 'o', "FILE", "the trace, or - for standard output (tracer.trace)", set_output },
	{ "threshold", 't', "TIME", "the shortest call that is slow (1ms)", set_threshold },
	{ "duration", 'd', "TIME", "stop after this long, in any mode", set_duration },
	{ "max-overhead", 0, "PERCENT", "mute hot functions to stay within this, or off (5)",
	  set_budget },
	{ "keep", 0, "GLOB", "never mute these functions; repeatable", add_kept },
	{ "buffer", 0, "EVENTS", "the size of each thread's ring", set_buffer },
	{ "max-memory", 0, "SIZE", "the most memory for all rings (2GiB)", set_memory_cap },
	{ "no-children", 0, NULL, "do not follow child processes", set_no_children },
	{ "match-later", 0, NULL, "let patterns match only code that is loaded later",
	  set_match_later },
	{ "backend", 0, "NAME", BACKEND_HELP, set_backend },
	{ "as-root", 0, NULL, "under sudo, launch the command as root", set_as_root },
	{ 0 },
};

int record_settings_complete(struct record_settings *settings, const struct operands *operands)
{
	struct recording_options *recording = &settings->recording;
	bool filter = recording->mode == MODE_LONG_RUNNING;

	if (operands->has_separator && !operands->count)
		return fail(EINVAL, "nothing follows --; name the command to launch");
	if (operands->count && settings->target.pid)
		return fail(EINVAL, "both -p and a command were given; choose one target");
	if (settings->has_threshold && !filter)
		return fail(EINVAL, "--all-methods keeps every call, so --threshold does not "
				    "apply; drop one of them");
	settings->command = operands->count ? operands->items : NULL;
	settings->output = settings->output ?: DEFAULT_TRACE_PATH;
	if (!settings->has_duration)
		recording->duration_ns =
			filter && !settings->command ? DEFAULT_ATTACHED_DURATION : FOREVER;
	if (!settings->has_threshold && filter)
		recording->threshold_ns = DEFAULT_THRESHOLD;
	if (!settings->has_budget && filter)
		recording->budget = DEFAULT_BUDGET;
	return 0;
}
