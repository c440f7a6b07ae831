#include "base/fd_holder.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/kill_safe.h"
#include "base/last_closer.h"
#include "base/task_limit.h"

#define STACK_SIZE (128U << 10)
#define MAX_HOLDERS 1000

struct fd_holder {
	pthread_t thread;
	sem_t has_tried, must_close;
	const struct opener *opener; /* valid until `has_tried` is posted */
	bool has_own_table;
	int fd; /* or a negative errno */
	int niceness;
};

static unsigned holder_count;

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		continue;
}

static bool copy_to_own_table(const int shared[OPENER_FDS], int own[OPENER_FDS])
{
	if (!leave_shared_table())
		return false;

	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, getpid(), 0);

	for (int i = 0; i < OPENER_FDS; i++) {
		own[i] = (int)syscall(SYS_pidfd_getfd, process, shared[i], 0);
		if (own[i] < 0)
			return false;
	}
	return true;
}

static void open_in_own_table(struct fd_holder *holder)
{
	const struct opener *opener = holder->opener;
	int fds[OPENER_FDS];

	holder->has_own_table = copy_to_own_table(opener->fds, fds);
	if (!holder->has_own_table)
		return;
	holder->fd = opener->open(fds, opener->context);
	for (int i = 0; i < OPENER_FDS; i++)
		close(fds[i]);
}

static void *hold_descriptor(void *argument)
{
	struct fd_holder *holder = argument;

	open_in_own_table(holder);
	sem_post(&holder->has_tried);
	await(&holder->must_close);
	setpriority(PRIO_PROCESS, (id_t)gettid(), holder->niceness);
	kill_safe_close(&holder->fd);
	return NULL;
}

static bool start(struct fd_holder *holder)
{
	pthread_attr_t attributes;

	sem_init(&holder->has_tried, false, 0);
	sem_init(&holder->must_close, false, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	/*
	 * Without guard pages the stacks merge into one mapping. That matters, as the kernel walks
	 * all our mappings each time a helper process of kill_safe.c exits.
	 */
	pthread_attr_setguardsize(&attributes, 0);

	int error = pthread_create(&holder->thread, &attributes, hold_descriptor, holder);

	pthread_attr_destroy(&attributes);
	return !error;
}

static void stop(struct fd_holder *holder)
{
	holder->niceness = getpriority(PRIO_PROCESS, (id_t)gettid());
	sem_post(&holder->must_close);
	pthread_join(holder->thread, NULL);
	__atomic_fetch_sub(&holder_count, 1, __ATOMIC_RELAXED);
}

static bool open_in_thread(struct fd_holder *holder)
{
	if (__atomic_load_n(&holder_count, __ATOMIC_RELAXED) >=
		    MIN(MAX_HOLDERS, spare_tasks() / 4) ||
	    !start(holder))
		return false;
	__atomic_fetch_add(&holder_count, 1, __ATOMIC_RELAXED);
	await(&holder->has_tried);
	if (!holder->has_own_table)
		stop(holder);
	return holder->has_own_table;
}

int fd_holder_open(const struct opener *opener, struct fd_holder **out)
{
	struct fd_holder *holder = malloc(sizeof(*holder));

	if (!holder)
		return -ENOMEM;
	*holder = (struct fd_holder){ .opener = opener, .fd = -1 };
	if (!open_in_thread(holder)) {
		last_closer_acquire();
		holder->fd = opener->open(opener->fds, opener->context);
	}

	int result = MIN(holder->fd, 0);

	if (result < 0)
		fd_holder_close(holder);
	else
		*out = holder;
	return result;
}

void fd_holder_close(struct fd_holder *holder)
{
	if (!holder)
		return;
	if (holder->has_own_table) {
		stop(holder);
	} else {
		kill_safe_close(&holder->fd);
		last_closer_release();
	}
	free(holder);
}
