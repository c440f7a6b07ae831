/* When the cost of probes deserves a warning, and what to suggest. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct overhead {
	double share;  /* of a busy thread's time */
	double budget; /* 0 for none */
	bool any_kept;
	bool is_mostly_sampling; /* and the hooks, which no muting makes cheaper */
	const char *costliest;	 /* a function's name, or NULL */
};

/* Returns false, and writes nothing, if the cost is within bounds. */
bool overhead_warning(const struct overhead *overhead, char *out, size_t size);
