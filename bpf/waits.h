/* Splits a thread's time off the CPU into blocked and runnable. The unit tests run this too. */
#pragma once

#include "thread_slot.h"

/* `is_runnable` says that the thread was preempted, or that its sleep was called off. */
INLINE void wait_begin(struct thread_watch *watch, __u64 now, bool is_runnable)
{
	watch->wait = (struct wait){ .since = now, .woken_at = is_runnable ? now : 0 };
}

/* Returns whether this is the wake-up that ends a blocked wait. */
INLINE bool wait_wake(struct thread_watch *watch, __u64 now)
{
	/* Another CPU can wake a thread that is still on its way off this one. */
	if (!watch->wait.since) {
		watch->was_woken_on_cpu = true;
		return false;
	}
	if (watch->wait.woken_at)
		return false;
	watch->wait.woken_at = now;
	return true;
}

/* A wait with no wake-up of its own was ended by the one that came just before it. */
INLINE void wait_end(struct thread_watch *watch, __u64 now)
{
	struct wait *wait = &watch->wait;

	if (!wait->woken_at)
		wait->woken_at = watch->was_woken_on_cpu ? wait->since : now;
	watch->was_woken_on_cpu = false;
	watch->blocked_ns += wait->woken_at - wait->since;
	watch->runnable_ns += now - wait->woken_at;
}
