#include "cmd/record_options.h"

#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "cmd/selection_options.h"

#define DEFAULT_THRESHOLD MILLISECOND
#define DEFAULT_ATTACHED_DURATION (2 * SECOND)
#define DEFAULT_BUDGET 0.05
#define DEFAULT_INTERVAL MILLISECOND
#define SHORTEST_INTERVAL (50 * MICROSECOND)
#define LONGEST_INTERVAL (10 * SECOND)
#define SMALLEST_FILE 4000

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
		return fail(EINVAL, "a recording has one mode; choose --%s or --%s",
			    mode_name(settings->recording.mode), mode_name(mode));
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

static int set_stream(void *settings, const char *value)
{
	(void)value;
	return set_mode(settings, MODE_STREAM);
}

static int set_sample(void *context, const char *value)
{
	uint64_t *interval = &((struct record_settings *)context)->recording.interval_ns;

	TRY(set_mode(context, MODE_SAMPLE));
	*interval = DEFAULT_INTERVAL;
	if (value)
		TRY(units_parse_threshold(value, interval));
	if (*interval < SHORTEST_INTERVAL || *interval > LONGEST_INTERVAL)
		return fail(ERANGE, "'%s' is out of range; give an interval from 50us to 10s",
			    value);
	return 0;
}

static int set_clock(void *context, const char *value)
{
	for (enum trace_clock clock = CLOCK_IS_WALL; clock <= CLOCK_IS_CPU; clock++) {
		((struct record_settings *)context)->recording.clock = clock;
		if (strcasecmp(value, trace_clock_name(clock)) == 0)
			return 0;
	}
	return fail(EINVAL, "'%s' is not a clock; write wall, dual or thread-cpu", value);
}

static int set_probing(void *context, const char *value)
{
	for (enum probing_choice probing = PROBE_AUTO; probing <= PROBE_NONE; probing++) {
		((struct record_settings *)context)->recording.probing = probing;
		if (strcasecmp(value, probing_name(probing)) == 0)
			return 0;
	}
	return fail(EINVAL, "'%s' is not a choice of probes; write auto, all or none", value);
}

static int set_largest_file(void *context, const char *value)
{
	uint64_t *bytes = &((struct record_settings *)context)->recording.largest_file;

	TRY(units_parse_size(value, bytes));
	return *bytes >= SMALLEST_FILE
		       ? 0
		       : fail(ERANGE, "'%s' leaves no room beside the summary; give 4k or more",
			      value);
}

static int add_counters(void *context, const char *value)
{
	return counter_list_parse(value, &((struct record_settings *)context)->recording.counters);
}

static int add_trigger(void *context, const char *value)
{
	return selection_add_trigger(&((struct record_settings *)context)->target.selection, value);
}

static int add_span(void *context, const char *value)
{
	return selection_add_span(&((struct record_settings *)context)->target.selection, value);
}

