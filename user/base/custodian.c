#include "base/custodian.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/last_closer.h"
#include "base/shelter.h"
#include "base/task_limit.h"

#define STACK_SIZE (128U << 10)
#define MAX_CUSTODIANS 1000

struct custodian {
	pthread_t thread;
	sem_t has_tried, must_close;
	const struct opener *opener; /* until it has tried */
	bool has_own_table;
	int fd; /* or a negative errno */
	int niceness;
};

static unsigned custodian_count;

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

static void open_in_own_table(struct custodian *custodian)
{
	const struct opener *opener = custodian->opener;
	int fds[OPENER_FDS];

	custodian->has_own_table = copy_to_own_table(opener->fds, fds);
	if (!custodian->has_own_table)
		return;
	custodian->fd = opener->open(fds, opener->context);
	for (int i = 0; i < OPENER_FDS; i++)
		close(fds[i]);
}

static void *keep(void *argument)
{
	struct custodian *custodian = argument;

	open_in_own_table(custodian);
	sem_post(&custodian->has_tried);
	await(&custodian->must_close);
	setpriority(PRIO_PROCESS, (id_t)gettid(), custodian->niceness);
	sheltered_close(&custodian->fd);
	return NULL;
}

static bool start(struct custodian *custodian)
{
	pthread_attr_t attributes;

	sem_init(&custodian->has_tried, false, 0);
	sem_init(&custodian->must_close, false, 0);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	/* Guards would keep the stacks from merging, and each helper's exit walks all mappings. */
	pthread_attr_setguardsize(&attributes, 0);

	int error = pthread_create(&custodian->thread, &attributes, keep, custodian);

	pthread_attr_destroy(&attributes);
	return !error;
}

static void stop(struct custodian *custodian)
{
	custodian->niceness = getpriority(PRIO_PROCESS, (id_t)gettid());
	sem_post(&custodian->must_close);
	pthread_join(custodian->thread, NULL);
	__atomic_fetch_sub(&custodian_count, 1, __ATOMIC_RELAXED);
}

static bool open_in_thread(struct custodian *custodian)
{
	if (__atomic_load_n(&custodian_count, __ATOMIC_RELAXED) >=
		    MIN(MAX_CUSTODIANS, spare_tasks() / 4) ||
	    !start(custodian))
		return false;
	__atomic_fetch_add(&custodian_count, 1, __ATOMIC_RELAXED);
	await(&custodian->has_tried);
	if (!custodian->has_own_table)
		stop(custodian);
	return custodian->has_own_table;
}

int custodian_open(const struct opener *opener, struct custodian **out)
{
	struct custodian *custodian = malloc(sizeof(*custodian));

	if (!custodian)
		return -ENOMEM;
	*custodian = (struct custodian){ .opener = opener, .fd = -1 };
	if (!open_in_thread(custodian)) {
		last_closer_acquire();
		custodian->fd = opener->open(opener->fds, opener->context);
	}

	int result = MIN(custodian->fd, 0);

	if (result < 0)
		custodian_close(custodian);
	else
		*out = custodian;
	return result;
}

void custodian_close(struct custodian *custodian)
{
	if (!custodian)
		return;
	if (custodian->has_own_table) {
		stop(custodian);
	} else {
		sheltered_close(&custodian->fd);
		last_closer_release();
	}
	free(custodian);
}
