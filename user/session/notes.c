#include "session/notes.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/version.h"
#include "explain/request_text.h"
#include "trace/vocabulary.h"

#define CLOCK_READINGS 1000

struct number_line {
	const char *key;
	uint64_t value;
	bool is_absent;
};

static uint64_t parts_per_million(double share)
{
	return (uint64_t)(share * 1e6 + 0.5);
}

/* `note` has its kind and values, and gets the function's names. */
static int add_function_note(struct timeline *timeline, const struct planned_function *function,
			     struct trace_method note)
{
	struct function_name name;

	planned_function_name(function, &name);
	note.text = (struct method_text){ .module = function->module->name,
					  .name = name.name,
					  .signature = name.signature };
	return timeline_note(timeline, &note);
}

struct muted_function {
	double cost;
	uint32_t index;
};

static int compare_muted(const void *left, const void *right)
{
	const struct muted_function *a = left, *b = right;

	return COMPARE(b->cost, a->cost) ?: COMPARE(a->index, b->index);
}

static int add_muted(const struct recording *recording, struct timeline *timeline)
{
	const struct governor *governor = governor_loop_governor(recording->loop);
	AUTO_VEC VEC(struct muted_function) muted = { 0 };

	for (uint32_t i = 0; governor && i < recording->plan->settled; i++)
		if (governor_ever_muted(governor, i))
			TRY(vec_push(
				&muted,
				(struct muted_function){
					meter_function_cost(recording_meter(recording), i), i }));
	vec_sort(&muted, compare_muted);
	vec_for_each(entry, &muted) {
		uint64_t ppm = parts_per_million(governor_muted_share(governor, entry->index));
		struct trace_method note = { .kind = METHOD_MUTED,
					     .muted_ppm = (uint32_t)MIN(ppm, INT32_MAX) };

		TRY(add_function_note(timeline, &recording->plan->functions.items[entry->index],
				      note));
	}
	return 0;
}

static int add_skipped_and_modules(const struct plan *plan, struct timeline *timeline)
{
	for (size_t i = 0; i < plan->settled; i++) {
		const struct planned_function *function = &plan->functions.items[i];
		struct trace_method note = { .kind = METHOD_SKIPPED,
					     .skip_reason = skip_reason(function->skip) };

		if (function->is_selected && function->skip)
			TRY(add_function_note(timeline, function, note));
	}
	vec_for_each(file, &plan->files) {
		const struct module *module = file->module;
		struct trace_method note = { .kind = METHOD_MODULE,
					     .text.module = module->name,
					     .file = { module->path, module->file.build_id } };

		TRY(timeline_note(timeline, &note));
	}
	return 0;
}

static int add_numbers(struct trace_catalog *catalog, const struct number_line *lines, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!lines[i].is_absent)
			TRY(trace_catalog_add_number(catalog, lines[i].key, lines[i].value));
	return 0;
}

