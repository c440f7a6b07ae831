/*
 * Cuts each thread's time into stretches at the system calls that take input, and reports the slow
 * ones. The unit tests run this too, with their own report_work() and count_request().
 */
#pragma once

#include "thread_slot.h"

enum call_class {
	CALL_OTHER,
	CALL_RECEIVE, /* from a socket */
	CALL_POLL,    /* also reads that bring no request, as from a pipe or an eventfd */
	CALL_PARK,    /* waits for another thread, which may hand it work */
	CALL_PAUSE,
	CALL_SEND,
	CALL_ASK, /* a send on a connection that this process opened */
};

#define NO_FD (-1)
#define UNKNOWN_FD (-2) /* of a request that came before the recording */
#define SENDS_PER_CHECK 64
#define WOULD_BLOCK (-11)
#define INTERRUPTED (-4)

INLINE struct thread_time thread_time_at(const struct thread_watch *watch, __u64 now)
{
	return (struct thread_time){ now, watch->blocked_ns, watch->runnable_ns };
}

INLINE void report_since(struct thread_slot *slot, const struct thread_time *start, __u64 now,
			 enum work_kind kind)
{
	if (start->time && now - start->time >= config.threshold)
		report_work(&(struct work_record){
			.start = start->time,
			.end = now,
			.blocked = slot->watch.blocked_ns - start->blocked,
			.runnable = slot->watch.runnable_ns - start->runnable,
			.slot = slot->block,
			.kind = kind,
			.serves_request = slot->stretch.began_with_input || kind == WORK_REQUEST });
}

INLINE void end_stretch(struct thread_slot *slot, __u64 now)
{
	struct stretch_state *state = &slot->stretch;

	report_since(slot, &state->start, now,
		     state->began_earlier ? WORK_EARLIER_STRETCH : WORK_STRETCH);
	if (state->began_with_input)
		count_request(now - state->start.time);
	state->start.time = 0;
	state->began_earlier = state->began_with_input = false;
}

/* For a thread that is at work, and has not been seen to take input. */
INLINE void stretch_begin_unseen(struct thread_slot *slot, __u64 now)
{
	slot->stretch.start = thread_time_at(&slot->watch, now);
	slot->stretch.began_earlier = true;
}

/* For a thread that is known to have had a request in hand ever since it was first seen. */
INLINE void stretch_assume_request(struct thread_slot *slot)
{
	slot->stretch.request = (struct thread_time){ slot->claimed_at, 0, 0 };
	slot->stretch.request_fd = UNKNOWN_FD;
	slot->stretch.upstream_fd = NO_FD;
}

/* The thread is going to sleep in a system call of this class. */
INLINE enum wait_purpose stretch_block(struct thread_slot *slot, enum call_class class, __u64 now)
{
	if (class == CALL_OTHER || class == CALL_SEND)
		return PURPOSE_WORK;
	end_stretch(slot, now);
	slot->stretch.has_paused |= class == CALL_PAUSE;
	slot->stretch.may_have_idled |= class != CALL_PAUSE;
	if (slot->stretch.request.time)
		return PURPOSE_IN_REQUEST;
	if (class == CALL_PAUSE)
		return PURPOSE_PAUSE;
	return slot->stretch.has_answered ? PURPOSE_NEXT_REQUEST : PURPOSE_INPUT;
}

INLINE bool is_unanswered(const struct stretch_state *state, __u32 fd)
{
	return state->unanswered[fd % TRACKED_DESCRIPTORS / 8] >> fd % 8 & 1;
}

/* Asking the kernel who opened a connection takes time, so most answers to a client are spared it.
 */
INLINE bool may_be_outgoing(struct stretch_state *state, __u32 fd)
{
	return state->sends++ % SENDS_PER_CHECK == 0 || !is_unanswered(state, fd);
}

/* Whether sleeping in a receive on that descriptor is waiting for another server. */
INLINE bool stretch_awaits_reply(const struct stretch_state *state, __s32 fd)
{
	return state->awaits_reply && fd == state->upstream_fd && !state->request.time;
}

