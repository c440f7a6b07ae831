/* Completes a track's events from a copy of its slot. */
#pragma once

#include "base/vec.h"
#include "collect/track.h"
#include "kernel/slot_reader.h"
#include "probe_site.h"

struct history {
	VEC(struct ring_event) events;
	VEC(struct event_detail) details; /* one for each, where slow calls are explained */
	uint64_t overwritten;		  /* events before these */
};

static inline void history_deinit(struct history *history)
{
	vec_free(&history->events);
	vec_free(&history->details);
}

struct stack_ending {
	uint64_t time, cpu;
	struct time_spent spent;
	bool is_parked;	     /* whether it will ever run again cannot be known */
	bool thread_ended;   /* so its open calls end too */
	uint32_t first_dead; /* frames from here up are known to be over */
	const struct function_state *functions;
};

/* Adds the events that are in the ring. After a wrap they lie inside the calls that were open
 * before them. -EAGAIN means that all were overwritten since the copy. */
int history_add_ring(struct history *history, const struct slot_memory *memory,
		     const struct thread_slot *slot, const struct slot_copy *copy);
/* Adds what the open frames amount to: the entries that are not in the ring, and ends. */
int history_add_stack(struct history *history, const struct programs_settings *settings,
		      const struct slot_copy *copy, const struct stack_ending *ending);
/* How many frames are certainly still running. */
uint32_t count_running_frames(const struct slot_copy *copy, const struct stack_ending *ending);
