/* figures NAME NUMBER: does a known amount of something. Functions that begin with t_ are for
 * tracing. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <time.h>
#include <unistd.h>

#include "traced.h"

#define PAGE 4096

static volatile long sum;
static long number;

static long long cpu_ns(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static TRACED void t_call(void)
{
	sum++;
}

static TRACED void t_calls(void)
{
	for (long i = 0; i < number; i++)
		t_call();
}

static void *call(void *unused)
{
	t_calls();
	return unused;
}

static void in_two_threads(void *(*body)(void *))
{
	pthread_t thread;

	pthread_create(&thread, NULL, body, NULL);
	body(NULL);
	pthread_join(thread, NULL);
}

static void two_threads(void)
{
	in_two_threads(call);
}

static TRACED void t_outer(void)
{
	t_call();
	t_call();
	NOT_A_TAIL_CALL();
}

static void *call_for_ever(void *unused)
{
	for (;;)
		t_outer();
	return unused;
}

static void for_ever(void)
{
	puts("ready");
	fflush(stdout);
	in_two_threads(call_for_ever);
}

/* The same, in threads that can be told apart by name. */
static void for_ever_named(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, call_for_ever, NULL);
	pthread_setname_np(thread, "second");
	puts("ready");
	fflush(stdout);
	call_for_ever(NULL);
}

static void one_by_one(void)
{
	long threads = number;

	number = 1;
	for (long i = 0; i < threads; i++)
		two_threads();
}

/* It asks the kernel for its CPU time only at the ends, as asking brings the scheduler's total up
 * to date. */
static TRACED long long t_burn(long passes)
{
	long long start = cpu_ns();

	for (long i = 0; i < passes; i++)
		sum++;
	return cpu_ns() - start;
}

static TRACED void t_blink(void)
{
	for (long i = 0; i < 50000; i++)
		sum++;
}

static TRACED void t_sleep(long ms)
{
	// NOLINTNEXTLINE(bugprone-signal-handler): the signal is raised at a known place.
	usleep((useconds_t)ms * 1000);
	NOT_A_TAIL_CALL();
}

static void clocks(void)
{
	for (int i = 0; i < 50; i++)
		t_blink();
	t_sleep(number);
	printf("%lld\n", t_burn(100000000));
}

/* The array's pages are never touched, and the callers are beyond them. */
static TRACED void t_roomy(void)
{
	volatile char array[60000];

	array[0] = 0;
	for (long long end = cpu_ns() + number * 1000000; cpu_ns() < end;)
		t_burn(1000000 + array[0]);
}

static TRACED void t_handler(int signal)
{
	t_sleep(number + signal - SIGUSR1);
	NOT_A_TAIL_CALL();
}

static TRACED void t_interrupted(void)
{
	signal(SIGUSR1, t_handler);
	raise(SIGUSR1);
	NOT_A_TAIL_CALL();
}

static TRACED void stacks(void)
{
	t_roomy();
	t_interrupted();
	NOT_A_TAIL_CALL();
}

static void *volatile kept;

/* Eight allocations, of 1,000 bytes in all. */
static void allocate(void)
{
	for (long i = 0; i < number; i++) {
		void *aligned, *volatile nothing = NULL;

		free(kept = malloc(10));
		free(kept = calloc(4, 5));
		kept = realloc(nothing, 30);
		kept = realloc(kept, 400);
		free(kept = reallocarray(kept, 2, 200));
		free(kept = aligned_alloc(64, 64));
		free(kept = memalign(8, 36));
		if (posix_memalign(&aligned, 8, 40) == 0)
			// NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): on purpose.
			kept = realloc(kept = aligned, (size_t)nothing);
	}
}

static void *fault(void *unused)
{
	char *memory = mmap(NULL, (size_t)number * PAGE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	prctl(PR_SET_NAME, "faulter");
	madvise(memory, (size_t)number * PAGE, MADV_NOHUGEPAGE);
	for (long i = 0; i < number; i++)
		memory[i * PAGE] = 1;
	return unused;
}

static void counts(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, fault, NULL);
	for (int i = 0; i < 100; i++)
		t_sleep(1);
	pthread_join(thread, NULL);
}

static TRACED void t_begin_pause(void)
{
	DTRACE_PROBE(figures, pause__begin);
}

static TRACED void t_end_pause(void)
{
	DTRACE_PROBE(figures, pause__end);
}

static TRACED void t_collect(void)
{
	DTRACE_PROBE(figures, gc__start);
	t_call();
	DTRACE_PROBE(figures, gc__done);
	t_begin_pause();
	t_call();
	t_end_pause();
	NOT_A_TAIL_CALL();
}

static TRACED void t_mutate(void)
{
	for (long i = 0; i < number; i++)
		t_collect();
}

static TRACED void t_spike(long ms)
{
	t_calls();
	t_sleep(ms);
	NOT_A_TAIL_CALL();
}

/* The ring is overwritten many times during each call, and at once after it. The second waits for a
 * line. */
static void spikes(void)
{
	t_spike(500);
	t_calls();
	getchar();
	t_spike(1500);
	t_calls();
}

int main(int count, char **arguments)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} figures[] = { { "calls", two_threads },  { "forever", for_ever },
			{ "threads", one_by_one }, { "clocks", clocks },
			{ "stacks", stacks },	   { "allocate", allocate },
			{ "counts", counts },	   { "spans", t_mutate },
			{ "spikes", spikes },	   { "named", for_ever_named } };

	number = count > 2 ? strtol(arguments[2], NULL, 10) : 0;
	for (size_t i = 0; count > 1 && i < sizeof(figures) / sizeof(figures[0]); i++)
		if (strcmp(arguments[1], figures[i].name) == 0)
			figures[i].run();
	return 0;
}
