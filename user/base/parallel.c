#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/error.h"

/* The rest of a large machine is left to the target. */
#define MAX_THREADS 8

struct parallel {
	int (*work)(struct parallel *parallel, void *context);
	void *context;
	size_t items, next;
	int result;
	char message[ERROR_MESSAGE_SIZE];
};

bool parallel_take(struct parallel *parallel, size_t *item)
{
	*item = __atomic_fetch_add(&parallel->next, 1, __ATOMIC_RELAXED);
	return *item < parallel->items && !__atomic_load_n(&parallel->result, __ATOMIC_RELAXED);
}

static void *run_share(void *argument)
{
	struct parallel *parallel = argument;
	int result = parallel->work(parallel, parallel->context), none = 0;

	if (result < 0 && __atomic_compare_exchange_n(&parallel->result, &none, result, false,
						      __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		snprintf(parallel->message, sizeof(parallel->message), "%s", error_message());
	return NULL;
}

static size_t usable_cpus(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? (size_t)CPU_COUNT(&cpus)
							      : MAX_THREADS;
}

int parallel_run(size_t items, int (*work)(struct parallel *parallel, void *context), void *context)
{
	struct parallel parallel = { .work = work, .context = context, .items = items };
	size_t wanted = MIN(MIN(usable_cpus(), MAX_THREADS), items), started = 0;
	pthread_t threads[MAX_THREADS];

	while (started + 1 < wanted &&
	       pthread_create(&threads[started], NULL, run_share, &parallel) == 0)
		started++;
	run_share(&parallel);
	while (started)
		pthread_join(threads[--started], NULL);
	return parallel.result < 0 ? fail(-parallel.result, "%s", parallel.message) : 0;
}
