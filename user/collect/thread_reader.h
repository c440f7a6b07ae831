/* Our side of one slot: its track, and how its events are read. */
#pragma once

#include "explain/sampling.h"

struct thread_reader {
	struct thread_slot *slot;
	struct track track;
	/* The lowest frame found to be over. Its start time tells it from a later frame there. */
	uint32_t dead_index;
	uint64_t dead_start;
	bool has_left_probes; /* its measured calls are all told, and only samples follow */
	uint64_t stuck_start; /* of the last call that was reported as stuck */
};

/* What all readers share. */
struct reading {
	const struct slot_memory *memory;
	struct programs *programs;
	struct labels *labels;
	struct sampling *sampling; /* or NULL, as the next is then */
	struct hooks *hooks;
	struct slot_copy copy; /* of the slot last read */
};

/* Brings the track's id and name up to date. */
void thread_reader_identify(struct thread_reader *reader, struct reading *reading);
/* How often to drain it, for all the events that are ready now. */
uint64_t thread_reader_drains_due(const struct thread_reader *reader);
/* Takes events that are ready out of the ring. */
int thread_reader_drain(struct thread_reader *reader, struct reading *reading,
			struct history *history);
/* Checks the open frames against the thread's stack, and looks at a wait. */
int thread_reader_inspect(struct thread_reader *reader, struct reading *reading);
/* All that has not been drained, up to `end` or the slot's own. Takes nothing away. -EAGAIN means
 * that it never held still. */
int thread_reader_read_rest(struct thread_reader *reader, struct reading *reading, uint64_t end,
			    bool thread_ended, struct history *history);
/* The entries of the open calls that began before `time`, unless those were given before. */
int thread_reader_find_stuck(struct thread_reader *reader, struct reading *reading, uint64_t time,
			     struct history *entries);
