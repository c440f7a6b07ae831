/*
 * A failing function returns a negative errno and leaves one sentence, with the cause and the
 * fix, for the command layer to print. The sentence is per thread.
 */
#pragma once

#include <errno.h>

#define ERROR_MESSAGE_SIZE 1024

void error_set(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *error_message(void);

/* Replaces the message if the real cause is that no descriptor is free. */
void error_blame_limit(int code);

/* Sets the message and yields -code. `code` is read first, so it may be errno. */
#define fail(code, ...)                                                                            \
	({                                                                                         \
		int failure_ = -(code);                                                            \
		error_set(__VA_ARGS__);                                                            \
		error_blame_limit(-failure_);                                                      \
		failure_ < 0 ? failure_ : -EIO;                                                    \
	})

#define fail_memory() fail(ENOMEM, "out of memory; free some and try again")

/* Returns from the calling function if `call` failed. */
#define TRY(call)                                                                                  \
	do {                                                                                       \
		int result_ = (call);                                                              \
		if (result_ < 0)                                                                   \
			return result_;                                                            \
	} while (0)
