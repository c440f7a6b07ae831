/*
 * slow KIND
 *
 * Prints "ready", and is slow in that way again and again, under a dispatcher that is hot enough to
 * be muted, until it is killed.
 */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "traced.h"

#define SLOW_US 200000
#define CALLS_BETWEEN 20000
#define IDLERS 12

static volatile long sum;
static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static int ends[2];

static long microseconds(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void start(const char *name, void *(*body)(void *))
{
	pthread_t thread;

	pthread_create(&thread, NULL, body, NULL);
	pthread_setname_np(thread, name);
}

static TRACED void crunch(void)
{
	for (int i = 0; i < 20000; i++)
		sum++;
}

static TRACED void compute(void)
{
	for (long end = microseconds(CLOCK_THREAD_CPUTIME_ID) + SLOW_US;
	     microseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (int i = 0; i < 20; i++)
			crunch();
}

static TRACED void nap(void)
{
	usleep(SLOW_US);
	NOT_A_TAIL_CALL();
}

static void *hold(void *unused)
{
	for (;;) {
		pthread_barrier_wait(&barrier);
		pthread_mutex_lock(&first);
		pthread_barrier_wait(&barrier);
		usleep(SLOW_US);
		pthread_mutex_unlock(&first);
	}
	return unused;
}

static TRACED void update_account(void)
{
	pthread_mutex_lock(&first);
	sum++;
	pthread_mutex_unlock(&first);
	NOT_A_TAIL_CALL();
}

static inline __attribute__((always_inline)) void contend(void)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	update_account();
}

static TRACED void read_reply(void)
{
	char byte;

	sum += read(ends[0], &byte, 1);
}

static void *compete(void *unused)
{
	for (;;)
		sum++;
	return unused;
}

static TRACED void lock_both(pthread_mutex_t *one, pthread_mutex_t *other)
{
	pthread_mutex_lock(one);
	pthread_barrier_wait(&barrier);
	pthread_mutex_lock(other);
	NOT_A_TAIL_CALL();
}

static void *lock_backwards(void *unused)
{
	lock_both(&second, &first);
	return unused;
}

static TRACED void *await_work(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static TRACED void await_line(void)
{
	sum += getchar();
}

static TRACED void spin_for_ever(void)
{
	for (;;)
		sum++;
}

static TRACED void dispatch(const char *kind)
{
	if (!kind)
		return;
	if (strcmp(kind, "compute") == 0 || strcmp(kind, "starve") == 0)
		compute();
	else if (strcmp(kind, "sleep") == 0)
		nap();
	else if (strcmp(kind, "mutex") == 0)
		contend();
	else if (strcmp(kind, "pipe") == 0)
		read_reply();
	else
		usleep(SLOW_US);
	NOT_A_TAIL_CALL();
}

static void feed_pipe(void)
{
	if (pipe(ends) != 0 || fork() != 0)
		return;
	prctl(PR_SET_PDEATHSIG, 9);
	prctl(PR_SET_NAME, "writer");
	while (usleep(SLOW_US + SLOW_US / 4) == 0 && write(ends[1], "x", 1) == 1)
		continue;
	_exit(0);
}

static void share_one_cpu(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	for (int i = 0; i < 2; i++) {
		if (fork() == 0) {
			prctl(PR_SET_PDEATHSIG, 9);
			compete(NULL);
		}
	}
}

static void set_up(const char *kind)
{
	pthread_barrier_init(&barrier, NULL, 2);
	if (strcmp(kind, "mutex") == 0)
		start("holder", hold);
	if (strcmp(kind, "pipe") == 0)
		feed_pipe();
	if (strcmp(kind, "starve") == 0)
		share_one_cpu();
	if (strcmp(kind, "deadlock") == 0)
		start("backwards", lock_backwards);
	for (int i = 0; strcmp(kind, "deadlock") == 0 && i < IDLERS; i++)
		start("idler", await_work);
	puts("ready");
	fflush(stdout);
}

int main(int count, char **arguments)
{
	const char *kind = count > 1 ? arguments[1] : "";

	set_up(kind);
	if (strcmp(kind, "deadlock") == 0)
		lock_both(&first, &second);
	if (strcmp(kind, "forever") == 0)
		spin_for_ever();
	if (strcmp(kind, "line") == 0)
		await_line();
	for (;;) {
		for (int i = 0; i < CALLS_BETWEEN; i++)
			dispatch(NULL);
		dispatch(kind);
	}
}
