#include "kernel/slot_reader.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"

#define QUICK_TRIES 1000
#define PATIENCE SECOND

static uint32_t sequence_of(const struct thread_slot *slot)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return __atomic_load_n(&slot->sequence, __ATOMIC_ACQUIRE);
}

/*
 * A busy thread leaves too little time between changes to copy a deep stack. But a frame that was
 * there before the last try began, and is below the top, was copied whole by that try.
 */
static bool try_copy(const struct slot_memory *memory, const struct thread_slot *slot,
		     struct slot_copy *copy)
{
	uint64_t settled_before = copy->stack.alive_at;
	uint32_t decisions = copy->stack.late_decisions;

	copy->sequence = sequence_of(slot);
	if (copy->sequence % 2)
		return false;

	struct shadow_stack stack = slot->stack;

	if (sequence_of(slot) != copy->sequence)
		return false;
	copy->stack = stack;
	copy->head = slot->head;
	copy->is_in_gap = slot->is_in_gap;
	copy->counters = slot->counters;
	copy->trigger = slot->trigger;
	for (uint32_t i = stack.depth; i-- > 0;) {
		memcpy(&copy->frames[i], memory->base + frame_offset(slot, i),
		       sizeof(struct frame));
		if (copy->frames[i].start < settled_before && stack.late_decisions == decisions)
			break;
	}
	return sequence_of(slot) == copy->sequence;
}

bool slot_copy(const struct slot_memory *memory, const struct thread_slot *slot,
	       struct slot_copy *copy)
{
	uint64_t deadline = 0;

	copy->stack = (struct shadow_stack){ 0 };
	for (unsigned tries = 1; !try_copy(memory, slot, copy); tries++) {
		if (tries % QUICK_TRIES)
			continue;
		deadline = deadline ?: clock_now() + PATIENCE;
		if (clock_now() > deadline)
			return false;
		clock_sleep(50 * MICROSECOND);
	}
	return true;
}

void slot_read_events(const struct slot_memory *memory, const struct thread_slot *slot,
		      uint64_t first, size_t count, struct ring_event *events)
{
	for (size_t i = 0; i < count; i++) {
		const struct ring_event *event =
			(const void *)(memory->base +
				       event_offset(slot, &memory->settings, first + i));

		events[i] = (struct ring_event){ event->time, event->function, event->kind,
						 memory->settings.has_cpu_clock ? event->cpu : 0 };
	}
}

uint64_t slot_oldest_whole(const struct slot_memory *memory, const struct thread_slot *slot)
{
	uint32_t sequence = sequence_of(slot);
	uint64_t head = __atomic_load_n(&slot->head, __ATOMIC_ACQUIRE);

	/* The event after the head may be half written. */
	head += sequence % 2 || sequence_of(slot) != sequence;
	return head - MIN(head, memory->settings.ring_mask + 1);
}
