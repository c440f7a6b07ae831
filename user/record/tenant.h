/* Our side of one slot: its track, and how its events are read. */
#pragma once

#include "record/sampling.h"

struct tenant {
	struct thread_slot *slot;
	struct track track;
	/* The lowest frame found to be over. Its start time tells it from a later frame there. */
	uint32_t dead_index;
	uint64_t dead_start;
	bool has_left_probes; /* its measured calls are all told, and only samples follow */
	uint64_t stuck_start; /* of the last call that was reported as stuck */
};

/* What all tenants share. */
struct reading {
	const struct slot_memory *memory;
	struct programs *programs;
	struct glossary *glossary;
	struct sampling *sampling; /* or NULL, as the next is then */
	struct watchers *watchers;
	struct slot_copy copy; /* of the slot last read */
};

/* Brings the track's id and name up to date. */
void tenant_identify(struct tenant *tenant, struct reading *reading);
/* How often to drain it, for all the events that are ready now. */
uint64_t tenant_drains_due(const struct tenant *tenant);
/* Takes events that are ready out of the ring. */
int tenant_drain(struct tenant *tenant, struct reading *reading, struct history *history);
/* Checks the open frames against the thread's stack, and looks at a wait. */
int tenant_inspect(struct tenant *tenant, struct reading *reading);
/* All that has not been drained, up to `end` or the slot's own. Takes nothing away. -EAGAIN means
 * that it never held still. */
int tenant_read_rest(struct tenant *tenant, struct reading *reading, uint64_t end,
		     bool thread_ended, struct history *history);
/* The entries of the open calls that began before `time`, unless those were given before. */
int tenant_find_stuck(struct tenant *tenant, struct reading *reading, uint64_t time,
		      struct history *entries);
