/* Holds a mutex until the end of the enclosing scope. */
#pragma once

#include <pthread.h>

static inline pthread_mutex_t *lock_acquire(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

static inline void lock_release(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

#define LOCK_SCOPE(mutex)                                                                          \
	pthread_mutex_t *held_mutex_ __attribute__((cleanup(lock_release), unused)) =              \
		lock_acquire(mutex)
