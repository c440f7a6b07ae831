/*
 * Runs each line of its input, or else each argument, as a command: NAME [WORD [WORD]]. After each
 * it prints "NAME done N", where N counts the commands.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/sendfile.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "traced.h"

#define PAGE 4096
#define OWN_PAGE __attribute__((section("own_page"), aligned(PAGE)))
/* Does not assemble to what the page holds. */
#ifdef __aarch64__
#define RETURN_SEVEN "\xe0\x00\x80\x52\xc0\x03\x5f\xd6"
#else
#define RETURN_SEVEN "\xb8\x07\x00\x00\x00\xc3"
#endif

static char first[256], second[256];
static unsigned char original[PAGE];
static void *plugin;
static volatile long sum;

/* Alone on its page, and it refers to nothing outside, so that it can be moved. */
static OWN_PAGE TRACED long t_alone(volatile long *total)
{
	for (int i = 0; i < 3; i++)
		*total += i;
	return 1;
}

static OWN_PAGE TRACED void end_of_page(void)
{
}

static TRACED void t_nap(void)
{
	usleep(5000);
	NOT_A_TAIL_CALL();
}

static int has_input(void)
{
	return poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0) > 0;
}

static TRACED void t_spin(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	for (time_t end = time.tv_sec * 1000 + time.tv_nsec / 1000000 + strtol(first, NULL, 10);
	     time.tv_sec * 1000 + time.tv_nsec / 1000000 < end;
	     clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time))
		for (int i = 0; i < 100000; i++)
			sum++;
}

static void call_alone(void)
{
	printf("%ld\n", t_alone(&sum));
}

/* These three go on until the next command. */
static void be_hot(void)
{
	while (!has_input())
		for (int i = 0; i < 1000; i++)
			t_alone(&sum);
}

static void keep_napping(void)
{
	while (!has_input())
		t_nap();
}

static void keep_calling_plugin(void)
{
	long (*function)(long) = (long (*)(long))dlsym(plugin, first);

	do {
		if (function(5) != 15)
			abort();
		usleep(2000);
	} while (!has_input());
}

static void say_if_code_changed(void)
{
	printf("%s %s\n", first, memcmp(original, (void *)t_alone, PAGE) ? "changed" : "intact");
}

static void make_writable(void)
{
	mprotect((void *)t_alone, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
}

static void patch(void)
{
	make_writable();
	memcpy((void *)t_alone, RETURN_SEVEN, sizeof(RETURN_SEVEN) - 1);
	__builtin___clear_cache((char *)t_alone, (char *)t_alone + sizeof(RETURN_SEVEN));
	mprotect((void *)t_alone, PAGE, PROT_READ | PROT_EXEC);
}

static void *copy_of(const void *code)
{
	void *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, code, PAGE);
	mprotect(copy, PAGE, PROT_READ | PROT_EXEC);
	return copy;
}

/* By a means that tracer cannot recognise beforehand. */
static void move(void)
{
	void *(*remap)(void *, size_t, size_t, int, ...) = dlsym(RTLD_DEFAULT, "mremap");

	remap(copy_of(original), PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)t_alone);
}

static void run_a_copy(void)
{
	((long (*)(volatile long *))copy_of((void *)t_alone))(&sum);
}

static void load(void)
{
	if (plugin)
		dlclose(plugin);
	plugin = dlopen(first, RTLD_NOW);
}

/* In place, and with no pause in which tracer could notice by polling. */
static void overwrite_and_reload(void)
{
	dlclose(plugin);

	int from = open(second, O_RDONLY), to = open(first, O_WRONLY | O_TRUNC);

	while (sendfile(to, from, NULL, 1 << 20) > 0)
		continue;
	close(from);
	close(to);
	plugin = dlopen(first, RTLD_NOW);
	if (((long (*)(long))dlsym(plugin, "t_two"))(5) != 15)
		abort();
}

static void start_children(void)
{
	for (long i = strtol(first, NULL, 10); i > 0; i--) {
		if (fork() != 0)
			continue;
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (strcmp(second, "patched") == 0) {
			patch();
			puts("patched");
			fflush(stdout);
		}
		for (long wanted = *second ? 7 : 1; t_alone(&sum) == wanted;)
			usleep(100000);
		abort();
	}
}

static ucontext_t scheduler, coroutine;

static TRACED void t_suspended(void)
{
	swapcontext(&coroutine, &scheduler);
	NOT_A_TAIL_CALL();
}

static void suspend_a_call(void)
{
	static char stack[1 << 16];

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	coroutine.uc_link = &scheduler;
	makecontext(&coroutine, t_suspended, 0);
	swapcontext(&scheduler, &coroutine);
	usleep(300000);
	swapcontext(&scheduler, &coroutine);
}

static TRACED void t_marked(void)
{
	DTRACE_PROBE(commands, begin);
	sum++;
	DTRACE_PROBE(commands, end);
}

static void *nap_often(void *unused)
{
	for (int i = 0; i < 100; i++)
		t_nap();
	return unused;
}

static void leave_a_thread(void)
{
	pthread_create(&(pthread_t){ 0 }, NULL, nap_often, NULL);
	pthread_exit(NULL);
}

static void run(const char *line, int number)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} commands[] = {
		{ "nap", t_nap },
		{ "spin", t_spin },
		{ "call", call_alone },
		{ "hot", be_hot },
		{ "naps", keep_napping },
		{ "plugin", keep_calling_plugin },
		{ "code", say_if_code_changed },
		{ "writable", make_writable },
		{ "move", move },
		{ "copy", run_a_copy },
		{ "load", load },
		{ "overwrite", overwrite_and_reload },
		{ "children", start_children },
		{ "suspend", suspend_a_call },
		{ "marked", t_marked },
		{ "leave", leave_a_thread },
		{ "abort", abort },
	};
	char name[32] = "";

	*first = *second = '\0';
	sscanf(line, "%31s %255s %255s", name, first, second);
	for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++)
		if (strcmp(name, commands[i].name) == 0)
			commands[i].run();
	printf("%s done %d\n", name, number);
	fflush(stdout);
}

int main(int count, char **arguments)
{
	char line[600];

	memcpy(original, (void *)t_alone, PAGE);
	setvbuf(stdin, NULL, _IONBF, 0);
	for (int i = 1; i < count; i++)
		run(arguments[i], i);
	for (int i = 1; count == 1 && fgets(line, sizeof(line), stdin); i++)
		run(line, i);
	return 0;
}
