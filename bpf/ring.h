/* Writing a slot's ring. Like shadow_stack.h, it also runs in the unit tests. */
#pragma once

#include "thread_slot.h"

/* When an event happened, and what else was so then. The last two are only for explaining. */
struct moment {
	__u64 time, cpu;
	__s64 address;
	const struct time_spent *spent;
};

/*
 * The reader stores the tail with release. The load of it here needs no barrier: what follows it
 * are stores, and no CPU makes a store visible before the branch that it depends on is decided.
 */
INLINE bool ring_has_room(struct thread_slot *slot, __u64 events)
{
	if (!slot->ring_block && slot->head + events > first_events(&config)) {
		slot->ring_block = take_block(BLOCK_RING);
		if (!slot->ring_block)
			return false;
	}
	return (config.overwrites && !slot->is_held) ||
	       slot->head - *(volatile __u64 *)&slot->tail + events <= config.ring_mask + 1;
}

/* There must be room. */
INLINE void ring_put(struct thread_slot *slot, struct moment at, __u32 function, __u32 kind)
{
	__u64 head = slot->head;
	struct ring_event *event =
		arena_at(event_offset(slot, &config, head), event_stride(&config));

	if (!event)
		return;
	event->time = at.time;
	event->function = function;
	event->kind = kind;
	if (config.has_cpu_clock)
		event->cpu = at.cpu;
	if (config.explains)
		*(struct event_detail *)(event + 1) =
			(struct event_detail){ at.address, *at.spent };
	/* Releases the event to the reader, which loads the head with acquire. */
	cpu_order_memory();
	slot->head = head + 1;
	/* A reader takes only the event at the head as being overwritten, so the next must wait. */
	if (config.overwrites)
		cpu_order_memory();
	if (!config.overwrites && (head & config.ring_mask / 8) == config.ring_mask / 8)
		wake_drain();
}

/* Lets the ring go on for a quarter of its length, and then drop calls until it has been saved. */
INLINE void ring_hold(struct thread_slot *slot)
{
	__u64 kept = config.ring_mask - config.ring_mask / 4;

	slot->tail = slot->head > kept ? slot->head - kept : 0;
	slot->is_held = true;
}
