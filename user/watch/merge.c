#include "watch/merge.h"

#include <fcntl.h>
#include <string.h>

#include "base/descriptors.h"
#include "base/log.h"
#include "format/trace_file.h"
#include "format/v2.h"
#include "trace/filter.h"
#include "trace/vocabulary.h"
#include "watch/store.h"
#include "watch/summary.h"

#define MAX_MERGED 500

struct merged_thread {
	uint32_t pid, id; /* as the kept traces have them */
	uint64_t time;	  /* of its last event */
	uint32_t depth;
};

struct merging {
	struct trace_catalog catalog;
	struct trace_sink sink;
	struct idmap index_of_method;
	VEC(struct merged_thread) threads;
	/* Of the trace that is being read. */
	const struct trace_catalog *source;
	uint64_t offset;
};

static void merging_deinit(struct merging *merging)
{
	trace_catalog_deinit(&merging->catalog);
	idmap_deinit(&merging->index_of_method);
	vec_free(&merging->threads);
}

static int find_method(struct merging *merging, const struct trace_method *method, uint32_t *index)
{
	uint64_t hash = trace_method_hash(method);

	if (idmap_find(&merging->index_of_method, hash, index))
		return 0;
	*index = (uint32_t)merging->catalog.methods.count;
	TRY(idmap_add(&merging->index_of_method, hash, *index));
	return trace_catalog_add_method(&merging->catalog, method);
}

/* Over weeks an id comes round again, and a track's is only that file's. */
static int find_thread(struct merging *merging, uint32_t source_index, uint32_t *index)
{
	const struct trace_thread *thread = &merging->source->threads.items[source_index];
	uint32_t pid = trace_catalog_pid(merging->source, source_index), id = thread->id;
	bool is_taken = id >= FIRST_TRACK_ID;

	for (*index = 0; *index < merging->threads.count; ++*index) {
		if (merging->threads.items[*index].id == id &&
		    merging->threads.items[*index].pid == pid)
			return 0;
		is_taken |= merging->threads.items[*index].id == id;
	}
	TRY(vec_push(&merging->threads, (struct merged_thread){ .pid = pid, .id = id }));

	struct trace_method origin = { .kind = METHOD_TRACK,
				       .track = { TRACK_ORIGIN,
						  is_taken ? FIRST_TRACK_ID + *index : id, pid,
						  id < FIRST_TRACK_ID ? id : pid, NULL } };

	TRY(trace_catalog_add_recorded_thread(&merging->catalog, origin.track.id, pid,
					      thread->name));
	return trace_catalog_add_track_note(&merging->catalog, *index, &origin);
}

static int put(struct merging *merging, uint32_t index, struct trace_event event)
{
	struct merged_thread *thread = &merging->threads.items[index];

	if (event.action != TRACE_ENTER && !thread->depth)
		return 0;
	thread->depth += event.action == TRACE_ENTER ? 1 : -1;
	event.time = thread->time = MAX(thread->time, event.time);
	return merging->sink.take(merging->sink.context, index, &event, 1);
}

static int take_events(void *context, uint32_t thread, const struct trace_event *events,
		       size_t count)
{
	struct merging *merging = context;
	uint32_t index;

	TRY(find_thread(merging, thread, &index));
	for (const struct trace_event *event = events; event < events + count; event++) {
		struct trace_event moved = { .time = event->time + merging->offset,
					     .action = event->action };

		if (event->action == TRACE_ENTER)
			TRY(find_method(merging, &merging->source->methods.items[event->method],
					&moved.method));
		TRY(put(merging, index, moved));
	}
	return 0;
}

/* Or they would seem to last until the next trace. */
static int end_open_calls(struct merging *merging, uint64_t time)
{
	uint32_t mark;

	TRY(find_method(merging, &(struct trace_method){ .kind = METHOD_END_UNKNOWN }, &mark));
	for (uint32_t i = 0; i < merging->threads.count; i++) {
		while (merging->threads.items[i].depth) {
			TRY(put(merging, i, (struct trace_event){ time, mark, TRACE_ENTER, 0 }));
			TRY(put(merging, i, (struct trace_event){ time, 0, TRACE_EXIT, 0 }));
			TRY(put(merging, i, (struct trace_event){ time, 0, TRACE_EXIT, 0 }));
		}
	}
	return 0;
}

