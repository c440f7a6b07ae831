/* Gives a goroutine that has hit no probe what a slot would: a place for its samples, and batches.
 */
#pragma once

#include "collect/batch.h"

/* The index of such a goroutine comes after those of all slots. */
#define FIRST_SLOTLESS_INDEX MAX_BLOCKS

struct goroutine_track {
	uint32_t index;
	bool is_batch_due;
	struct track track;
	struct thread_slot slot; /* which BPF never sees */
};

struct goroutine_tracks {
	struct track_numbers *numbers;
	uint32_t index_count;
	VEC(uint32_t) free_indexes;
};

void goroutine_tracks_deinit(struct goroutine_tracks *tracks);
int goroutine_track_create(struct goroutine_tracks *tracks, uint32_t pid, uint32_t tid,
			   struct goroutine_track **track);
/* Gives its last batch, and frees it. */
int goroutine_track_end(struct goroutine_tracks *tracks, struct goroutine_track *track,
			struct batch_sink sink);

/* Every sample from before `horizon` has been handed over. */
int goroutine_track_drain(struct goroutine_track *track, uint64_t horizon, uint64_t work_since,
			  struct batch_sink sink);
/* Gives all that is left, up to `end`. */
int goroutine_track_copy(const struct goroutine_track *track, uint64_t end, struct batch_sink sink);

static inline struct collected_thread goroutine_track_thread(const struct goroutine_track *track)
{
	return (struct collected_thread){ track->index, &track->slot, &track->track, NULL };
}
