#include "base/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/procfs.h"

static int64_t namespace_offset;

static void read_namespace_offset(void)
{
	char value[64], *rest;

	if (procfs_field("/proc/self/timens_offsets", "monotonic", value, sizeof(value)) < 0)
		return;
	namespace_offset = strtoll(value, &rest, 10) * (int64_t)SECOND;
	namespace_offset += strtoll(rest, NULL, 10);
}

uint64_t clock_read(clockid_t clock)
{
	struct timespec time;

	if (clock_gettime(clock, &time) < 0)
		return 0;
	return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

uint64_t clock_now(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_namespace_offset);
	return clock_read(CLOCK_MONOTONIC) - (uint64_t)namespace_offset;
}

static struct timespec timespec_of(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / SECOND), .tv_nsec = (long)(ns % SECOND) };
}

void clock_sleep(uint64_t ns)
{
	struct timespec time = timespec_of(ns);

	nanosleep(&time, NULL);
}

int clock_poll_until(struct pollfd *events, size_t count, uint64_t deadline)
{
	uint64_t now = clock_now();
	struct timespec wait = timespec_of(deadline > now ? deadline - now : 0);

	return ppoll(events, count, &wait, NULL);
}
