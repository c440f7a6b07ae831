/* Hands items to another thread, and refuses more than it has room for. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

struct queue {
	pthread_mutex_t lock;
	void **items;
	size_t first, count, capacity;
	int fd; /* readable while it has any */
};

int queue_init(struct queue *queue, size_t capacity);
/* A zeroed one is left alone. `destroy` gets each item that is still there. */
void queue_deinit(struct queue *queue, void (*destroy)(void *item));
bool queue_push(struct queue *queue, void *item);
/* NULL if it is empty. */
void *queue_pop(struct queue *queue);
/* Waits for an item. Once `stop_fd` is readable, it gives those that are left and then NULL. */
void *queue_await(struct queue *queue, int stop_fd);
