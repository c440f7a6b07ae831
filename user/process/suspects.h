/* Functions that samples suggest for spot checks. The main thread offers them, and the checker
 * takes them. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define MAX_SUSPECT_DEPTH 32

struct suspect {
	uint64_t start; /* in the executable */
	uint32_t label; /* comes back with any call of it that is proved slow */
};

/* The executable's functions on one stack, outermost first. */
struct suspect_stack {
	pid_t pid;
	uint64_t module_serial;
	size_t count;
	struct suspect functions[MAX_SUSPECT_DEPTH];
};

struct suspect_sink {
	void *context;
	void (*offer)(void *context, const struct suspect_stack *stack);
};
