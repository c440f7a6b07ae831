/* What is collected from the kernel, and the interface of whatever takes it from there. */
#pragma once

#include "collect/history.h"

/* A thread, goroutine or coroutine that has a slot. */
struct collected_thread {
	uint32_t index; /* dense; another gets it after this one has ended */
	const struct thread_slot *slot;
	const struct track *track;
	const struct received_data *request; /* that a goroutine had in hand at a sample, or NULL */
};

/* The next events of one thread. Every sample from before them has been handed over already. */
struct batch {
	struct collected_thread thread; /* only the track is set for one that ended long ago */
	const struct history *measured;
	uint64_t horizon;    /* each call that began before this has proved slow or has ended */
	uint64_t read_at;    /* each slow call that ended before this is in this batch or an earlier
				one */
	uint64_t work_since; /* no stretch or request that is still open began before this */
	/* Set if these are all its remaining events. Unless it has ended, they will come again. */
	const struct stack_ending *ending;
};

struct sample_sink {
	void *context;
	int (*add)(void *context, const struct collected_thread *thread,
		   const struct stack_sample *sample);
	/* A wait that is still going on. `holder` has the lock that it wants, or is NULL. */
	int (*add_open_wait)(void *context, const struct collected_thread *thread,
			     const struct stack_sample *sample, const struct track *holder);
	int (*add_work)(void *context, const struct collected_thread *thread,
			const struct served_work *work);
	int (*add_arguments)(void *context, const struct collected_thread *thread,
			     const struct call_arguments *call);
	/* Work that is still going on, and will come again. `work` is NULL for a thread's stretch.
	 */
	int (*add_stall)(void *context, const struct collected_thread *thread,
			 const struct served_work *work, const struct stack_ending *now);
};

struct batch_sink {
	void *context;
	/* Returns 1 to ask for another batch of this thread, even if it has no new events. */
	int (*add)(void *context, const struct batch *batch);
};