/* Returns what it was before. */
INLINE bool set_unanswered(struct stretch_state *state, __u32 fd, bool is_owed)
{
	__u8 *byte = &state->unanswered[fd % TRACKED_DESCRIPTORS / 8], before = *byte;

	*byte = (before & ~(1U << fd % 8)) | (__u32)is_owed << fd % 8;
	return before >> fd % 8 & 1;
}

/*
 * An event loop can read several clients before it answers any. One that slept on a timer with a
 * request in hand held them all up. A consumer that paces itself does not answer what it reads.
 */
INLINE bool has_slept_on_request(const struct stretch_state *state, __s32 next_fd)
{
	return state->request_fd != UNKNOWN_FD && state->has_paused && !state->may_have_idled &&
	       state->answers_clients && !state->continues_request && next_fd != state->request_fd;
}

INLINE void note_received(struct thread_slot *slot, __s32 fd, __s64 result)
{
	struct stretch_state *state = &slot->stretch;
	bool is_closed = result <= 0 && result != WOULD_BLOCK && result != INTERRUPTED;
	bool is_reply =
		fd == state->upstream_fd && (state->request.time || state->upstream_is_outgoing);

	if (is_reply && (result > 0 || is_closed))
		state->awaits_reply = false;
	if (result > 0 && !is_reply) {
		if (has_slept_on_request(state, fd))
			report_since(slot, &state->request, state->start.time, WORK_REQUEST);
		state->has_paused = state->may_have_idled = false;
		state->request = state->start;
		state->request_fd = fd;
		state->upstream_fd = NO_FD;
		state->upstream_is_outgoing = state->awaits_reply = false;
		state->has_answered = false;
		state->continues_request = set_unanswered(state, fd, true);
	} else if (is_closed) {
		set_unanswered(state, fd, false);
		if (fd == state->request_fd)
			state->request.time = 0;
	}
	state->began_with_input = result > 0 && state->request.time;
}

/* An answer does not end the stretch, as a large one is sent in parts while the work goes on. */
INLINE void note_sent(struct thread_slot *slot, __s32 fd, bool is_outgoing)
{
	struct stretch_state *state = &slot->stretch;
	bool answers_a_client = set_unanswered(state, fd, false);

	state->answers_clients |= answers_a_client && !is_outgoing;
	if (is_outgoing)
		state->upstream_fd = fd;
	/* A reply to what was sent before the recording looked like a request. */
	if (is_outgoing && fd == state->request_fd)
		state->request.time = state->began_with_input = 0;
	/* The descriptor may have passed to another connection. */
	if (fd == state->upstream_fd)
		state->upstream_is_outgoing = state->awaits_reply = is_outgoing;
	if (!state->request.time || is_outgoing)
		return;
	if (fd != state->request_fd && state->request_fd != UNKNOWN_FD) {
		if (!answers_a_client && !state->awaits_reply) {
			state->upstream_fd = fd;
			state->upstream_is_outgoing = false;
		}
		return;
	}
	if (state->request.time != state->start.time)
		report_since(slot, &state->request, read_clock(),
			     state->request_fd == UNKNOWN_FD ? WORK_EARLIER_STRETCH : WORK_REQUEST);
	state->request.time = 0;
	state->has_answered = true;
}

/* A system call of this class has returned. */
INLINE void stretch_return(struct thread_slot *slot, enum call_class class, __s32 fd, __s64 result)
{
	struct stretch_state *state = &slot->stretch;
	bool has_slept = !state->start.time;
	bool sends = class == CALL_SEND || class == CALL_ASK;

	if (sends && result > 0)
		note_sent(slot, fd, class == CALL_ASK);
	if (class == CALL_OTHER || sends ||
	    ((class == CALL_PARK || class == CALL_PAUSE) && !has_slept))
		return;

	__u64 now = read_clock();

	end_stretch(slot, now);
	state->start = thread_time_at(&slot->watch, now);
	if (class == CALL_RECEIVE)
		note_received(slot, fd, result);
}
