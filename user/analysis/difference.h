/* What got slower or faster between two traces. */
#pragma once

#include "analysis/own_times.h"

/* What makes the first trace's times comparable with the second's. */
enum basis {
	BASIS_WHOLE_RUNS,
	BASIS_CALLS,
	BASIS_REQUESTS,
	BASIS_LENGTH,
};

struct change {
	const char *name;
	double before_ns, after_ns; /* the first is scaled */
	uint64_t calls_before, calls_after;
	bool is_conclusive; /* chance would not explain it */
};

struct difference {
	enum basis basis;
	double scale;
	VEC(struct change) changes; /* the largest first */
	size_t conclusive;
	size_t unmatched; /* functions with no name, that only one trace has */
	bool modes_differ;
	bool has_every_call; /* in both */
};

/* Both must be finished, and outlast the difference. */
int difference_init(struct difference *difference, const struct own_times *before,
		    const struct own_times *after);
void difference_deinit(struct difference *difference);
