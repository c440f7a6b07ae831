#include "base/wake_timer.h"

#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"

#define LONGEST_STOP (400 * MILLISECOND)

int wake_timer_init(struct wake_timer *timer)
{
	struct sigevent wake = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };

	timer->exists = timer_create(CLOCK_MONOTONIC, &wake, &timer->id) == 0;
	if (!timer->exists)
		return fail(errno, "cannot make a timer: %s; raise the limit with 'ulimit -i'",
			    strerror(errno));
	return 0;
}

void wake_timer_deinit(struct wake_timer *timer)
{
	if (timer->exists)
		timer_delete(timer->id);
	timer->exists = false;
}

void wake_timer_put_back(const struct wake_timer *timer, bool is_wanted)
{
	struct itimerspec delay = { .it_value.tv_nsec = is_wanted ? LONGEST_STOP : 0 };

	timer_settime(timer->id, 0, &delay, NULL);
}
