#include "trace/filter.h"

#include <fnmatch.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

enum {
	VERDICT_UNKNOWN,
	VERDICT_KEPT,
	VERDICT_DROPPED
};

void filter_options_deinit(struct filter_options *options)
{
	vec_free(&options->threads.list);
	vec_free(&options->functions.list);
	vec_free(&options->excluded.list);
}

bool filter_options_choose_part(const struct filter_options *options)
{
	return options->threads.list.count || options->functions.list.count ||
	       options->excluded.list.count || options->since || options->until;
}

static bool thread_matches(const struct trace_thread *thread, const char *pattern)
{
	char id[16];

	snprintf(id, sizeof(id), "%u", thread->id);
	return strcmp(pattern, id) == 0 || strcmp(pattern, thread->name) == 0 ||
	       fnmatch(pattern, thread->name, 0) == 0;
}

static int check_pattern(const struct trace_catalog *catalog, const char *pattern, bool is_thread)
{
	struct near_names near = { .word = pattern };
	size_t count = is_thread ? catalog->threads.count : catalog->methods.count;
	char suggestions[320];

	for (size_t i = 0; i < count; i++) {
		if (is_thread ? thread_matches(&catalog->threads.items[i], pattern)
			      : trace_method_matches(&catalog->methods.items[i], pattern))
			return 0;
		near_names_offer(
			&near, is_thread ? catalog->threads.items[i].name
					 : trace_method_as_read(&catalog->methods.items[i])->name);
	}
	if (near_names_list(&near, suggestions, sizeof(suggestions)))
		return fail(ENOENT, "'%s' matches no %s in the trace; did you mean %s?", pattern,
			    is_thread ? "thread" : "function", suggestions);
	return fail(ENOENT, "'%s' matches no %s in the trace; 'tracer report --json' lists them",
		    pattern, is_thread ? "thread" : "function");
}

int filter_options_check(const struct filter_options *options, const struct trace_catalog *catalog)
{
	vec_for_each(pattern, &options->threads.list)
		TRY(check_pattern(catalog, *pattern, true));
	vec_for_each(pattern, &options->functions.list)
		TRY(check_pattern(catalog, *pattern, false));
	if ((options->since || options->until) &&
	    (catalog->clock >= CLOCK_IS_CPU || catalog->has_made_up_times))
		return fail(EINVAL, "this trace has no wall clock, so it has no time range; drop "
				    "--since and --until");
	return 0;
}

struct incident_filter {
	const struct filter_options *options;
	const struct trace_catalog *catalog;
};

static bool is_on_thread(const struct incident_filter *filter, uint32_t tid)
{
	vec_for_each(pattern, &filter->options->threads.list)
		vec_for_each(thread, &filter->catalog->threads)
			if (thread->id == tid && thread_matches(thread, *pattern))
				return true;
	return !filter->options->threads.list.count;
}

static bool frame_matches(const struct patterns *patterns, const struct trace_method *frame)
{
	vec_for_each(pattern, &patterns->list)
		if (frame && fnmatch(*pattern, frame->text.name, 0) == 0)
			return true;
	return false;
}

static bool is_chosen_occurrence(const void *context, const struct incident *incident,
				 const struct occurrence *occurrence)
{
	const struct incident_filter *filter = context;
	const struct filter_options *options = filter->options;
	bool has_function = !options->functions.list.count;

	vec_for_each(frame, &incident->stack)
		has_function |= frame_matches(&options->functions, frame);
	return has_function && !frame_matches(&options->excluded, incident_function(incident)) &&
	       occurrence->start + occurrence->duration >= options->since &&
	       (!options->until || occurrence->start <= options->until) &&
	       is_on_thread(filter, occurrence->tid);
}

void filter_incidents(const struct filter_options *options, const struct trace_catalog *catalog,
		      struct incidents *incidents)
{
	incidents_choose(incidents, is_chosen_occurrence,
			 &(struct incident_filter){ options, catalog });
}

static int find_mark(struct trace_catalog *catalog, enum method_kind kind, uint32_t *index)
{
	for (*index = 0; *index < catalog->methods.count; ++*index)
		if (catalog->methods.items[*index].kind == kind)
			return 0;
	return trace_catalog_add_method(catalog, &(struct trace_method){ .kind = kind });
}

int filter_init(struct filter *filter, const struct filter_options *options,
		struct trace_catalog *catalog, struct trace_sink sink)
{
	*filter = (struct filter){ .options = options, .catalog = catalog, .sink = sink };
	catalog->cut_at = options->on_cpu_clock ? 0 : options->until;
	if (options->since)
		TRY(find_mark(catalog, METHOD_BEGAN_EARLIER, &filter->began_earlier));
	if (options->until)
		TRY(find_mark(catalog, METHOD_END_UNKNOWN, &filter->end_unknown));
	return 0;
}

void filter_deinit(struct filter *filter)
{
	vec_for_each(thread, &filter->threads)
		vec_free(&thread->open);
	vec_free(&filter->threads);
	vec_free(&filter->verdicts);
	vec_free(&filter->passed);
}

static bool any_matches(const struct patterns *patterns, const struct trace_method *method)
{
	vec_for_each(pattern, &patterns->list)
		if (trace_method_matches(method, *pattern))
			return true;
	return false;
}

static bool is_chosen(const struct filter_options *options, const struct trace_method *method)
{
	return (!options->functions.list.count || any_matches(&options->functions, method)) &&
	       !any_matches(&options->excluded, method);
}

