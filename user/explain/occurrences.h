/*
 * Finds one thread's occurrences of slow work. A candidate is a measured call, a stretch or a
 * spot-checked call. They are taken in the order in which they end, so the innermost comes first
 * and claims its time. A later one is an occurrence only if most of its time is still unclaimed,
 * and it holds no wait for input. The samples inside it say where that time went.
 */
#pragma once

#include "explain/sampled_stacks.h"
#include "trace/incidents.h"

/* What all threads share. */
struct occurrence_rules {
	struct labels *labels;
	struct incidents *incidents;
	struct sampled_stacks stacks;
	uint64_t start, threshold;
	bool target_was_running;
};

/* A time for which a sample tells the stack and the state. */
struct sampled_time {
	uint64_t start, end;
	uint32_t stack;
	uint32_t wait_label; /* if it was blocked */
	uint8_t cause;
	uint8_t purpose;
};

struct candidate {
	uint64_t start, end, uncertainty;
	struct time_spent spent;
	uint32_t function; /* the plan's if it was measured, a label if it was checked */
	bool is_lower_bound;
};

struct open_call {
	uint64_t start;
	struct time_spent spent;
	uint32_t function;
	bool began_earlier;
};

struct occurrence_finder {
	struct occurrence_rules *rules;
	bool is_goroutine, has_shown_idle_stack;
	VEC(struct sampled_time) times;
	VEC(struct candidate) claims;
	VEC(struct work_record) queued; /* until the measured calls before them have been read */
	VEC(struct open_call) open;
};

void occurrence_finder_deinit(struct occurrence_finder *finder);

int occurrence_finder_add_stack(struct occurrence_finder *finder,
				const struct observation *observation);
int occurrence_finder_add_work(struct occurrence_finder *finder, const struct work_record *record);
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
