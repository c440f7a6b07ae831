/*
 * The traced processes: the target and its descendants. Keeps their probes up with what they fork,
 * exec and load. None of that stops them, so each change leaves a stretch without probes.
 */
#pragma once

#include "record/throttle.h"

struct family;

struct family_totals {
	uint64_t processes;    /* followed, the target included */
	uint64_t not_followed; /* children that were too brief, too many or not wanted */
	uint64_t unprobed_ns;  /* from each change until its probes were in place */
};

int family_create(struct programs *programs, struct throttle *throttle, struct plan *plan,
		  bool with_children, struct family **family);
void family_destroy(struct family *family);
DEFINE_CLEANUP(family)

/* Attaches to the target and to the descendants that it has now. */
int family_attach(struct family *family, bool target_is_running, int cancel_fd);
/* Catches up with changes, and gives way at `deadline` or if `cancel_fd` becomes readable. */
int family_poll(struct family *family, uint64_t deadline, int cancel_fd);

/* When family_poll() next has something to do. */
uint64_t family_next_poll(const struct family *family);
bool family_has_ended(const struct family *family);
struct family_totals family_totals(const struct family *family);
