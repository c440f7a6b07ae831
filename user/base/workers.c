#include "base/workers.h"

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/vec.h"

#define STACK_SIZE (256U << 10)

struct job {
	void (*run)(void *);
	void *argument;
};

struct workers {
	pthread_attr_t attributes;
	pthread_mutex_t lock;
	pthread_cond_t job_queued, all_done;
	VEC(struct job) queue;
	size_t next_job, unfinished;
	bool closing;
	unsigned thread_count, max_threads;
	pthread_t threads[];
};

static void run_next_job(struct workers *workers)
{
	struct job job = workers->queue.items[workers->next_job++];

	if (workers->next_job == workers->queue.count)
		workers->next_job = workers->queue.count = 0;
	pthread_mutex_unlock(&workers->lock);
	job.run(job.argument);
	pthread_mutex_lock(&workers->lock);
	if (--workers->unfinished == 0)
		pthread_cond_broadcast(&workers->all_done);
}

static void *work(void *argument)
{
	struct workers *workers = argument;

	pthread_mutex_lock(&workers->lock);
	while (workers->queue.count || !workers->closing) {
		if (workers->queue.count)
			run_next_job(workers);
		else
			pthread_cond_wait(&workers->job_queued, &workers->lock);
	}
	pthread_mutex_unlock(&workers->lock);
	return NULL;
}

int workers_create(unsigned max_threads, struct workers **out)
{
	struct workers *workers = calloc(1, sizeof(*workers) + max_threads * sizeof(pthread_t));

	if (!workers)
		return fail_memory();
	pthread_attr_init(&workers->attributes);
	pthread_attr_setstacksize(&workers->attributes, STACK_SIZE);
	pthread_mutex_init(&workers->lock, NULL);
	pthread_cond_init(&workers->job_queued, NULL);
	pthread_cond_init(&workers->all_done, NULL);
	workers->max_threads = max_threads;
	*out = workers;
	return 0;
}

void workers_destroy(struct workers *workers)
{
	if (!workers)
		return;
	pthread_mutex_lock(&workers->lock);
	workers->closing = true;
	pthread_cond_broadcast(&workers->job_queued);
	pthread_mutex_unlock(&workers->lock);
	for (unsigned i = 0; i < workers->thread_count; i++)
		pthread_join(workers->threads[i], NULL);
	pthread_attr_destroy(&workers->attributes);
	vec_free(&workers->queue);
	free(workers);
}

void workers_run(struct workers *workers, void (*job)(void *), void *argument)
{
	pthread_mutex_lock(&workers->lock);
	if (workers->unfinished >= workers->thread_count &&
	    workers->thread_count < workers->max_threads &&
	    pthread_create(&workers->threads[workers->thread_count], &workers->attributes, work,
			   workers) == 0)
		workers->thread_count++;

	bool queued = workers->thread_count > 0 &&
		      vec_push(&workers->queue, (struct job){ job, argument }) == 0;

	workers->unfinished += queued;
	pthread_cond_signal(&workers->job_queued);
	pthread_mutex_unlock(&workers->lock);
	if (!queued)
		job(argument);
}

void workers_wait(struct workers *workers)
{
	pthread_mutex_lock(&workers->lock);
	while (workers->unfinished)
		pthread_cond_wait(&workers->all_done, &workers->lock);
	pthread_mutex_unlock(&workers->lock);
}
