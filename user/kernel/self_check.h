/* Tries everything that a recording needs of the kernel, without a target. */
#pragma once

#include "base/error.h"
#include "kernel/attach.h"

enum verdict {
	VERDICT_OK,
	VERDICT_NOTE, /* missing, but recording works without it */
	VERDICT_FAILED,
};

struct finding {
	const char *subject;
	enum verdict verdict;
	char text[ERROR_MESSAGE_SIZE]; /* with the fix, unless all is well */
};

#define MAX_FINDINGS 16

struct self_check {
	struct finding findings[MAX_FINDINGS];
	size_t count;
	bool has_failed;
};

/* `wanted` is NULL for the back end that a recording would choose. */
void self_check_run(const struct backend *wanted, struct self_check *self_check);
