/* Stretches of time that may overlap. Safe from any thread. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "base/vec.h"

struct interval {
	uint64_t start, end;
};

struct intervals {
	pthread_mutex_t lock;
	VEC(struct interval) list; /* in order, and apart */
};

void intervals_init(struct intervals *intervals);
void intervals_deinit(struct intervals *intervals);
int intervals_add(struct intervals *intervals, struct interval interval);
/* How much of `within` lies in at least one of them. */
uint64_t intervals_cover(struct intervals *intervals, struct interval within);