static int set_output(void *context, const char *value)
{
	return parse_output(value, &((struct record_settings *)context)->output);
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

static int add_with_arguments(void *context, const char *value)
{
	return add_glob(&((struct record_settings *)context)->target.selection.with_arguments,
			value);
}

static int add_context(void *context, const char *value)
{
	return options_add_context(&((struct record_settings *)context)->recording, value);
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
	uint64_t *bytes = &((struct record_settings *)context)->recording.max_bytes;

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

#define SWITCH(function, field)                                                                    \
	static int function(void *context, const char *value)                                      \
	{                                                                                          \
		(void)value;                                                                       \
		((struct record_settings *)context)->field = true;                                 \
		return 0;                                                                          \
	}

SWITCH(set_no_children, recording.no_children)
SWITCH(set_no_explaining, recording.no_explaining)
SWITCH(set_match_later, target.selection.may_match_later)
SWITCH(set_alloc_counts, target.selection.counts_allocations)
SWITCH(set_requests, recording.keeps_requests)
SWITCH(set_full, prints_all)
SWITCH(set_live, is_live)
SWITCH(set_as_root, as_root)

const struct option_spec record_options[] = {
	{ "long-running", 0, "[DURATION]", "default mode, records slow calls (2s with -p)",
	  set_long_running },
	{ "all-methods", 0, NULL, "record every call; keep each thread's newest", set_all_methods },
	{ "stream", 0, NULL, "write every call to the trace as it happens", set_stream },
	{ "sample", 0, "[INTERVAL]", "sample stacks instead of placing probes (1ms)", set_sample },
	{ "output", 'o', "FILE", "trace file, or - for stdout (tracer.trace)", set_output },
	{ "threshold", 't', "TIME", "shortest call that counts as slow (1ms)", set_threshold },
	{ "duration", 'd', "TIME", "stop after this long, in any mode", set_duration },
	{ "max-overhead", 0, "PERCENT", "overhead budget, or off (5 in the default mode)",
	  set_budget },
	{ "probe", 0, "WHEN", "auto (if attaching is fast), all or none (auto)", set_probing },
	{ "keep", 0, "GLOB", "never mute these to cut overhead; repeatable", add_kept },
	{ "requests", 0, NULL, "keep the request that slow work was serving", set_requests },
	{ "context", 0, "SYMBOL", "also keep this global string; repeatable", add_context },
	{ "args", 0, "GLOB", "keep these functions' arguments; repeatable", add_with_arguments },
	{ "full", 0, NULL, "print the whole report, not its first screen", set_full },
	{ "live", 0, NULL, "print slow and stuck calls while recording", set_live },
	{ "trigger", 0, "GLOB>TIME", "snapshot if a GLOB call takes TIME; repeatable",
	  add_trigger },
	{ "clock", 0, "CLOCK", "wall, thread-cpu, or dual for both (wall)", set_clock },
	{ "alloc-counts", 0, NULL, "count allocations and the bytes requested", set_alloc_counts },
	{ "count", 0, "EVENT,...", "count perf events, such as page-faults", add_counters },
	{ "span", 0, "NAME=BEGIN,END", "time between two USDT markers; repeatable", add_span },
	{ "no-explain", 0, NULL, "add no stack samples or waits to slow calls", set_no_explaining },
	{ "max-size", 0, "SIZE", "stop before the trace file exceeds this size", set_largest_file },
	{ "buffer", 0, "EVENTS", "size of each thread's ring buffer", set_buffer },
	{ "max-memory", 0, "SIZE", "memory limit for all ring buffers (up to 2GiB)",
	  set_memory_cap },
	{ "no-children", 0, NULL, "do not trace child processes", set_no_children },
	{ "match-later", 0, NULL, "allow patterns that match nothing at the start",
	  set_match_later },
	{ "backend", 0, "NAME", BACKEND_HELP, set_backend },
	{ "as-root", 0, NULL, "under sudo, launch the command as root", set_as_root },
	{ 0 },
};

static bool is_given(const struct operands *operands, const char *option)
{
	for (const struct option_spec *const *given = operands->given; *given; given++)
		if (strcmp((*given)->name, option) == 0)
			return true;
	return false;
}

/* `probeless` is the option that says that there are no probes. */
static int refuse_options(const struct operands *operands, const char *probeless,
			  const char *const *options)
{
	for (; *options; options++)
		if (is_given(operands, *options))
			return fail(EINVAL,
				    "%s places no probes, so --%s does not apply; drop one of them",
				    probeless, *options);
	return 0;
}

static int check_probes(const struct recording_options *recording, const struct operands *operands)
{
	static const char *const need_probes[] = { "keep",	   "buffer", "exits", "backend",
						   "alloc-counts", "span",   "args",  NULL };
	static const char *const need_budget[] = { "max-overhead", "probe", NULL };
	static const char *const choose_probes[] = { "function", "exclude", "module", "no-explain",
						     NULL };

	if (recording->mode == MODE_SAMPLE)
		return refuse_options(operands, "--sample", need_budget)
			       ?: refuse_options(operands, "--sample", need_probes);
	if (recording->probing != PROBE_NONE)
		return 0;
	if (recording->mode != MODE_LONG_RUNNING)
		return fail(EINVAL, "--%s needs probes; drop --probe none, or use --sample",
			    mode_name(recording->mode));
	return refuse_options(operands, "--probe none", need_probes)
		       ?: refuse_options(operands, "--probe none", choose_probes);
}

static int check_mode(const struct record_settings *settings, const struct operands *operands)
{
	enum mode mode = settings->recording.mode;

	TRY(check_probes(&settings->recording, operands));
	if (settings->target.selection.triggers.list.count && mode != MODE_ALL_METHODS)
		return fail(EINVAL,
			    "--trigger saves the rings of --all-methods; use that in place of --%s",
			    mode_name(mode));
	if (settings->is_live && mode == MODE_ALL_METHODS)
		return fail(EINVAL, "--all-methods is read only at a snapshot or the end; for "
				    "--live use --stream, or --trigger to catch slow calls");
	if (settings->has_threshold && mode != MODE_LONG_RUNNING && !settings->is_live)
		return fail(
			EINVAL,
			"--%s keeps every call, so --threshold does not apply; drop one of them",
			mode_name(mode));
	return 0;
}

/* They are kept with the incidents, so there must be some. */
static int check_data_options(const struct recording_options *recording,
			      const struct operands *operands)
{
	const char *option = is_given(operands, "requests")  ? "requests"
			     : is_given(operands, "context") ? "context"
							     : "args";

	if (!options_keep_data(recording) || options_settings(recording, 1).explains)
		return 0;
	return fail(EINVAL,
		    "--%s applies only to slow work that is explained; use --long-running with the "
		    "wall clock and a threshold of 100us or more, and without --no-explain",
		    option);
}

int record_settings_complete(struct record_settings *settings, const struct operands *operands)
{
	struct recording_options *recording = &settings->recording;

	if (!settings->has_mode && settings->target.selection.triggers.list.count)
		recording->mode = MODE_ALL_METHODS;
	if (operands->has_separator && !operands->count)
		return fail(EINVAL, "nothing follows --; name the command to launch");
	if (operands->count && settings->target.pid)
		return fail(EINVAL, "both -p and a command were given; choose one target");
	if (operands->count && settings->target.selectors.list.count)
		return fail(EINVAL, "both '%s' and a command were given; choose one target",
			    settings->target.selectors.list.items->value);
	TRY(check_mode(settings, operands));

	bool filter = recording->mode == MODE_LONG_RUNNING;

	recording->selection = &settings->target.selection;
	settings->command = operands->count ? operands->items : NULL;
	settings->output = settings->output ?: DEFAULT_TRACE_PATH;
	if (!settings->has_duration)
		recording->duration_ns =
			filter && !settings->command ? DEFAULT_ATTACHED_DURATION : FOREVER;
	if (!settings->has_threshold)
		recording->threshold_ns = DEFAULT_THRESHOLD;
	if (!settings->has_budget && filter)
		recording->budget = DEFAULT_BUDGET;
	options_default_context(recording);
	return check_data_options(recording, operands);
}
