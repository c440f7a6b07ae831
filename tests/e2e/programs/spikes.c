/*
 * spikes [steady|brief]: calls t_serve() some 500,000 times a second. Unless it is steady, a call
 * is slow now and then, for 30 to 60 ms or a brief 10 to 40, and it prints "spike BEFORE BEGAN
 * ENDED AFTER": the times just outside and just inside that call. It takes no input, which would
 * show where its work begins and ends.
 *
 * SIGUSR1 makes the next call last until SIGUSR2. That call prints "probed" once t_serve() is.
 * SIGUSR2 prints the longest turn of the loop, and whether the code is as it was, and ends it.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "traced.h"

#define MILLISECOND 1000000LL
#define INLINE static inline __attribute__((always_inline))

extern const char __executable_start[], etext[], __start_serving[], __stop_serving[];

enum work {
	QUICK,
	SLOW,
	HELD
};

static volatile sig_atomic_t is_held, is_ending;
static long long shortest = 30, began, ended;
static char *original;

INLINE long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

INLINE int has_changed(const char *start, const char *end)
{
	return memcmp(start, original + (start - __executable_start), end - start) != 0;
}

TRACED void t_step(void)
{
	for (volatile int i = 0; i < 50; i++) {
	}
}

INLINE void take_steps(int count)
{
	while (count--)
		t_step();
}

TRACED void t_insert(enum work work)
{
	if (work == SLOW) {
		long long length = (shortest + rand() % 30) * MILLISECOND;

		for (began = now(); (ended = now()) < began + length;)
			take_steps(200);
	} else if (work == HELD) {
		while (!has_changed(__start_serving, __stop_serving) && !is_ending)
			take_steps(200);
		puts("probed");
		while (!is_ending)
			take_steps(200);
	} else {
		take_steps(20);
	}
	NOT_A_TAIL_CALL();
}

__attribute__((section("serving"))) TRACED void t_serve(enum work work)
{
	t_insert(work);
	NOT_A_TAIL_CALL();
}

static void take_signal(int number)
{
	*(number == SIGUSR1 ? &is_held : &is_ending) = 1;
}

int main(int count, char **arguments)
{
	int is_steady = count > 1 && strcmp(arguments[1], "steady") == 0;
	size_t size = etext - __executable_start;
	long long longest = 0, before = now(), next_spike = before;

	if (count > 1 && strcmp(arguments[1], "brief") == 0)
		shortest = 10;
	original = memcpy(malloc(size), __executable_start, size);
	signal(SIGUSR1, take_signal);
	signal(SIGUSR2, take_signal);
	setlinebuf(stdout);
	puts("ready");
	for (long long after; !is_ending; before = after) {
		enum work work = is_held ? HELD : !is_steady && before >= next_spike ? SLOW : QUICK;

		t_serve(work);
		after = now();
		longest = after - before > longest ? after - before : longest;
		if (work == SLOW) {
			printf("spike %lld %lld %lld %lld\n", before, began, ended, after);
			next_spike = after + 100 * MILLISECOND;
		}
	}
	printf("longest %lld\ncode %s\n", longest,
	       has_changed(__executable_start, etext) ? "changed" : "intact");
	return 0;
}
