/* Reads one slot: its ring, its open frames and the wait that its thread is in. */
#pragma once

#include "collect/batch.h"
#include "collect/runtime_table.h"

struct thread_reader {
	uint32_t index;
	struct thread_slot *slot;
	struct track track;
	/* The lowest frame found to be over. Its start time tells it from a later frame there. */
	uint32_t dead_index;
	uint64_t dead_start;
	bool has_left_probes; /* its measured calls have all been read, and only samples follow */
	bool is_batch_due;    /* samples are waiting for the horizon to pass them */
	uint64_t read_wait;   /* when the last open wait that was read began */
	uint64_t name_due_at; /* when to look whether the thread has been renamed */
};

/* What all readers share. */
struct reading {
	const struct slot_memory *memory;
	struct programs *programs;
	const struct runtime_table *runtimes;
	struct sample_sink samples; /* zero if no stacks are sampled */
	struct stack_sample *wait;  /* room for one */
	struct slot_copy copy;	    /* of the slot last read */
};

static inline struct collected_thread thread_reader_thread(const struct thread_reader *reader)
{
	return (struct collected_thread){ reader->index, reader->slot, &reader->track, NULL };
}

/* Brings the track's ids and name up to date. */
void thread_reader_identify(struct thread_reader *reader, struct track_numbers *numbers);
/* How often to drain it, for all the events that are ready now. */
uint64_t thread_reader_drains_due(const struct thread_reader *reader);
/* Takes the events that are ready out of the ring. Returns whether a batch is due, and sets its
 * times. */
int thread_reader_drain(struct thread_reader *reader, struct reading *reading,
			struct history *measured, struct batch *batch);
/* Checks the open frames against the thread's stack, and reads a wait in full. */
int thread_reader_inspect(struct thread_reader *reader, struct reading *reading);
/* All that has not been drained, up to `end` or the slot's own. Takes nothing away. -EAGAIN means
 * that the slot kept changing. */
int thread_reader_read_rest(struct thread_reader *reader, struct reading *reading, uint64_t end,
			    bool thread_ended, struct history *measured,
			    struct stack_ending *ending);
/* The entries of the calls that are open now. */
int thread_reader_list_open(struct thread_reader *reader, struct reading *reading,
			    struct history *entries);
