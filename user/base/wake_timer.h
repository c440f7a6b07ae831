/*
 * SIGSTOP cannot be caught, and would leave probes that nothing removes. This timer is always about
 * to continue tracer, and its owner puts it back for as long as tracer runs.
 */
#pragma once

#include <stdbool.h>
#include <time.h>

struct wake_timer {
	timer_t id;
	bool exists;
};

int wake_timer_init(struct wake_timer *timer);
void wake_timer_deinit(struct wake_timer *timer);
/* Call it at least every 100 ms, or with `is_wanted` false to cancel it. */
void wake_timer_put_back(const struct wake_timer *timer, bool is_wanted);
