/*
 * scenarios [--wait] NAME [NUMBER]
 *
 * With --wait it prints "ready", waits for a line, runs, prints "done" and waits for the end of its
 * input. Functions whose names begin with t_ are the ones that tests trace.
 */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "traced.h"

#define MAX_THREADS 2000

static volatile long sum;
static pthread_barrier_t barrier;
static jmp_buf escape;

static long long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

/* The loop keeps it from being too brief to probe. */
static TRACED void t_quick(long passes)
{
	for (long i = 0; i < passes; i++)
		sum++;
}

static TRACED void t_nap(long ms)
{
	usleep((useconds_t)ms * 1000);
	NOT_A_TAIL_CALL();
}

static TRACED int t_tail_nap(long ms)
{
	return usleep((useconds_t)ms * 1000);
}

static TRACED void t_request(long ms)
{
	t_quick(1);
	if (ms)
		t_nap(ms);
	t_quick(1);
	NOT_A_TAIL_CALL();
}

static void requests(long ms)
{
	t_request(0);

	long long began = now();

	t_request(ms);
	printf("%lld ns\n", now() - began);
	t_request(0);
	t_tail_nap(ms);
}

static TRACED void t_park(void)
{
	say("parked");
	pthread_barrier_wait(&barrier);
	for (;;)
		pause();
}

static TRACED void t_idle(void)
{
	t_park();
	NOT_A_TAIL_CALL();
}

static void *idler(void *unused)
{
	prctl(PR_SET_NAME, "idler");
	t_idle();
	return unused;
}

static void idle_and_busy(long ms)
{
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&thread, NULL, idler, NULL);
	pthread_barrier_wait(&barrier);
	usleep((useconds_t)ms * 1000);
	t_request(ms);
}

static TRACED void t_descend(long depth, long ms)
{
	if (depth > 1)
		t_descend(depth - 1, ms);
	else
		usleep((useconds_t)ms * 1000);
	NOT_A_TAIL_CALL();
}

static void deep(long depth)
{
	t_descend(depth, 300);
	t_nap(300);
}

static TRACED void t_repeat(long count)
{
	for (long i = 0; i < count; i++)
		t_quick(1);
}

static TRACED void t_outer(long count)
{
	t_repeat(count);
	NOT_A_TAIL_CALL();
}

static TRACED void t_crash(long count)
{
	t_outer(count);
	raise(SIGSEGV);
	NOT_A_TAIL_CALL();
}

static TRACED void t_leave_thread(void)
{
	pthread_exit(NULL);
}

static void *worker(void *together)
{
	t_quick(1);
	prctl(PR_SET_NAME, "worker");
	if (together)
		pthread_barrier_wait(&barrier);
	t_outer(2);
	t_leave_thread();
	return NULL;
}

static void threads(long count)
{
	pthread_t started[MAX_THREADS];

	pthread_barrier_init(&barrier, NULL, (unsigned)count);
	for (long i = 0; i < count; i++) {
		pthread_create(&started[i], NULL, worker, &barrier);
		usleep(2000);
	}
	for (long i = 0; i < count; i++)
		pthread_join(started[i], NULL);
}

static void *member(void *unused)
{
	t_outer(1);
	pthread_barrier_wait(&barrier);
	t_outer(1);
	return unused;
}

/* All start as fast as they can, and are alive together. */
static void crowd(long count)
{
	pthread_t started[MAX_THREADS];

	pthread_barrier_init(&barrier, NULL, (unsigned)count);
	for (long i = 0; i < count; i++)
		pthread_create(&started[i], NULL, member, NULL);
	for (long i = 0; i < count; i++)
		pthread_join(started[i], NULL);
}

static void *brief_worker(void *unused)
{
	t_outer(500);
	return unused;
}

static void churn(long count)
{
	for (long i = 0; i < count; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, brief_worker, NULL);
		pthread_join(thread, NULL);
		usleep(2000);
	}
}

static void *work_if_id_is_reused(void *done)
{
	if (gettid() == 20001) {
		t_outer(500);
		++*(long *)done;
	}
	return NULL;
}

/* Only in a pid namespace of its own. An id is free some time after its thread is joined. */
static void reuse_id(long count)
{
	for (long done = 0; done < count;) {
		FILE *last = fopen("/proc/sys/kernel/ns_last_pid", "w");
		pthread_t thread;

		if (!last || fputs("20000", last) < 0 || fclose(last) != 0)
			exit(1);
		pthread_create(&thread, NULL, work_if_id_is_reused, &done);
		pthread_join(thread, NULL);
	}
}

