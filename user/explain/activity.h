/*
 * What each recently sampled thread has been doing, so that another's wait for it can be explained.
 * The older a time is, the less finely it is kept.
 */
#pragma once

#include "explain/sampled_time.h"

#define KEPT_RELEASES 4

struct activity {
	VEC(struct sampled_time) times;
	struct sampled_time
		idling; /* its longest recent wait for input, with the request before it */
	struct release {
		uint64_t time;
		uint32_t stack, lines;
	} releases[KEPT_RELEASES]; /* newest first */
};

struct activities {
	struct activity_entry *entries;
};

/* A goroutine is the same on whichever thread it runs. */
static inline uint64_t thread_key(const struct other_thread *thread)
{
	return thread->goroutine ? (uint64_t)thread->pid << 40 ^ thread->goroutine : thread->tid;
}

void activities_deinit(struct activities *activities);
/* NULL if nothing is known of the thread. */
const struct activity *activities_find(const struct activities *activities,
				       const struct other_thread *thread);
/* For adding to. It may push another thread's out, and is NULL if there is no memory. */
struct activity *activities_touch(struct activities *activities, const struct other_thread *thread);

/* A wait that is not over gives way to whatever is added next. */
int activity_add(struct activity *activity, const struct sampled_time *time);
void activity_add_release(struct activity *activity, struct release release);
