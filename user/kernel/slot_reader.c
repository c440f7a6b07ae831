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
	copy->spent = time_spent(slot);
	for (uint32_t i = stack.depth; i-- > 0;) {
		memcpy(&copy->frames[i], memory->base + frame_offset(slot, i),
		       sizeof(struct frame));
		if (copy->frames[i].start < settled_before && stack.late_decisions == decisions)
			break;
	}
	return sequence_of(slot) == copy->sequence;
}

bool slot_copy_at_once(const struct slot_memory *memory, const struct thread_slot *slot,
		       struct slot_copy *copy)
{
	copy->stack = (struct shadow_stack){ 0 };
	for (int tries = 0; tries < QUICK_TRIES; tries++)
		if (try_copy(memory, slot, copy))
			return true;
	return false;
}

bool slot_copy(const struct slot_memory *memory, const struct thread_slot *slot,
	       struct slot_copy *copy)
{
	for (uint64_t deadline = clock_now() + PATIENCE; !slot_copy_at_once(memory, slot, copy);
	     clock_sleep(50 * MICROSECOND))
		if (clock_now() > deadline)
			return false;
	return true;
}

/* Up to the end of the slot's first events, or of the ring. */
static uint64_t events_in_a_row(const struct programs_settings *settings, uint64_t position)
{
	return position < first_events(settings)
		       ? first_events(settings) - position
		       : settings->ring_mask + 1 - (position & settings->ring_mask);
}

static void copy_events(const struct programs_settings *settings, const char *from, size_t count,
			struct ring_event *events)
{
	size_t stride = event_stride(settings);
	bool has_cpu_clock = settings->has_cpu_clock;

	for (size_t i = 0; i < count; i++) {
		const struct ring_event *event = (const void *)(from + i * stride);

		events[i] = (struct ring_event){ event->time, event->function, event->kind,
						 has_cpu_clock ? event->cpu : 0 };
	}
}

void slot_read_events(const struct slot_memory *memory, const struct thread_slot *slot,
		      uint64_t first, size_t count, struct ring_event *events)
{
	for (uint64_t at = first, end = first + count; at < end;) {
		uint64_t stretch = MIN(end - at, events_in_a_row(&memory->settings, at));

		copy_events(&memory->settings,
			    memory->base + event_offset(slot, &memory->settings, at), stretch,
			    events + (at - first));
		at += stretch;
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

struct event_detail slot_event_detail(const struct slot_memory *memory,
				      const struct thread_slot *slot, uint64_t position)
{
	return *(const struct event_detail *)(memory->base +
					      event_offset(slot, &memory->settings, position) +
					      sizeof(struct ring_event));
}

bool slot_is_still_waiting(const struct thread_slot *slot, uint32_t sequence)
{
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return __atomic_load_n(&slot->watch.sequence, __ATOMIC_ACQUIRE) == sequence;
}

bool slot_copy_wait(const struct slot_memory *memory, const struct thread_slot *slot,
		    struct stack_sample *sample, uint32_t *sequence)
{
	*sequence = __atomic_load_n(&slot->watch.sequence, __ATOMIC_ACQUIRE);

	struct thread_watch watch = slot->watch;

	if (*sequence % 2 || !watch.wait.since || !watch.sample_is_of_wait ||
	    !slot_is_still_waiting(slot, *sequence))
		return false;

	const struct stack_sample *source =
		(const void *)(memory->base + (watch.sample_is_large
						       ? block_offset(watch.sample_block)
						       : small_sample_offset(slot)));

	*sample = *source;
	sample->size = MIN(sample->size, watch.sample_is_large ? LARGE_STACK : SMALL_STACK);
	sample->runtime_size = MIN(sample->runtime_size, sizeof(struct runtime_stack));
	memcpy(sample->bytes, source->bytes, sample->size + sample->runtime_size);
	sample->kind = SAMPLE_WAIT;
	sample->wait = watch.wait;
	sample->details = slot->details;
	sample->serves_request = slot->stretch.began_with_input || slot->stretch.request.time;
	sample->time = watch.wait.since;
	sample->end = FOREVER;
	return slot_is_still_waiting(slot, *sequence);
}
