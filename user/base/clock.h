#pragma once

#include <poll.h>
#include <stdint.h>
#include <time.h>

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define FOREVER UINT64_MAX

/* Nanoseconds on `clock`, or 0 if it is gone, as the CPU clock of an ended process is. */
uint64_t clock_read(clockid_t clock);

/* The kernel's monotonic clock, as BPF programs read it: without a time namespace's offset. */
uint64_t clock_now(void);

/* The next multiple of `period`. Threads that wake together cost less than when each does alone. */
static inline uint64_t clock_next_beat(uint64_t period)
{
	return (clock_now() / period + 1) * period;
}

/* Unix time at a reading of clock_now(). */
static inline uint64_t clock_date_of(uint64_t time)
{
	return clock_read(CLOCK_REALTIME) - clock_now() + time;
}

void clock_sleep(uint64_t ns);
/* poll(), which gives up once clock_now() reaches `deadline`. */
int clock_poll_until(struct pollfd *events, size_t count, uint64_t deadline);
