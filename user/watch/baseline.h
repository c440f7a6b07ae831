/*
 * Learns how long each kind of work usually takes. Only slow work is seen, so that is the time
 * which the kind reached in most of the recent windows. For rare work it is 0.
 */
#pragma once

#include "base/clock.h"
#include "base/idmap.h"
#include "base/vec.h"

#define BASELINE_WINDOW (10 * SECOND)
#define BASELINE_WINDOWS 60

struct baseline {
	VEC(struct work_history {
		uint64_t kind;
		uint64_t last_window;
		uint64_t longest[BASELINE_WINDOWS + 1]; /* by window, with the present one */
	}) kinds;
	struct idmap index_of_kind;
};

/* `age` is the time since the watch began. */
int baseline_add(struct baseline *baseline, uint64_t kind, uint64_t age, uint64_t duration);
uint64_t baseline_usual(const struct baseline *baseline, uint64_t kind, uint64_t age);
void baseline_deinit(struct baseline *baseline);

static inline bool is_outlier(uint64_t duration, uint64_t usual)
{
	return duration > 2 * usual;
}
