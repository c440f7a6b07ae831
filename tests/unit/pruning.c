/* What a recording keeps of the threads that have ended. */
#include "report/pruning.h"

#include "base/clock.h"
#include "explain/timeline.h"
#include "format/trace_file.h"
#include "format/v2.h"
#include "traces.h"

#define THREADS 30000
#define CALLS_PER_THREAD 40
#define SLOWEST 12345
#define FIRST_TID 100

static struct track_numbers numbers;

struct recorder {
	struct trace_catalog catalog;
	struct analysis analysis;
	struct live live;
	struct v2_writer *writer;
	size_t max_threads;
};

static int take_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	struct recorder *recorder = context;
	struct trace_sink sinks[] = { v2_writer_sink(recorder->writer),
				      analysis_sink(&recorder->analysis),
				      live_sink(&recorder->live) };

	recorder->max_threads = MAX(recorder->max_threads, recorder->catalog.threads.count);
	for (size_t i = 0; i < ARRAY_SIZE(sinks); i++)
		TRY(sinks[i].take(sinks[i].context, thread, events, count));
	return 0;
}

static void prune(void *context, struct thread_pruning *pruning)
{
	struct recorder *recorder = context;

	cr_assert_eq(v2_writer_flush(recorder->writer), 0);
	prune_ended_threads(&recorder->catalog, &recorder->analysis, &recorder->live, pruning);
}

/* Each is of a process of its own, so it has a track line. */
static int run_thread(struct track_sink sink, uint32_t number, uint32_t function)
{
	struct track track = { .pid = FIRST_TID + number,
			       .tid = FIRST_TID + number,
			       .is_thread = true,
			       .has_ended = true };
	struct ring_event events[2 * CALLS_PER_THREAD];

	snprintf(track.name, sizeof(track.name), "t%u", number);
	for (uint64_t i = 0; i < ARRAY_SIZE(events); i++)
		events[i] = (struct ring_event){ number * SECOND + i * (number == SLOWEST ? 9 : 1),
						 function, i % 2 ? EVENT_EXIT : EVENT_ENTRY };
	track_numbers_assign(&numbers, &track);
	TRY(sink.add(sink.context, &track, events, ARRAY_SIZE(events)));
	return track_numbers_release(&numbers, &track);
}

/* One thread is in a single call from a third of the way to the end. */
static void run_threads(struct labels *labels, struct track_sink sink)
{
	struct track lasting = { .pid = 7, .tid = 7, .name = "lasting", .is_thread = true };
	struct ring_event event = { THREADS / 3 * SECOND, 0, EVENT_ENTRY };

	labels_add(labels, &(struct trace_method){ .text = { "app", "f", "()", "a.c", 1 } },
		   &event.function);
	for (uint32_t i = 0; i < THREADS; i++) {
		if (i == THREADS / 3) {
			track_numbers_assign(&numbers, &lasting);
			cr_assert_eq(sink.add(sink.context, &lasting, &event, 1), 0);
		}
		if (run_thread(sink, i, event.function) < 0)
			cr_assert_fail("%s", error_message());
	}
	vec_free(&numbers.free);
	event = (struct ring_event){ THREADS * SECOND, 0, EVENT_EXIT };
	cr_assert_eq(sink.add(sink.context, &lasting, &event, 1), 0);
}

static void assert_slowest_are_named(struct analysis *analysis)
{
	cr_assert_eq(analysis_finish(analysis), 0);

	const struct call *calls = analysis->longest.items;
	const struct trace_thread *threads = analysis->catalog->threads.items;

	cr_assert_str_eq(threads[calls[0].thread].name, "lasting");
	cr_assert_eq(calls[0].duration, (THREADS - THREADS / 3) * SECOND);
	cr_assert_str_eq(threads[calls[1].thread].name, "t12345");
	cr_assert_eq(trace_catalog_pid(analysis->catalog, calls[1].thread), FIRST_TID + SLOWEST);
	cr_assert_eq(analysis->functions.items[0].calls, THREADS * CALLS_PER_THREAD + 1);
}

static void assert_file_is_whole(FILE *file)
{
	CLEANUP(trace_catalog_deinit) struct trace_catalog catalog = { 0 };
	CLEANUP(analysis_deinit) struct analysis analysis;

	analysis_init(&analysis, &catalog);
	cr_assert(fseek(file, 0, SEEK_SET) == 0 &&
		  trace_read(file, "", &catalog, analysis_sink(&analysis)) == 0);
	cr_assert_eq(catalog.threads.count, THREADS + 1);
	for (size_t i = 0; i < catalog.threads.count; i++)
		if (catalog.threads.items[i].id >= FIRST_TID &&
		    (trace_catalog_pid(&catalog, i) != catalog.threads.items[i].id ||
		     catalog.threads.items[i].name[0] != 't'))
			cr_assert_fail("thread %zu", i);
	assert_slowest_are_named(&analysis);
}

Test(pruning, ended_threads_are_forgotten_and_the_file_and_the_report_lack_nothing)
{
	CLEANUP(labels_deinit) struct labels labels;
	AUTO_FCLOSE FILE *file = tmpfile();
	AUTO(timeline) timeline = NULL;
	struct recorder recorder = { 0 };
	struct timeline_config config = {
		&labels, &recorder.catalog, { take_events, &recorder, NULL, prune }, 7
	};

	analysis_init(&recorder.analysis, &recorder.catalog);
	live_init(&recorder.live, &recorder.catalog, 0, false);
	cr_assert(labels_init(&labels, NULL) == 0 && timeline_create(&config, &timeline) == 0 &&
		  v2_writer_create(file, "", &recorder.catalog, &recorder.writer) == 0);
	run_threads(&labels, timeline_sink(timeline));
	cr_assert_lt(recorder.max_threads, THREADS / 3);
	cr_assert_lt(recorder.catalog.track_lines.count, THREADS / 3);
	cr_assert_eq(numbers.last, 2);
	assert_slowest_are_named(&recorder.analysis);
	cr_assert_eq(v2_writer_finish(recorder.writer), 0);
	assert_file_is_whole(file);
	v2_writer_destroy(recorder.writer);
	live_deinit(&recorder.live);
	analysis_deinit(&recorder.analysis);
	trace_catalog_deinit(&recorder.catalog);
}

static int name_waker(struct labels *labels, int waker, uint64_t wait_ns)
{
	struct trace_method blocked = { .kind = METHOD_BLOCKED,
					.wait = { .relation = RELATION_WOKEN_BY,
						  .other_tid = (uint32_t)waker } };

	return labels_add_waker(labels, &blocked, wait_ns, &(uint32_t){ 0 });
}

Test(pruning, of_very_many_wakers_only_those_of_long_waits_are_named_and_the_rest_counted)
{
	CLEANUP(labels_deinit) struct labels labels;
	uint64_t named = 0;

	cr_assert_eq(labels_init(&labels, NULL), 0);
	for (int waker = 0; waker < THREADS; waker++)
		named += name_waker(&labels, waker, 3 * MILLISECOND) == 1;
	cr_assert_eq(named, 2048);
	cr_assert_eq(labels.wakers_left_out, THREADS - named);
	cr_assert_eq(name_waker(&labels, 5, 0), true);
	cr_assert_eq(name_waker(&labels, THREADS, SECOND), true);
}
