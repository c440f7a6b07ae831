/*
 * Finds one thread's occurrences of slow work. A candidate is a measured call, a stretch or a
 * spot-checked call. They are taken in the order in which they end, so the innermost comes first
 * and claims its time. A later one is an occurrence only if most of its time is still unclaimed,
 * and it holds no wait for input. The samples inside it say where that time went.
 */
#pragma once

#include "explain/activity.h"
#include "trace/incidents.h"

/* What all threads share. */
struct occurrence_rules {
	struct labels *labels;
	struct incidents *incidents;
	struct sampled_stacks stacks, lines;
	struct text_cache texts;
	struct activities activities;
	uint64_t start, threshold, tick;
	bool target_was_running;
};

struct candidate {
	uint64_t start, end, uncertainty;
	struct time_spent spent;
	uint32_t function; /* the plan's if it was measured, a label if it was checked */
	bool is_lower_bound;
	bool serves_request;
	bool is_endless;	     /* a loop that is trouble only if something holds it up */
	struct request_texts served; /* for want of a sample that says */
};

struct open_call {
	uint64_t start;
	struct time_spent spent;
	uint32_t function;
	bool began_earlier;
};

struct occurrence_finder {
	struct occurrence_rules *rules;
	struct other_thread thread; /* with no name */
	bool is_goroutine, has_shown_idle_stack;
	VEC(struct sampled_time) times;
	VEC(struct candidate) claims;
	/* These two wait for the measured calls before them to be read. */
	VEC(struct candidate) queued;
	VEC(struct call_arguments) arguments;
	VEC(struct open_call) open;
};

void occurrence_rules_deinit(struct occurrence_rules *rules);
void occurrence_finder_deinit(struct occurrence_finder *finder);
/* Of its samples and claims. */
int occurrence_finder_copy(const struct occurrence_finder *finder, struct occurrence_finder *copy);

int occurrence_finder_add_stack(struct occurrence_finder *finder,
				const struct observation *observation,
				const struct circumstances *circumstances);
/* A wait that is not over, so that others that wait for this thread can be explained. */
int occurrence_finder_add_open_wait(struct occurrence_finder *finder,
				    const struct observation *wait,
				    const struct circumstances *circumstances);
int occurrence_finder_add_work(struct occurrence_finder *finder, const struct served_work *work);
int occurrence_finder_add_arguments(struct occurrence_finder *finder,
				    const struct call_arguments *call);
/* `measured` holds every slow call that ended before `read_at`. */
int occurrence_finder_add_calls(struct occurrence_finder *finder, const struct track *track,
				const struct history *measured, uint64_t read_at);
/* Forgets what no work that began at `time` or later, and no open call, can need. */
void occurrence_finder_prune(struct occurrence_finder *finder, uint64_t time);
/* At the end of the recording: takes the work that is still going on. */
int occurrence_finder_end(struct occurrence_finder *finder, const struct track *track,
			  const struct stretch_state *state, const struct stack_ending *ending);
/* Whether the thread would be idle in this wait. */
int occurrence_finder_is_idle(struct occurrence_finder *finder, const struct observation *wait);
