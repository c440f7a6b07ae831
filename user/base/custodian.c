#include "base/custodian.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/shelter.h"
#include "base/task_limit.h"

#define STACK_SIZE (128U << 10)
#define MOST_CUSTODIANS 1000

struct custodian {
	pthread_t thread;
	sem_t has_tried, must_close;
	int shared_fd, own_fd;
	int niceness;
};

static unsigned custodian_count;

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		continue;
}

static int copy_to_own_table(int shared_fd)
{
	if (close_range(0, ~0U, CLOSE_RANGE_UNSHARE) != 0)
		return -1;

	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, getpid(), 0);

	return (int)syscall(SYS_pidfd_getfd, process, shared_fd, 0);
}

static void *keep(void *argument)
{
	struct custodian *custodian = argument;

	custodian->own_fd = copy_to_own_table(custodian->shared_fd);
	sem_post(&custodian->has_tried);
	await(&custodian->must_close);
	setpriority(PRIO_PROCESS, (id_t)gettid(), custodian->niceness);
	sheltered_close(&custodian->own_fd);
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

struct custodian *custodian_take(int *fd)
{
	AUTO_FREE struct custodian *custodian = calloc(1, sizeof(*custodian));

	if (!custodian || __atomic_load_n(&custodian_count, __ATOMIC_RELAXED) >=
				  MIN(MOST_CUSTODIANS, spare_tasks() / 4))
		return NULL;
	custodian->shared_fd = *fd;
	if (!start(custodian))
		return NULL;
	__atomic_fetch_add(&custodian_count, 1, __ATOMIC_RELAXED);
	await(&custodian->has_tried);
	if (custodian->own_fd >= 0)
		cleanup_fd(fd);
	else
		custodian_close(TAKE(custodian));
	return TAKE(custodian);
}

void custodian_close(struct custodian *custodian)
{
	if (!custodian)
		return;
	custodian->niceness = getpriority(PRIO_PROCESS, (id_t)gettid());
	sem_post(&custodian->must_close);
	pthread_join(custodian->thread, NULL);
	__atomic_fetch_sub(&custodian_count, 1, __ATOMIC_RELAXED);
	free(custodian);
}
