/* Times for which a sample tells a thread's stack and state, and sums over some of them. */
#pragma once

#include "explain/circumstances.h"

/* The thread at the root of a chain of waits, and what it was doing meanwhile. */
struct culprit {
	struct other_thread thread; /* with no name if there is none */
	uint32_t stack, lines, release_stack, release_lines, wait_label;
	uint32_t queue_length; /* the waiters between the two */
	uint64_t request;
	uint64_t since; /* when the waiter began to wait for it */
	uint8_t cause;
	bool is_idle, is_deadlocked;
	bool is_at_work; /* neither idle nor sleeping */
};

struct sampled_time {
	uint64_t start, end;
	uint32_t stack, lines;
	uint32_t wait_label; /* if it was blocked */
	uint8_t cause;
	uint8_t purpose;
	struct circumstances circumstances;
	struct culprit culprit;
};

/* The samples of some work, in order, each with how much of it counts. */
struct weighted_times {
	VEC(struct weighted_time {
		const struct sampled_time *time;
		uint64_t weight;
	}) list;
};

#define ANY_CAUSE CAUSES

uint64_t weighted_total(const struct weighted_times *times, enum cause cause);
/* NULL if none has that cause. */
const struct sampled_time *weighted_longest(const struct weighted_times *times, enum cause cause);
/* Weighs their stacks in the tree. Returns how many they are. */
int weighted_weigh_stacks(const struct weighted_times *times, enum cause cause,
			  struct sampled_stacks *tree);
/* The lines at which the frames of `stack` mostly were in them, as a stack of the tree `lines`. */
int weighted_find_lines(const struct weighted_times *times, enum cause cause,
			const struct sampled_stacks *tree, uint32_t stack,
			struct sampled_stacks *lines, uint32_t *found);
/* How much of them had a frame with that trait. */
uint64_t weighted_with_trait(const struct weighted_times *times, const struct sampled_stacks *tree,
			     enum frame_trait trait);
/* The request that most of them served, or else one that some did, or none. */
struct request_texts weighted_request(const struct weighted_times *times);
