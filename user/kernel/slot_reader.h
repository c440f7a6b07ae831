/* Reads a slot while its thread goes on writing it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "thread_slot.h"

struct slot_memory {
	const char *base; /* of the arena */
	struct programs_settings settings;
};

/* A slot at one moment. */
struct slot_copy {
	uint64_t head;
	uint32_t sequence;
	bool is_in_gap;
	struct slot_counters counters;
	struct trigger_note trigger;
	struct time_spent spent;
	struct shadow_stack stack;
	struct frame frames[MAX_DEPTH];
};

/* Fails if the thread is in the middle of a change. */
bool slot_copy_at_once(const struct slot_memory *memory, const struct thread_slot *slot,
		       struct slot_copy *copy);
/* Fails if the thread stays in the middle of a change, as it can when it is starved of CPU. */
bool slot_copy(const struct slot_memory *memory, const struct thread_slot *slot,
	       struct slot_copy *copy);
void slot_read_events(const struct slot_memory *memory, const struct thread_slot *slot,
		      uint64_t first, size_t count, struct ring_event *events);
/* Only where slow calls are explained. */
struct event_detail slot_event_detail(const struct slot_memory *memory,
				      const struct thread_slot *slot, uint64_t position);
/*
 * Copies the sample of a wait that is still going on, with room for LARGE_STACK bytes. All that was
 * read of the thread is true for as long as slot_is_still_waiting() says so.
 */
bool slot_copy_wait(const struct slot_memory *memory, const struct thread_slot *slot,
		    struct stack_sample *sample, uint32_t *sequence);
bool slot_is_still_waiting(const struct thread_slot *slot, uint32_t sequence);
/* The position of the oldest event that has not been overwritten, not even in part, by now. */
uint64_t slot_oldest_whole(const struct slot_memory *memory, const struct thread_slot *slot);

static inline enum slot_state slot_state(const struct thread_slot *slot)
{
	return __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE);
}
