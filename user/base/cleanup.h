/* Scope-bound release, so that each failure can return at once. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(cleanup_memory)
#define AUTO_CLOSE CLEANUP(cleanup_fd)
#define AUTO_FCLOSE CLEANUP(cleanup_stream)
#define AUTO_CLOSEDIR CLEANUP(cleanup_directory)

/* Defines TYPE_cleanup() for a pointer that TYPE_destroy() releases; AUTO(TYPE) declares one. */
#define DEFINE_CLEANUP(type)                                                                       \
	static inline void type##_cleanup(struct type **object)                                    \
	{                                                                                          \
		type##_destroy(*object);                                                           \
	}
#define AUTO(type) CLEANUP(type##_cleanup) struct type *

/* Moves a pointer out of a variable with a cleanup. */
#define TAKE(variable)                                                                             \
	({                                                                                         \
		__typeof__(variable) taken_ = (variable);                                          \
		(variable) = NULL;                                                                 \
		taken_;                                                                            \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

static inline void cleanup_memory(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_fd(int *fd)
{
	if (*fd >= 0)
		close(take_fd(fd));
}

static inline void cleanup_stream(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}

static inline void cleanup_directory(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}
