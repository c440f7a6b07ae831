/* The orders in which the scheduler's hooks can tell of one wait. */
#include <criterion/criterion.h>
#include <stdint.h>

#define INLINE static inline

#include "waits.h"

static void assert_split(const struct thread_watch *watch, uint64_t blocked, uint64_t runnable)
{
	cr_assert_eq(watch->blocked_ns, blocked);
	cr_assert_eq(watch->runnable_ns, runnable);
}

Test(waits, a_sleep_is_blocked_until_its_first_wake_up)
{
	struct thread_watch watch = { 0 };

	wait_begin(&watch, 100, false);
	cr_assert(wait_wake(&watch, 130));
	cr_assert_not(wait_wake(&watch, 140));
	wait_end(&watch, 150);
	assert_split(&watch, 30, 20);
}

Test(waits, a_wake_up_before_the_switch_leaves_the_thread_runnable)
{
	struct thread_watch watch = { 0 };

	cr_assert_not(wait_wake(&watch, 99));
	wait_begin(&watch, 100, false);
	wait_end(&watch, 150);
	assert_split(&watch, 0, 50);
}

Test(waits, a_wake_up_that_prevented_one_sleep_does_not_end_the_next)
{
	struct thread_watch watch = { 0 };

	wait_wake(&watch, 10);
	wait_begin(&watch, 100, false);
	wait_wake(&watch, 140);
	wait_end(&watch, 150);
	wait_begin(&watch, 200, false);
	wait_end(&watch, 300);
	assert_split(&watch, 140, 10);
}
