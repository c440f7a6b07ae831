/* The way from a recording's events to a file: the backlog, the size limit and the spool. */
#include <fcntl.h>

#include "analysis/analysis.h"
#include "explain/backlog.h"
#include "explain/timeline.h"
#include "format/trace_file.h"
#include "format/v2.h"
#include "random.h"
#include "session/spool.h"
#include "traces.h"

#define TRACKS 5

/* Returns how many events it gave. */
static size_t give_random_runs(uint64_t seed, struct labels *labels, struct track_sink sink)
{
	uint32_t depths[TRACKS] = { 0 };
	uint64_t time = 1;
	size_t given = 0;

	for (int run = 0; run < 200; run++) {
		uint32_t index = (uint32_t)random_below(&seed, TRACKS);
		struct track track = { .serial = index + 1,
				       .pid = 7,
				       .tid = 7 + index,
				       .name = "worker",
				       .is_thread = true };
		struct ring_event events[40];
		size_t count = 1 + random_below(&seed, 40);

		for (size_t i = 0; i < count; i++) {
			bool enters = !depths[index] || random_below(&seed, 20) < 11;

			time += random_next(&seed) >> (30 + random_below(&seed, 33));
			events[i] =
				(struct ring_event){ time, 0, enters ? EVENT_ENTRY : EVENT_EXIT };
			depths[index] += enters ? 1 : -1;
			labels_add(labels,
				   &(struct trace_method){
					   .text = { "app", "a_function_with_a_long_name", "()",
						     "a.c", (int)random_below(&seed, 500) } },
				   &events[i].function);
		}
		cr_assert_eq(sink.add(sink.context, &track, events, count), 0);
		given += count;
	}
	return given;
}

Test(output, a_size_limit_is_kept_and_leaves_no_call_open)
{
	for (uint64_t seed = 0; seed < 60; seed++) {
		CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 }, read = { 0 };
		CLEANUP(labels_deinit) struct labels labels;
		CLEANUP(analysis_deinit) struct analysis analysis;
		AUTO_FCLOSE FILE *file = tmpfile();
		AUTO(v2_writer) writer = NULL;
		AUTO(timeline) timeline = NULL;
		uint64_t limit = 500 + seed * 400;

		analysis_init(&analysis, &read);
		cr_assert(labels_init(&labels, NULL) == 0 &&
			  v2_writer_create(file, "", &catalog, &writer) == 0 &&
			  timeline_create(&(struct timeline_config){ &labels, &catalog,
								     v2_writer_sink(writer), 7,
								     NULL, limit },
					  &timeline) == 0);
		give_random_runs(seed, &labels, timeline_sink(timeline));
		cr_assert(timeline_totals(timeline).is_full && v2_writer_flush(writer) == 0);
		cr_assert_leq(ftell(file), (long)limit);
		cr_assert_geq(ftell(file), (long)limit * 2 / 3 - 400);
		cr_assert(v2_writer_finish(writer) == 0 && fseek(file, 0, SEEK_SET) == 0 &&
			  trace_read(file, "", &read, analysis_sink(&analysis)) == 0);
		vec_for_each(thread, &analysis.builder.threads)
			cr_assert_eq(thread->open.count, 0);
	}
}

#define LONG_RUN 40000

static uint32_t random_kind(uint64_t *seed, uint32_t depth, size_t one_odd_in)
{
	static const uint32_t endings[] = { EVENT_END_UNKNOWN, EVENT_UNWOUND },
			      others[] = { EVENT_BEGAN_EARLIER, EVENT_GAP, EVENT_GAP_END };
	bool ends = depth && random_below(seed, 2);

	if (random_below(seed, one_odd_in))
		return ends ? EVENT_EXIT : EVENT_ENTRY;
	return ends ? endings[random_below(seed, 2)] : others[random_below(seed, 3)];
}

/* Longer than the timeline's batch, and with every kind of event. */
static void give_long_run(uint64_t seed, struct labels *labels, struct track_sink sink)
{
	AUTO_FREE struct ring_event *events = calloc(LONG_RUN, sizeof(*events));
	struct track track = { .serial = 1, .pid = 7, .tid = 7, .is_thread = true };
	size_t one_odd_in = seed % 2 ? 5 : LONG_RUN;
	uint32_t depth = 0, functions[50];

	for (int i = 0; i < (int)ARRAY_SIZE(functions); i++)
		labels_add(labels, &(struct trace_method){ .text = { "app", "f", "()", "a.c", i } },
			   &functions[i]);
	for (size_t i = 0; i < LONG_RUN; i++) {
		events[i].time = 1000 + 100 * i + random_below(&seed, 100);
		events[i].cpu = 50 * i + random_below(&seed, 100);
		events[i].function = functions[random_below(&seed, ARRAY_SIZE(functions))];
		events[i].kind = random_kind(&seed, depth, one_odd_in);
		depth += event_begins_call(&events[i]) - event_ends_call(&events[i]);
	}
	cr_assert_eq(sink.add(sink.context, &track, events, LONG_RUN), 0);
}

