/*
 * family fork|orphan|work|exec|thread-exec|dlopen|leave|leave-later [PATH]
 *
 * New code is not probed at once, so each case keeps calling it until a line or the end of input.
 */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "traced.h"

static char **given;

static TRACED void t_work(void)
{
	usleep(2000);
	NOT_A_TAIL_CALL();
}

static int is_told_to_go_on(void)
{
	char byte;

	return poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 20) > 0 &&
	       read(STDIN_FILENO, &byte, 1) >= 0;
}

static void work(void)
{
	puts("working");
	fflush(stdout);
	do
		t_work();
	while (!is_told_to_go_on());
}

static void *replace(void *unused)
{
	execl(given[2], given[2], "work", NULL);
	return unused;
}

static void *call_library(void *function)
{
	do
		((int (*)(int))function)(1);
	while (!is_told_to_go_on());
	return NULL;
}

/* The pause lets the thread reach the file under its old name first. */
static void *call_reloaded_library(void *function)
{
	usleep(300000);
	prctl(PR_SET_NAME, "reloaded");
	return call_library(function);
}

static void use_library(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	pthread_t thread;

	call_library(dlsym(library, "library_outer"));
	dlclose(library);
	library = dlopen(path, RTLD_NOW);
	pthread_create(&thread, NULL, call_reloaded_library, dlsym(library, "library_outer"));
	pthread_join(thread, NULL);
}

static void *work_without_main(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	if (given[2])
		use_library(given[2]);
	else
		work();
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
		work();
	} else if (strcmp(what, "orphan") != 0) {
		wait(NULL);
	}
	return 0;
}
