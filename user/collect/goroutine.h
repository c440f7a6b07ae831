/*
 * Follows one goroutine. While it is on a thread BPF samples it, and this finds its stretches of
 * work. While it is off, which the kernel cannot see, its waits are found by polling its record.
 */
#pragma once

#include "collect/goroutine_tracks.h"
#include "collect/runtime_table.h"
#include "runtime/goroutine.h"

/* What all followed goroutines share. */
struct goroutine_context {
	struct programs *programs;
	struct sample_sink samples;
	struct goroutine_tracks tracks;
	/* Returns false if that slot has passed to another since `time`. */
	int (*find_slot)(void *context, uint32_t block, uint64_t time,
			 struct collected_thread *thread);
	void *context;
	struct stack_sample *sample; /* room for one, with a runtime stack */
};

struct polled_wait {
	bool awaits_readier;
	uint64_t first_seen, last_seen; /* 0 if there is none */
	struct goroutine_state state;
	bool is_stopped; /* with all others */
	bool is_in_request;
	uint8_t purpose; /* if it is not */
	struct other_thread readier;
	struct runtime_stack *stack; /* only its frames that exist */
};

struct followed_goroutine {
	uint32_t pid, tid; /* on which it was first seen */
	uint64_t program;
	uint32_t code_pages;
	struct goroutine known;
	struct goroutine_track *track; /* or NULL */
	uint64_t slot_seen_at;	       /* when it was last known to have known.slot */
	uint64_t request_start;	       /* of the one in hand, or 0 */
	struct received_data request;
	struct polled_wait wait;
	/* Work that is no request. */
	uint64_t stretch_start, stretch_end, switched_at;
};

void followed_goroutine_deinit(struct followed_goroutine *goroutine);

int followed_goroutine_add_sample(struct goroutine_context *context,
				  struct followed_goroutine *goroutine,
				  const struct stack_sample *sample);
int followed_goroutine_add_work(struct goroutine_context *context,
				struct followed_goroutine *goroutine,
				const struct served_work *work);
/* The same for work that is still going on. It changes nothing. */
int followed_goroutine_add_stall(struct goroutine_context *context,
				 struct followed_goroutine *goroutine,
				 const struct served_work *work);
int followed_goroutine_is_running(struct goroutine_context *context,
				  struct followed_goroutine *goroutine, uint64_t time);
int followed_goroutine_ready(struct goroutine_context *context,
			     struct followed_goroutine *goroutine,
			     const struct other_thread *readier, uint64_t time);
/* Returns false if it has ended. `runtime` is NULL if its process has. */
int followed_goroutine_poll(struct goroutine_context *context, struct followed_goroutine *goroutine,
			    const struct runtime *runtime);
/* Hands over the wait and the stretch that it is in. */
int followed_goroutine_end(struct goroutine_context *context, struct followed_goroutine *goroutine);
