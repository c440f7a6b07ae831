/* A thread that runs until it is asked to stop, and hands back its error. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

struct task {
	int (*run)(void *context);
	void *context;
	int stop_fd; /* readable once `run` should return */
	int done_fd; /* readable once it has */
	pthread_t thread;
	bool is_running;
	int result;
	char message[ERROR_MESSAGE_SIZE];
};

int task_start(struct task *task, int (*run)(void *context), void *context);
/* Returns what `run` did. A zeroed task, or one that was stopped before, gives 0. */
int task_stop(struct task *task);

/*
 * Raises the calling thread's priority, or sets it back to the default. Threads that it starts
 * inherit that. For work that slows the target, or loses events, while it waits for a CPU.
 */
void thread_set_urgent(bool is_urgent);
bool thread_is_urgent(void);
