/* What the user must know to trust a recording. Each goes into the trace. Safe from any thread. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

#define MAX_WARNINGS 64

struct warning {
	const char *kind; /* one of vocabulary.h's WARNING_* */
	char text[ERROR_MESSAGE_SIZE];
};

struct warnings {
	pthread_mutex_t lock;
	struct warning items[MAX_WARNINGS];
	size_t count; /* items never change, so those below this may be read without the lock */
	size_t left_out;
};

void warnings_init(struct warnings *warnings);
/* Also says it at once. One that was added before changes nothing. */
void warn_now(struct warnings *warnings, const char *kind, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* For one that can wait for the report. */
void warn_in_report(struct warnings *warnings, const char *kind, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
size_t warnings_count(const struct warnings *warnings);
