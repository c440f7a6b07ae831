/*
 * family fork|orphan|work|exec|thread-exec|dlopen|leave|leave-later [PATH]
 *
 * New code is not probed at once, so each case calls a function only once that has a breakpoint.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "traced.h"

#define BREAKPOINT 0xcc
#define CALLS 20

static char **given;

static TRACED void t_work(void)
{
	usleep(2000);
	NOT_A_TAIL_CALL();
}

static int has_breakpoint(const volatile unsigned char *code)
{
	for (int i = 0; i < 16; i++)
		if (code[i] == BREAKPOINT)
			return 1;
	return 0;
}

/* A child's breakpoints are at first its parent's, which come and go, so keep calling until told.
 */
static void work_until_input_ends(void (*work)(void))
{
	fd_set input;

	puts("working");
	fflush(stdout);
	for (int seen = 0; seen < CALLS; seen = has_breakpoint((void *)work) ? seen + 1 : 0) {
		work();
		usleep(50000);
	}
	puts("probed");
	fflush(stdout);
	do {
		work();
		FD_ZERO(&input);
		FD_SET(STDIN_FILENO, &input);
	} while (select(1, &input, NULL, NULL, &(struct timeval){ .tv_usec = 20000 }) == 0);
}

static void *replace(void *unused)
{
	execl(given[2], given[2], "work", NULL);
	return unused;
}

static void *library_function;

static void use_library(const char *path)
{
	for (int round = 0; round < 2; round++) {
		void *library = dlopen(path, RTLD_NOW);

		library_function = dlsym(library, "library_outer");
		while (!has_breakpoint(library_function))
			usleep(10000);
		sleep(1);
		((int (*)(int))library_function)(1);
		dlclose(library);
	}
}

static void *work_without_main(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	if (given[2])
		use_library(given[2]);
	else
		work_until_input_ends(t_work);
	return NULL;
}

static void leave_first(int after_a_line)
{
	pthread_t thread;

	puts("ready");
	fflush(stdout);
	if (after_a_line)
		getchar();
	pthread_create(&thread, NULL, work_without_main, (void *)pthread_self());
	pthread_exit(NULL);
}

int main(int count, char **arguments)
{
	const char *what = count > 1 ? arguments[1] : "";
	pthread_t thread;

	given = arguments;
	if (strcmp(what, "exec") == 0) {
		replace(NULL);
	} else if (strcmp(what, "thread-exec") == 0) {
		pthread_create(&thread, NULL, replace, NULL);
		pause();
	} else if (strncmp(what, "leave", 5) == 0) {
		leave_first(what[5]);
	} else if (strcmp(what, "dlopen") == 0) {
		use_library(arguments[2]);
	} else if (strcmp(what, "work") == 0 || fork() == 0) {
		work_until_input_ends(t_work);
	} else if (strcmp(what, "orphan") != 0) {
		wait(NULL);
	}
	return 0;
}
