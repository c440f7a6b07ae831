/* A flight recorder's ended threads, kept until the end unless newer ones need the memory. */
#pragma once

#include "collect/batch.h"

struct retired_threads {
	struct retired_thread *oldest, *newest;
	uint64_t bytes;
};

void retired_threads_deinit(struct retired_threads *threads);

/* Takes the events out of `history`. */
int retired_threads_add(struct retired_threads *threads, const struct track *track,
			struct history *history);
/* Forgets the oldest until the rest fit in `room`, and adds their events to `*overwritten`. */
int retired_threads_trim(struct retired_threads *threads, uint64_t room,
			 struct track_numbers *numbers, uint64_t *overwritten);
int retired_threads_copy(const struct retired_threads *threads, struct batch_sink sink);
