/* Takes the stack as a wait begins, and sends it if the wait proves long. */
#pragma once

#include "sampler.h"
#include "wait_causes.h"
#include "waits.h"

/* After a burst, stacks are copied at switches for at most this long in the time of a tick. */
#define COPYING_NS_IN_TICK 10000
#define COPYING_BURST_TICKS 100

enum wait_kind {
	WAIT_BLOCKED,
	WAIT_RUNNABLE,
	WAIT_SUSPENDED,
};

/* The first wait after an answer is sampled, to learn where the thread waits for input. */
INLINE bool shows_idle_stack(const struct thread_slot *slot, enum wait_purpose purpose)
{
	return purpose == PURPOSE_NEXT_REQUEST && !slot->stretch.has_shown_idle_stack;
}

/* With probes, such a wait still explains the measured calls that it is in. */
INLINE bool is_plain_idling(const struct thread_slot *slot, enum wait_purpose purpose)
{
	return purpose_is_input(purpose) && slot->watch.unprobed_since &&
	       !slot->watch.owes_first_sample && !shows_idle_stack(slot, purpose);
}

/* Idling and preemptions are frequent, and must leave some of the burst for a block in work. */
INLINE bool can_pay_for_stack(const struct thread_slot *slot, __u64 now, enum wait_kind kind,
			      enum wait_purpose purpose)
{
	bool is_routine = (kind == WAIT_RUNNABLE || purpose_is_input(purpose)) &&
			  !slot->watch.owes_first_sample && !shows_idle_stack(slot, purpose);
	__u64 burst = (is_routine ? COPYING_BURST_TICKS / 2 : COPYING_BURST_TICKS) * config.tick_ns;

	return !config.explains || slot->watch.copying_paid_at < now + burst;
}

/* Copies the stack now: the wait may prove long, and by its end the stack is out of reach. */
INLINE void begin_wait(struct thread_slot *slot, __u64 now, enum wait_kind kind,
		       enum wait_purpose purpose, bool wants_stack)
{
	struct thread_watch *watch = &slot->watch;
	bool can_pay =
		can_pay_for_stack(slot, now, kind, purpose) && !is_plain_idling(slot, purpose);

	/* A sequence lock, as in begin_change(). So it is in end_wait(). */
	watch->sequence++;
	cpu_order_memory();
	wait_begin(watch, now, kind == WAIT_RUNNABLE);
	watch->wait.is_suspension = kind == WAIT_SUSPENDED;
	watch->wait.purpose = purpose;
	watch->sample_is_of_wait = !watch->is_capturing && wants_stack;
	if (watch->sample_is_of_wait)
		capture(slot->block, can_pay);
	cpu_order_memory();
	watch->sequence++;

	__u64 cost = bpf_ktime_get_ns() - now;

	if (can_pay)
		watch->copying_paid_at =
			(watch->copying_paid_at > now ? watch->copying_paid_at : now) +
			cost * config.tick_ns / COPYING_NS_IN_TICK;
	charge_watching(slot, cost);
}

/*
 * Plain sampling sees a wait only if a tick would have fallen in it, or short ones would count too
 * much. Without probes, a preemption is seen in the same way, to join the ticks on either side.
 */
INLINE bool is_worth_sending(const struct thread_slot *slot, __u64 now)
{
	const struct thread_watch *watch = &slot->watch;
	__u64 since = watch->wait.since;
	bool spans_tick = now / config.tick_ns != since / config.tick_ns;

	if (!config.explains)
		return spans_tick;
	if (watch->waits_in_goroutine)
		return now - since >= config.threshold || spans_tick;
	if (is_plain_idling(slot, watch->wait.purpose))
		return now - since >= LONG_IDLE_NS;
	return now - since >= config.threshold || shows_idle_stack(slot, watch->wait.purpose) ||
	       (spans_tick && !config.samples_sparingly && watch->unprobed_since &&
		watch->wait.woken_at == since);
}

/* Slow work can be made of short waits, as behind a busy disk or a process that hogs the CPU. */
INLINE bool explains_slow_work(const struct thread_slot *slot, __u64 now)
{
	const struct wait *wait = &slot->watch.wait;
	__u64 began = slot->stretch.start.time ?: slot->stretch.request.time;

	return config.explains && !purpose_is_input(wait->purpose) && began &&
	       now - began >= config.threshold / 4 &&
	       now / config.tick_ns != wait->since / config.tick_ns;
}

/* If the thread holds a lock, this is what it was doing while others waited. */
INLINE void remember_idling(struct thread_slot *slot)
{
	struct thread_watch *watch = &slot->watch;
	__u64 start = watch->wait.since, end = watch->wait.woken_at,
	      last = watch->idle_end - watch->idle_start;

	if (end - start < config.threshold || (end - start < last && end - watch->idle_end < last))
		return;
	watch->idle_start = start;
	watch->idle_end = end;
	copy_request(&slot->request_before_idling, &slot->request, config.keeps_requests);
}

NOINLINE void describe_wait(struct thread_slot *slot, struct task_struct *task,
			    struct task_struct *rival, __u64 now)
{
	struct wait *wait = &slot->watch.wait;

	begin_details(slot, wait->since);
	if (wait->woken_at != wait->since)
		describe_block(slot, task);
	wait->is_throttled = wait->woken_at != now && wait->throttlings != count_throttlings(task);
	if (wait->is_throttled) {
		read_quota(slot, task);
		wait->is_tracers &= wait->woken_at != wait->since;
	} else {
		note_rival(wait, rival, now);
	}
}

/* Both tasks are NULL for a coroutine that is resumed. */
INLINE void end_wait(struct thread_slot *slot, struct task_struct *task, struct task_struct *rival)
{
	struct thread_watch *watch = &slot->watch;
	__u64 now = bpf_ktime_get_ns(), since = watch->wait.since;

	if (!since)
		return;
	watch->sequence++;
	cpu_order_memory();
	wait_end(watch, now);

	bool is_long = watch->owes_first_sample || is_worth_sending(slot, now);

	if (task && config.explains && purpose_is_input(watch->wait.purpose))
		remember_idling(slot);
	if (watch->sample_is_of_wait && (is_long || explains_slow_work(slot, now))) {
		if (task && config.explains && !purpose_is_input(watch->wait.purpose))
			describe_wait(slot, task, rival, now);
		send_sample(slot->block, is_long ? SAMPLE_WAIT : SAMPLE_BRIEF_WAIT, since, now);
		charge_watching(slot, bpf_ktime_get_ns() - now);
	}
	slot->stretch.has_shown_idle_stack |= watch->wait.purpose == PURPOSE_NEXT_REQUEST;
	watch->wait.since = 0;
	cpu_order_memory();
	watch->sequence++;
}