static int add_settings(const struct recording *recording, const struct trace_ending *ending,
			pid_t pid, const char *target_command)
{
	const struct recording_options *options = &recording->options;
	const struct programs_settings *settings = &recording->programs->config.settings;
	char command[1024], target[sizeof(recording->target_command) + sizeof(HIDDEN)];

	request_text_clean(options->command_line, command, sizeof(command));
	request_text_clean(target_command, target, sizeof(target));

	const char *const texts[][2] = {
		{ KEY_OVERFLOW, ending->timeline && timeline_totals(ending->timeline).is_full
					? "true"
					: "false" },
		{ KEY_CLOCK, trace_clock_name(options->clock) },
		{ KEY_VM, "tracer" },
		{ KEY_STREAMING,
		  options->mode == MODE_STREAM && !ending->is_snapshot ? "true" : "false" },
		{ KEY_BACKEND, recording->plan ? options->backend->name : NULL },
		{ KEY_VERSION, TRACER_VERSION },
		{ KEY_COMMAND, command },
		{ KEY_TARGET, target },
		{ KEY_MODE, mode_name(options->mode) },
	};
	const struct number_line numbers[] = {
		{ KEY_FORMAT, TRACER_FORMAT_VERSION, false },
		{ KEY_PRIVATE, true, !options_keep_data(options) },
		{ KEY_WHOLE_RUN, true,
		  !recording->is_launched || !ending->drained.process_ended_at },
		{ KEY_PID, (uint64_t)pid, false },
		{ KEY_BUFFER, settings->ring_mask + 1, !recording->plan },
		{ KEY_THRESHOLD, options->threshold_ns, !settings->filter },
		{ KEY_INTERVAL, settings->tick_ns, !settings->tick_ns },
		{ KEY_BUDGET, parts_per_million(options->budget), options->budget <= 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (texts[i][1])
			TRY(trace_catalog_add_text(ending->catalog, texts[i][0],
						   *texts[i][1] ? texts[i][1] : "?"));
	return add_numbers(ending->catalog, numbers, ARRAY_SIZE(numbers));
}

/* The cost of one reading. It stands in for BPF's, which uses the same clock source. */
static uint64_t time_clock_reading(void)
{
	uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);

	for (int i = 0; i < CLOCK_READINGS; i++)
		clock_read(CLOCK_MONOTONIC);
	return MAX((clock_read(CLOCK_THREAD_CPUTIME_ID) - start) / CLOCK_READINGS, 1);
}

static int add_times(const struct recording *recording, const struct trace_ending *ending)
{
	uint64_t start = ending->catalog->start_ns, elapsed = ending->time - start;
	/* A process that has ended pays nothing for the removal of its probes. */
	uint64_t detach_ns = recording->left_at && !ending->drained.process_ended_at
				     ? recording->left_at - recording->end
				     : 0;
	bool is_mostly_sampling = meter_is_mostly_sampling(recording_meter(recording));
	const struct number_line numbers[] = {
		{ KEY_ELAPSED, elapsed, false },
		{ KEY_CLOCK_COST,
		  time_clock_reading() * (recording->options.clock == CLOCK_IS_WALL ? 1 : 2),
		  false },
		{ KEY_END_TIME, ending->time, false },
		{ KEY_END_COUNTER, elapsed, false },
		{ KEY_END_DATE, clock_read(CLOCK_REALTIME) - (clock_now() - ending->time), false },
		{ KEY_OVERHEAD,
		  parts_per_million(meter_share(recording_meter(recording),
						ending->time + detach_ns - recording->exposed_at)),
		  false },
		{ KEY_MOSTLY_SAMPLING, 1, !is_mostly_sampling },
		{ KEY_ATTACH_TIME, start - recording->exposed_at, !recording->plan },
		{ KEY_DETACH_TIME, detach_ns, !recording->plan },
	};

	return add_numbers(ending->catalog, numbers, ARRAY_SIZE(numbers));
}

static int add_probes(const struct recording *recording, struct trace_catalog *catalog)
{
	const struct programs *programs = recording->programs;
	const struct plan *plan = recording->plan;
	const struct planned_function *costliest = meter_costliest(recording_meter(recording));
	struct function_name name;
	uint64_t kept = 0, collections = 0;
	bool has_collector = false;

	for (size_t i = 0; i < plan->settled; i++) {
		const struct planned_function *function = &plan->functions.items[i];
		bool is_collector = function->span && strcmp(function->span->name, "gc") == 0;

		kept += function->is_kept && planned_function_is_traced(function);
		collections += is_collector ? programs->functions[i].spans : 0;
		has_collector |= is_collector;
	}

	const struct number_line numbers[] = {
		{ KEY_TRACED, plan_traced_count(plan), false },
		{ KEY_KEPT, kept, false },
		{ KEY_NAMELESS, plan->left_out.nameless, false },
		{ KEY_LEFT_TO_SAMPLES, plan->left_out.only_sampled, !plan->left_out.only_sampled },
		{ KEY_COST_EMULATED, programs_hit_cost(programs, SITE_EMULATED), false },
		{ KEY_COST_STEPPED, programs_hit_cost(programs, SITE_STEPPED), false },
		{ KEY_COST_RETURN, programs_hit_cost(programs, SITE_RETURN_PROBE),
		  !plan_uses_return_probes(plan) },
		{ KEY_COLLECTIONS, collections, !has_collector },
	};

	if (costliest) {
		planned_function_name(costliest, &name);
		TRY(trace_catalog_add_text(catalog, KEY_COSTLIEST, name.name));
	}
	return add_numbers(catalog, numbers, ARRAY_SIZE(numbers));
}

static int add_plan_locked(const struct recording *recording, const struct trace_ending *ending)
{
	TRY(add_muted(recording, ending->timeline));
	TRY(add_skipped_and_modules(recording->plan, ending->timeline));
	return add_probes(recording, ending->catalog);
}

/* Takes the lock, as another thread may be adding to the plan. */
static int add_plan(const struct recording *recording, const struct trace_ending *ending)
{
	pthread_mutex_lock(&recording->plan->lock);

	int result = add_plan_locked(recording, ending);

	pthread_mutex_unlock(&recording->plan->lock);
	return result;
}

static int add_counts(const struct recording *recording, const struct trace_ending *ending)
{
	const struct counter_list *counters = &recording->options.counters;
	uint64_t counts[MAX_COUNTERS];
	char text[COUNTS_TEXT_SIZE];

	for (size_t i = 0; i < counters->count; i++)
		counts[i] = ending->drained.counts[i] + hooks_unplaced_count(recording->hooks, i);
	counter_list_format(counters, counts, text);
	return counters->count ? trace_catalog_add_text(ending->catalog, KEY_COUNTS, text) : 0;
}

uint64_t notes_lost_events(const struct recording *recording, const struct drain_totals *drained)
{
	return drained->too_deep + drained->ring_full + drained->no_memory +
	       programs_totals(recording->programs).slotless_events;
}

static int add_totals(const struct recording *recording, const struct trace_ending *ending)
{
	const struct programs_settings *settings = &recording->programs->config.settings;
	const struct drain_totals *drained = &ending->drained;
	struct programs_totals kernel = programs_totals(recording->programs);
	struct follower_totals follower = follower_totals(recording->follower);
	struct interval whole = { ending->catalog->start_ns, ending->time };
	struct timeline_totals timeline = timeline_totals(ending->timeline);
	struct explainer_totals sampled = explainer_totals(recording->explainer);
	uint64_t throttled = hooks_throttled_ticks(recording->hooks);
	const struct number_line numbers[] = {
		{ KEY_RECORDS, timeline.events, false },
		{ KEY_LOST, notes_lost_events(recording, drained), false },
		{ KEY_LOST_TOO_DEEP, drained->too_deep, false },
		{ KEY_LOST_RING_FULL, drained->ring_full, false },
		{ KEY_LOST_NO_MEMORY, drained->no_memory + kernel.slotless_events, false },
		{ KEY_OVERWRITTEN, drained->overwritten, false },
		{ KEY_UNPROBED,
		  recording->set ? intervals_cover(probe_set_gaps(recording->set), whole) : 0,
		  false },
		{ KEY_ONLY_SAMPLED, follower.only_sampled, !settings->explains },
		{ KEY_TRACED, 0, recording->plan || !settings->filter },
		{ KEY_WARNINGS_LEFT_OUT, recording->warnings.left_out,
		  !recording->warnings.left_out },
		{ KEY_PROCESSES, follower.processes, false },
		{ KEY_CHILDREN, follower.not_followed + kernel.lost_fork_events, false },
		{ KEY_UNKNOWN_ENDS, drained->unknown_ends, false },
		{ KEY_UNREAD_TRACKS, drained->unread_tracks, !drained->unread_tracks },
		{ KEY_EVENTS_LEFT_OUT, timeline.events_left_out, !recording->options.largest_file },
		{ KEY_NOTES_LEFT_OUT, timeline.notes_left_out, !recording->options.largest_file },
		{ KEY_STACKS, sampled.stacks, !settings->tick_ns },
		{ KEY_STACKS_CUT_SHORT, sampled.cut_short, !settings->tick_ns },
		{ KEY_STACKS_LOST, sampled.thinned + kernel.lost_samples + throttled,
		  !settings->tick_ns },
		{ KEY_STACKS_THROTTLED, throttled, !settings->tick_ns },
		{ KEY_WAKERS_LEFT_OUT, recording->labels.wakers_left_out,
		  !recording->labels.wakers_left_out },
		{ KEY_ALLOCATIONS, drained->allocations, !settings->counts_allocations },
		{ KEY_ALLOCATED, drained->allocated_bytes, !settings->counts_allocations },
		{ KEY_TRIGGERS_PASSED, recording->programs->trigger_state->passed_over,
		  !settings->has_triggers },
	};

	return add_numbers(ending->catalog, numbers, ARRAY_SIZE(numbers));
}

static int add_warnings(const struct warnings *warnings, struct timeline *timeline)
{
	for (size_t i = 0; i < warnings_count(warnings); i++) {
		const struct warning *warning = &warnings->items[i];
		struct trace_method note = { .kind = METHOD_WARNING,
					     .warning = { warning->kind, warning->text } };

		TRY(timeline_note(timeline, &note));
	}
	return 0;
}

static int add_incident_note(void *timeline, const struct trace_method *note)
{
	return timeline_note(timeline, note);
}

static int add_incidents(const struct recording *recording, const struct trace_ending *ending)
{
	const struct incidents *incidents = &recording->incidents;
	uint64_t lost = programs_totals(recording->programs).lost_work_records;
	struct usual_time requests;

	TRY(programs_usual_request(recording->programs, &requests));

	const struct number_line numbers[] = {
		{ KEY_REQUESTS, requests.count, false },
		{ KEY_INCIDENTS, incidents->list.count, false },
		{ KEY_INCIDENTS_LEFT_OUT, incidents->left_out, false },
		{ KEY_WORK_LOST, lost, false },
		{ KEY_SPOT_CHECKS, recording->checker ? checker_count(recording->checker) : 0,
		  !recording->checker },
	};

	TRY(incidents_write_notes(incidents, ending->catalog->start_ns, add_incident_note,
				  ending->timeline));
	return add_numbers(ending->catalog, numbers, ARRAY_SIZE(numbers));
}

int notes_add(const struct recording *recording, const struct trace_ending *ending)
{
	TRY(add_warnings(&recording->warnings, ending->timeline));
	TRY(add_settings(recording, ending, recording->target, recording->target_command));
	if (recording->programs->config.settings.explains)
		TRY(add_incidents(recording, ending));
	if (recording->plan)
		TRY(add_plan(recording, ending));
	TRY(add_times(recording, ending));
	TRY(add_counts(recording, ending));
	return add_totals(recording, ending);
}

int notes_add_for_summary(const struct recording *recording, struct trace_catalog *catalog)
{
	struct programs_totals kernel = programs_totals(recording->programs);
	struct explainer_totals sampled = explainer_totals(recording->explainer);
	const struct number_line numbers[] = {
		{ KEY_TRACED, 0, false },
		{ KEY_STACKS, sampled.stacks, false },
		{ KEY_STACKS_CUT_SHORT, sampled.cut_short, false },
		{ KEY_STACKS_LOST,
		  sampled.thinned + kernel.lost_samples + hooks_throttled_ticks(recording->hooks),
		  false },
		{ KEY_WORK_LOST, kernel.lost_work_records, false },
		{ KEY_OVERHEAD,
		  parts_per_million(meter_share(recording_meter(recording),
						clock_now() - recording->exposed_at)),
		  false },
	};

	TRY(add_settings(recording, &(struct trace_ending){ .catalog = catalog }, 0, ""));
	return add_numbers(catalog, numbers, ARRAY_SIZE(numbers));
}

int notes_add_for_watch(const struct recording *recording, const struct trace_ending *ending,
			const struct incidents *incidents, pid_t pid)
{
	const struct number_line numbers[] = {
		{ KEY_INCIDENTS, incidents->list.count, false },
		{ KEY_INCIDENTS_LEFT_OUT, incidents->left_out, false },
		{ KEY_RECORDS, timeline_totals(ending->timeline).events, false },
		{ KEY_TRACED, 0, false },
	};
	char command[sizeof(recording->target_command)] = "";

	process_command_line(pid, command, sizeof(command));
	TRY(add_warnings(&recording->warnings, ending->timeline));
	TRY(add_settings(recording, ending, pid, command));
	TRY(incidents_write_notes(incidents, ending->catalog->start_ns, add_incident_note,
				  ending->timeline));
	TRY(add_times(recording, ending));
	return add_numbers(ending->catalog, numbers, ARRAY_SIZE(numbers));
}
