#include "collect/goroutine_tracks.h"

#include "base/clock.h"
#include "base/error.h"

static const struct history no_calls;

void goroutine_tracks_deinit(struct goroutine_tracks *tracks)
{
	vec_free(&tracks->free_indexes);
}

int goroutine_track_create(struct goroutine_tracks *tracks, uint32_t pid, uint32_t tid,
			   struct goroutine_track **out)
{
	struct goroutine_track *track = *out = malloc(sizeof(*track));

	if (!track)
		return fail_memory();
	*track = (struct goroutine_track){
		.index = tracks->free_indexes.count
				 ? tracks->free_indexes.items[--tracks->free_indexes.count]
				 : FIRST_SLOTLESS_INDEX + tracks->index_count++,
		.track = { .pid = pid, .tid = tid, .name = "goroutine" },
		.slot = { .state = SLOT_RUNNING,
			  .pid = pid,
			  .tid = tid,
			  .stack_kind = STACK_GOROUTINE,
			  .watch.unprobed_since = 1 },
	};
	track_numbers_assign(tracks->numbers, &track->track);
	return 0;
}

int goroutine_track_drain(struct goroutine_track *track, uint64_t horizon, uint64_t work_since,
			  struct batch_sink sink)
{
	struct batch batch = {
		goroutine_track_thread(track), &no_calls, horizon, horizon, work_since, NULL
	};
	int result = track->is_batch_due ? sink.add(sink.context, &batch) : 0;

	track->is_batch_due = result > 0;
	return MIN(result, 0);
}

int goroutine_track_copy(const struct goroutine_track *track, uint64_t end, struct batch_sink sink)
{
	struct stack_ending ending = { .time = end, .thread_ended = track->track.has_ended };

	return sink.add(sink.context, &(struct batch){ .thread = goroutine_track_thread(track),
						       .measured = &no_calls,
						       .ending = &ending });
}

int goroutine_track_end(struct goroutine_tracks *tracks, struct goroutine_track *ended,
			struct batch_sink sink)
{
	AUTO_FREE struct goroutine_track *track = ended;

	track->track.has_ended = true;
	TRY(goroutine_track_copy(track, clock_now(), sink));
	TRY(track_numbers_release(tracks->numbers, &track->track));
	return vec_push(&tracks->free_indexes, track->index);
}
