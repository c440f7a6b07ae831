/* Completes a thread's events from its slot, once BPF has finished with it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"
#include "probe_site.h"
#include "thread_slot.h"

/* Follows BPF's own kinds: the entry of a call whose real entry was overwritten. */
#define EVENT_BEGAN_EARLIER (EVENT_UNWOUND + 1)

struct history {
	VEC(struct ring_event) events;
};

struct stack_ending {
	uint64_t time;
	bool thread_ended;   /* so its open calls end too */
	uint32_t first_dead; /* frames from here up are known to be over */
	bool filter;
	uint64_t threshold;
	const struct function_state *functions;
};

/* Adds the events that a flight recorder still holds, inside the calls that were open before them.
 */
int history_add_ring(struct history *history, const struct thread_slot *slot, size_t ring_events);

/* Adds what the open frames amount to: the entries of undecided calls that are slow, and ends. */
int history_add_stack(struct history *history, const struct shadow_stack *stack,
		      const struct stack_ending *ending);