struct given_events {
	VEC(struct trace_event) list;
};

static int keep_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	(void)thread;
	for (size_t i = 0; i < count; i++)
		TRY(vec_push(&((struct given_events *)context)->list, events[i]));
	return 0;
}

static uint64_t translate_long_run(uint64_t seed, uint64_t limit, struct given_events *given)
{
	CLEANUP(trace_catalog_deinit)
	struct trace_catalog catalog = { .start_ns = 1000, .clock = CLOCK_IS_DUAL };
	CLEANUP(labels_deinit) struct labels labels;
	AUTO(timeline) timeline = NULL;
	struct timeline_config config = {
		&labels, &catalog, { keep_events, given }, 7, NULL, limit
	};

	cr_assert(labels_init(&labels, NULL) == 0 && timeline_create(&config, &timeline) == 0);
	give_long_run(seed, &labels, timeline_sink(timeline));
	return timeline_totals(timeline).latest;
}

/* Without a limit, plain events take a shorter way. */
Test(output, a_size_limit_that_is_not_reached_changes_no_event)
{
	for (uint64_t seed = 0; seed < 10; seed++) {
		AUTO_VEC struct given_events unlimited = { 0 }, limited = { 0 };

		cr_assert_eq(translate_long_run(seed, 0, &unlimited),
			     translate_long_run(seed, UINT32_MAX, &limited));
		cr_assert_geq(limited.list.count, LONG_RUN);
		cr_assert_eq(unlimited.list.count, limited.list.count);
		cr_assert_arr_eq(unlimited.list.items, limited.list.items,
				 limited.list.count * sizeof(struct trace_event));
	}
}

struct depths {
	int of_track[TRACKS + 1];
	size_t events, earlier;
};

static int follow_depths(void *context, const struct track *track, const struct ring_event *events,
			 size_t count)
{
	struct depths *depths = context;

	for (size_t i = 0; i < count; i++) {
		depths->of_track[track->serial] += event_begins_call(&events[i]) ? 1 : -1;
		*(events[i].kind == EVENT_BEGAN_EARLIER ? &depths->earlier : &depths->events) += 1;
		if (depths->of_track[track->serial] < 0)
			cr_assert_fail("an exit has no entry");
	}
	return 0;
}

static int add_to_backlog(void *backlog, const struct track *track, const struct ring_event *events,
			  size_t count)
{
	return backlog_add(backlog, track, events, count);
}

Test(output, a_backlog_forgets_its_oldest_events_and_not_the_calls_that_they_left_open)
{
	for (uint64_t seed = 0; seed < 30; seed++) {
		CLEANUP(labels_deinit) struct labels labels;
		AUTO(backlog) backlog = NULL;
		struct depths all = { 0 }, kept = { 0 };

		cr_assert(labels_init(&labels, NULL) == 0 &&
			  backlog_create(100 + seed * 50, &backlog) == 0);
		give_random_runs(seed, &labels, (struct track_sink){ follow_depths, &all });
		give_random_runs(seed, &labels, (struct track_sink){ add_to_backlog, backlog });
		cr_assert_eq(backlog_replay(backlog, (struct track_sink){ follow_depths, &kept }),
			     0);
		cr_assert_arr_eq(kept.of_track, all.of_track, sizeof(all.of_track));
		cr_assert_eq(kept.events + backlog_forgotten(backlog), all.events);
		cr_assert(kept.earlier && kept.events <= 100 + seed * 50);
	}
}

Test(output, a_spool_takes_what_a_pipe_will_not_and_says_so_and_loses_nothing)
{
	AUTO(spool) spool = NULL;
	uint32_t written = 0, word;
	int ends[2];

	cr_assert(pipe2(ends, O_CLOEXEC) == 0 && spool_create(ends[1], -1, &spool) == 0);
	for (; spool_has_room(spool); written++)
		fwrite(&written, sizeof(written), 1, spool_stream(spool));
	cr_assert_eq(fflush(spool_stream(spool)), 0);

	AUTO_FCLOSE FILE *reader = fdopen(ends[0], "r");

	for (uint32_t i = 0; i < written; i++)
		if (fread(&word, sizeof(word), 1, reader) != 1 || word != i)
			cr_assert_fail("word %u", i);
	cr_assert(spool_wait(spool) == 0 && spool_has_room(spool));
}