/* A mark goes with the call that it is about, and a gap is never hidden. */
static bool keeps(struct filter *filter, const struct filter_thread *thread, uint32_t index)
{
	const struct trace_method *method = &filter->catalog->methods.items[index];
	uint8_t *verdict = &filter->verdicts.items[index];

	if (trace_method_is_mark(method))
		return thread->open.count && vec_last(&thread->open)->is_kept;
	if (*verdict == VERDICT_UNKNOWN) {
		bool is_kept =
			trace_method_role(method) == ROLE_GAP || is_chosen(filter->options, method);

		*verdict = is_kept ? VERDICT_KEPT : VERDICT_DROPPED;
	}
	return *verdict == VERDICT_KEPT;
}

static int pass(struct filter *filter, const struct filter_thread *thread, uint64_t time,
		uint32_t method, uint32_t action)
{
	uint64_t cpu = thread->cpu - MIN(thread->cpu, thread->cpu_origin);

	return vec_push(&filter->passed,
			(struct trace_event){ filter->options->on_cpu_clock ? cpu : time, method,
					      action, cpu });
}

static int pass_mark(struct filter *filter, const struct filter_thread *thread, uint64_t time,
		     uint32_t mark)
{
	return pass(filter, thread, time, mark, TRACE_ENTER)
		       ?: pass(filter, thread, time, mark, TRACE_EXIT);
}

/* Moves the thread into the range, and out of it, as the time of its next event passes the ends. */
static int advance(struct filter *filter, struct filter_thread *thread, uint64_t time, uint64_t cpu)
{
	uint64_t since = filter->options->since, until = filter->options->until;

	if (thread->state == THREAD_IS_BEFORE && time >= since) {
		thread->state = THREAD_IS_WITHIN;
		/* The CPU time at `since` is unknown. Its upper bound keeps earlier time out. */
		thread->cpu = thread->cpu_origin =
			since ? MIN(cpu, thread->cpu + (since - thread->time)) : 0;
		vec_for_each(frame, &thread->open) {
			if (!frame->is_kept)
				continue;
			TRY(pass(filter, thread, since, frame->method, TRACE_ENTER));
			TRY(pass_mark(filter, thread, since, filter->began_earlier));
		}
	}
	if (thread->state == THREAD_IS_WITHIN && until && time > until) {
		thread->state = THREAD_IS_AFTER;
		for (size_t i = thread->open.count; i-- > 0;) {
			if (!thread->open.items[i].is_kept)
				continue;
			TRY(pass_mark(filter, thread, until, filter->end_unknown));
			TRY(pass(filter, thread, until, thread->open.items[i].method, TRACE_EXIT));
		}
	}
	return 0;
}

static int take_event(struct filter *filter, struct filter_thread *thread,
		      const struct trace_event *event)
{
	bool is_kept;

	TRY(advance(filter, thread, event->time, event->cpu));
	thread->time = event->time;
	thread->cpu = event->cpu;
	if (event->action == TRACE_ENTER) {
		is_kept = keeps(filter, thread, event->method);
		TRY(check_depth(thread->open.count));
		TRY(vec_push(&thread->open, (struct filter_frame){ event->method, is_kept }));
	} else if (thread->open.count) {
		is_kept = thread->open.items[--thread->open.count].is_kept;
	} else {
		is_kept = filter->catalog->exits_name_methods
				  ? keeps(filter, thread, event->method)
				  : !filter->options->functions.list.count;
	}
	return is_kept && thread->state == THREAD_IS_WITHIN
		       ? pass(filter, thread, event->time, event->method, event->action)
		       : 0;
}

static int flush(struct filter *filter, uint32_t thread)
{
	size_t count = filter->passed.count;

	filter->events_passed += count;
	filter->passed.count = 0;
	return count ? filter->sink.take(filter->sink.context, thread, filter->passed.items, count)
		     : 0;
}

static int take_events(void *context, uint32_t index, const struct trace_event *events,
		       size_t count)
{
	struct filter *filter = context;

	TRY(vec_cover(&filter->threads, index));
	TRY(vec_cover(&filter->verdicts, filter->catalog->methods.count));

	struct filter_thread *thread = &filter->threads.items[index];

	if (thread->state == THREAD_IS_NEW) {
		thread->state =
			filter->options->threads.list.count ? THREAD_IS_LEFT_OUT : THREAD_IS_BEFORE;
		vec_for_each(pattern, &filter->options->threads.list)
			if (thread_matches(&filter->catalog->threads.items[index], *pattern))
				thread->state = THREAD_IS_BEFORE;
	}
	filter->latest = MAX(filter->latest, events[count - 1].time);
	for (size_t i = 0;
	     i < count && (thread->state == THREAD_IS_BEFORE || thread->state == THREAD_IS_WITHIN);
	     i++)
		TRY(take_event(filter, thread, &events[i]));
	return flush(filter, index);
}

struct trace_sink filter_sink(struct filter *filter)
{
	return filter_options_choose_part(filter->options) || filter->options->on_cpu_clock
		       ? (struct trace_sink){ .take = take_events, .context = filter }
		       : filter->sink;
}

int filter_finish(struct filter *filter, uint64_t elapsed)
{
	if (!trace_catalog_runs_to_its_end(filter->catalog))
		return 0;
	for (uint32_t i = 0; i < filter->threads.count; i++) {
		struct filter_thread *thread = &filter->threads.items[i];

		TRY(advance(filter, thread, MAX(filter->latest, elapsed), thread->cpu));
		TRY(flush(filter, i));
	}
	return 0;
}
