/*
 * Holds a plan, which is of files, against the code that one process has in memory now. The kernel
 * does not: it writes a breakpoint over changed code, and says nothing when it places none.
 */
#pragma once

#include "plan/plan.h"

/* Why a function that has probe sites has no probes in this process. */
enum obstacle {
	OBSTACLE_NONE,
	OBSTACLE_PROCESS_GONE, /* it has ended or called exec, which is no news to the user */
	OBSTACLE_FILE_CHANGED,
	OBSTACLE_RETURN_PROBE,
	OBSTACLE_READ_BY_PROGRAM,
	OBSTACLE_MOVED,
	OBSTACLE_WRITABLE,
	OBSTACLE_SHARED,
	OBSTACLE_PATCHED,
	OBSTACLE_OVERLAY,
	OBSTACLE_NOT_PLACED,
	OBSTACLES,
};

#define CODE_WINDOW (16U << 10)

struct live_code {
	const struct plan *plan;
	struct image *view; /* its own */
	bool allows_return_probes;
	/* The last piece of the process's memory that was read. */
	uint64_t window_start, window_size;
	uint8_t window[CODE_WINDOW];
};

/* Takes over `view`, and lets go of the one before. `code` starts zeroed. */
void live_code_update(struct live_code *code, const struct plan *plan, struct image *view);
void live_code_deinit(struct live_code *code);
/* Call before a round of questions, so that none is answered from old bytes. */
void live_code_refresh(struct live_code *code);

/* What forbids placing the function's probes now. */
enum obstacle live_code_check(struct live_code *code, uint32_t function);
/* Why any of its breakpoints is not there, after they were placed. */
enum obstacle live_code_confirm(struct live_code *code, uint32_t function);
const char *obstacle_reason(enum obstacle obstacle);