/* How far the traces so far have told of that process. */
static uint64_t covered_until(const struct merging *merging, uint64_t pid)
{
	uint64_t until = 0;

	vec_for_each(thread, &merging->threads)
		until = thread->pid == pid ? MAX(until, thread->time) : until;
	return until;
}

static int add_trace(struct merging *merging, int directory, const char *name)
{
	AUTO_FCLOSE FILE *in = store_open(directory, name);
	CLEANUP(trace_catalog_deinit) struct trace_catalog source = { 0 };
	CLEANUP(filter_deinit) struct filter filter = { 0 };
	AUTO(trace_file) file = NULL;

	if (!in)
		return fail(errno, "cannot open %s: %s", name, strerror(errno));
	TRY(trace_file_open(in, name, &(struct reading_options){ 0 }, &source, &file));

	uint64_t start = trace_catalog_start_date(&source),
		 elapsed = trace_catalog_elapsed(&source),
		 covered = covered_until(merging, trace_catalog_number(&source, KEY_PID));

	if (start + elapsed < trace_catalog_start_date(&merging->catalog) || source.truncated)
		return fail(EINVAL, "%s is cut off, or older than the summary", name);
	merging->source = &source;
	merging->offset = start - MIN(start, trace_catalog_start_date(&merging->catalog));

	struct filter_options unseen = { .since = covered - MIN(covered, merging->offset) };

	TRY(filter_init(&filter, &unseen, &source,
			(struct trace_sink){ .take = take_events, .context = merging }));

	int result = trace_file_read(file, filter_sink(&filter)) ?: filter_finish(&filter, elapsed);

	return end_open_calls(merging, merging->offset + elapsed) ?: result;
}

static int copy_summary(struct merging *merging, int directory, const char *path)
{
	AUTO_FCLOSE FILE *in = store_open(directory, SUMMARY_FILE);
	CLEANUP(trace_catalog_deinit) struct trace_catalog summary = { 0 };
	AUTO(trace_file) file = NULL;

	if (!in)
		return fail(errno,
			    "cannot open " SUMMARY_FILE
			    " in the directory %s: %s; name a trace, or a directory that 'tracer "
			    "watch' has written",
			    path, strerror(errno));
	TRY(trace_file_open(in, SUMMARY_FILE, &(struct reading_options){ 0 }, &summary, &file));
	vec_for_each(note, &summary.methods)
		TRY(trace_catalog_add_method(&merging->catalog, note));
	vec_for_each(line, &summary.summary)
		TRY(trace_catalog_add_text(&merging->catalog, line->key, line->value));
	return 0;
}

static int add_traces(struct merging *merging, int directory)
{
	AUTO_VEC struct kept_files files = { 0 };

	TRY(kept_files_list(directory, &files));

	size_t not_read = files.list.count - MIN(files.list.count, MAX_MERGED);

	for (size_t i = not_read; i < files.list.count; i++) {
		int result = add_trace(merging, directory, files.list.items[i].name);

		if (result == -ENOMEM)
			return result;
		if (result < 0)
			log_debug("%s", error_message());
		not_read += result < 0;
	}
	return trace_catalog_set_number(&merging->catalog, KEY_TRACES_NOT_READ, not_read);
}

int merge_directory(const char *path, FILE **merged)
{
	AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(merging_deinit) struct merging merging = { 0 };
	AUTO(v2_writer) writer = NULL;

	if (directory < 0)
		return fail(errno, "cannot open %s: %s; run this as its owner", path,
			    strerror(errno));
	TRY(copy_summary(&merging, directory, path));
	TRY(memory_file_open(merged));
	TRY(v2_writer_create(*merged, path, &merging.catalog, &writer));
	merging.sink = v2_writer_sink(writer);
	TRY(add_traces(&merging, directory));
	TRY(v2_writer_finish(writer));
	rewind(*merged);
	return 0;
}
