#include "base/queue.h"

#include <string.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"

int queue_init(struct queue *queue, size_t capacity)
{
	*queue = (struct queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
				 .items = calloc(capacity, sizeof(void *)),
				 .capacity = capacity };
	if (!queue->items)
		return fail_memory();
	queue->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return queue->fd < 0 ? fail(errno, "cannot make a queue: %s", strerror(errno)) : 0;
}

void queue_deinit(struct queue *queue, void (*destroy)(void *item))
{
	if (!queue->items)
		return;
	for (void *item; (item = queue_pop(queue));)
		destroy(item);
	cleanup_fd(&queue->fd);
	free(TAKE(queue->items));
}

bool queue_push(struct queue *queue, void *item)
{
	LOCK_SCOPE(&queue->lock);
	if (queue->count == queue->capacity)
		return false;
	queue->items[(queue->first + queue->count) % queue->capacity] = item;
	if (!queue->count++)
		eventfd_write(queue->fd, 1);
	return true;
}

void *queue_pop(struct queue *queue)
{
	LOCK_SCOPE(&queue->lock);
	if (!queue->count)
		return NULL;

	void *item = queue->items[queue->first];

	queue->first = (queue->first + 1) % queue->capacity;
	if (!--queue->count)
		eventfd_read(queue->fd, &(eventfd_t){ 0 });
	return item;
}

void *queue_await(struct queue *queue, int stop_fd)
{
	struct pollfd events[] = { { .fd = queue->fd, .events = POLLIN },
				   { .fd = stop_fd, .events = POLLIN } };

	while (clock_poll_until(events, 2, FOREVER) <= 0)
		continue;
	return queue_pop(queue);
}
