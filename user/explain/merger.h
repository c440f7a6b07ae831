/*
 * One track's tree, from the calls that probes measured and the stacks that were seen meanwhile.
 * A frame that is only inferred lasts no longer than the evidence for it.
 */
#pragma once

#include "collect/history.h"
#include "explain/labels.h"

/* How much a frame is the program's own, most first. */
enum frame_owner {
	OWNER_PROGRAM,
	OWNER_PROGRAM_UNNAMED,
	OWNER_LIBRARY, /* one that the system provides */
	OWNER_MAIN,    /* which holds everything, and so says little */
	OWNER_RUNTIME,
};

struct seen_frame {
	uint32_t label;
	uint32_t function; /* in the plan, or NO_FUNCTION */
	int64_t address;
	uint8_t owner;
	uint8_t traits;
	uint32_t position; /* a label with the source line that it is at, or 0 */
};

struct observation {
	enum sample_kind kind;
	uint64_t time, end, cpu;  /* a wait that is not over ends FOREVER */
	uint64_t woken_at;	  /* of a wait, or 0 */
	uint32_t until_next_poll; /* for which a polled wait may have gone on after its end */
	uint32_t blocked_label;
	uint8_t purpose;	/* of a wait */
	bool is_idle;		/* a wait for new input */
	bool is_tracers;	/* a wait that tracer caused */
	bool is_work_after_all; /* a wait that BPF took for idling */
	bool is_on_semaphore;	/* which can be a lock, or can hand out work */
	bool began_unseen;	/* a wait from before the recording */
	bool is_whole;
	bool is_unprobed;	       /* so no measured call will give it a place */
	VEC(struct seen_frame) frames; /* outermost first */
};

/* What all mergers share. */
struct merger_rules {
	struct labels *labels;
	const struct function_state *functions;
	uint64_t start, threshold;
	bool only_samples;     /* then each stack lasts until the next */
	size_t pending_frames; /* in all the mergers' observations */
	uint64_t thinned;      /* observations dropped to bound those */
	uint64_t tick;
};

enum item_kind {
	ITEM_MEASURED,
	ITEM_EARLIER, /* began before the start, and has probes that will tell when it ends */
	ITEM_INFERRED,
};

struct merger_item {
	struct seen_frame frame;
	enum item_kind kind;
	uint64_t start;
	struct time_spent spent; /* at the start */
};

struct merger {
	struct merger_rules *rules;
	bool awaits_first_stack; /* of a thread that was running before the start */
	bool is_goroutine;	 /* whose waits the kernel's scheduler does not see */
	bool is_unprobed;	 /* from now on */
	int64_t highest; /* the frame address up to which no call from before the start is left */
	VEC(struct merger_item) open;
	VEC(struct observation) pending; /* they may be inside calls that have yet to prove slow */
	size_t next_pending;
	uint64_t now, cpu; /* of the last event told */
	/* When the open frames were last seen; when the inferred ones end; until when the next
	 * stack can continue them. */
	uint64_t seen_at, ends_at, joins_until;
};

void merger_deinit(struct merger *merger);
int merger_copy(const struct merger *merger, struct merger *copy);

/* Takes over the observation's frames. */
int merger_add_stack(struct merger *merger, struct observation *observation);
/* Adds to `told` the measured events, and the observations before `horizon`, in one order. */
int merger_emit(struct merger *merger, const struct history *measured, uint64_t horizon,
		struct history *merged);
/* Ends the frames that are not known to be running at the ending's time. */
int merger_end(struct merger *merger, const struct stack_ending *ending, struct history *merged);

static inline bool merger_has_pending(const struct merger *merger)
{
	return merger->next_pending < merger->pending.count;
}

static inline uint32_t merger_item_function(const struct merger_item *item)
{
	return item->kind == ITEM_INFERRED ? item->frame.label : item->frame.function;
}
