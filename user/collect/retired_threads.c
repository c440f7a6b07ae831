#include "collect/retired_threads.h"

#include "base/error.h"

struct retired_thread {
	struct retired_thread *next;
	struct track track;
	struct history history;
};

static uint64_t size_of(const struct retired_thread *thread)
{
	return sizeof(*thread) + thread->history.events.capacity * sizeof(struct ring_event);
}

static void forget_oldest(struct retired_threads *threads)
{
	struct retired_thread *thread = threads->oldest;

	threads->oldest = thread->next;
	threads->bytes -= size_of(thread);
	history_deinit(&thread->history);
	free(thread);
}

void retired_threads_deinit(struct retired_threads *threads)
{
	while (threads->oldest)
		forget_oldest(threads);
}

int retired_threads_add(struct retired_threads *threads, const struct track *track,
			struct history *history)
{
	struct retired_thread *thread = malloc(sizeof(*thread));

	if (!thread)
		return fail_memory();
	*thread = (struct retired_thread){ .track = *track, .history = *history };
	*history = (struct history){ 0 };
	*(threads->oldest ? &threads->newest->next : &threads->oldest) = thread;
	threads->newest = thread;
	threads->bytes += size_of(thread);
	return 0;
}

int retired_threads_trim(struct retired_threads *threads, uint64_t room,
			 struct track_numbers *numbers, uint64_t *overwritten)
{
	while (threads->oldest && threads->bytes > room) {
		*overwritten += threads->oldest->history.events.count;
		TRY(track_numbers_release(numbers, &threads->oldest->track));
		forget_oldest(threads);
	}
	return 0;
}

int retired_threads_copy(const struct retired_threads *threads, struct batch_sink sink)
{
	for (const struct retired_thread *thread = threads->oldest; thread; thread = thread->next)
		TRY(sink.add(sink.context, &(struct batch){ .thread.track = &thread->track,
							    .measured = &thread->history }));
	return 0;
}