static TRACED void t_jump(void)
{
	longjmp(escape, 1);
}

static TRACED void t_catch(void)
{
	if (!setjmp(escape))
		t_jump();
	NOT_A_TAIL_CALL();
}

static void jumps(long ms)
{
	t_catch();
	if (!setjmp(escape))
		t_jump();
	usleep((useconds_t)ms * 1000);
	t_nap(ms);
}

/* Each is hot for a while, so that batches are replaced again and again. */
#define HOT(n)                                                                                     \
	static TRACED void t_hot##n(void)                                                          \
	{                                                                                          \
		t_quick(n);                                                                        \
		NOT_A_TAIL_CALL();                                                                 \
	}
#define EACH_HOT(do)                                                                               \
	do                                                                                         \
	(1) do(2) do(3) do(4) do(5) do(6) do(7) do(8) do(9) do(10) do(11) do(12)
#define LISTED(n) t_hot##n,
EACH_HOT(HOT)

static TRACED void t_steady(long round)
{
	static void (*const hot[])(void) = { EACH_HOT(LISTED) };

	for (int i = 0; i < 20; i++)
		hot[round / 50 % 12]();
}

/* Prints the longest that any round took, which no call in it can have exceeded. */
static void *loader(void *rounds)
{
	long long longest = 0;

	for (long round = 0; round < *(long *)rounds; round++) {
		long long began = now();

		t_steady(round);

		long long took = now() - began;

		longest = took > longest ? took : longest;
		while (now() - began < 1000000)
			continue;
	}
	printf("%lld ns\n", longest);
	return NULL;
}

static void load(long rounds)
{
	pthread_t thread;

	pthread_create(&thread, NULL, loader, &rounds);
	loader(&rounds);
	pthread_join(thread, NULL);
}

static void burst(long count)
{
	t_outer(count);
	t_nap(300);
}

/* Begins with an instruction that the kernel will not probe. */
#ifdef __aarch64__
#define REFUSED "ldxr w9, [x0]; stxr w10, w9, [x0]"
#else
#define REFUSED "lock incl (%rdi)"
#endif
__asm__(".pushsection .text; .type t_locked, @function\n"
	"t_locked: " REFUSED "; ret\n"
	".size t_locked, . - t_locked; .popsection");

static TRACED void oddly_named(void) __asm__("\"t_\033[31m\xff<b>\"");
static TRACED void oddly_named(void)
{
	prctl(PR_SET_NAME, "a\"\n\033*end");
	NOT_A_TAIL_CALL();
}

static void odd_names(long unused)
{
	(void)unused;
	oddly_named();
}

static void rename_later(long ms)
{
	t_nap(ms);
	getchar();
	prctl(PR_SET_NAME, "renamed");
}

/* The child says its pid and waits, without calling exec. */
static void forks(long unused)
{
	(void)unused;
	if (fork() != 0)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	t_quick(1);
	printf("child %d is waiting\n", getpid());
	fflush(stdout);
	pause();
}

static const struct {
	const char *name;
	void (*run)(long);
} scenarios[] = {
	{ "requests", requests },   { "idle", idle_and_busy }, { "deep", deep },
	{ "repeat", t_outer },	    { "crash", t_crash },      { "threads", threads },
	{ "churn", churn },	    { "crowd", crowd },	       { "reuse", reuse_id },
	{ "rename", rename_later }, { "jumps", jumps },	       { "load", load },
	{ "burst", burst },	    { "names", odd_names },    { "fork", forks },
};

int main(int count, char **arguments)
{
	int waits = count > 1 && strcmp(arguments[1], "--wait") == 0;

	arguments += 1 + waits;
	if (waits) {
		say("ready");
		getchar();
	}
	for (size_t i = 0; arguments[0] && i < sizeof(scenarios) / sizeof(scenarios[0]); i++)
		if (strcmp(arguments[0], scenarios[i].name) == 0)
			scenarios[i].run(arguments[1] ? strtol(arguments[1], NULL, 10) : 0);
	if (waits)
		say("done");
	while (waits && getchar() != EOF)
		continue;
	return 0;
}
