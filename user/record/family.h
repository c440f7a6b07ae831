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
	bool has_survivors;    /* the target has ended, and others ran on */
};

struct unprobed_stretch {
	pid_t pid;
	uint64_t start, end;
};

struct family_config {
	struct programs *programs;
	pid_t target;
	bool with_children;
	/* All NULL if nothing is probed. */
	struct plan *plan;
	const struct backend *backend;
	const struct fleet *fleet;
	struct throttle *throttle;
};

int family_create(const struct family_config *config, struct family **family);
void family_destroy(struct family *family);
DEFINE_CLEANUP(family)

/* Attaches to the target and to the descendants that it has now. */
int family_attach(struct family *family, bool target_is_running, int cancel_fd);
/* Follows them on a thread of its own, as attaching to one can take seconds. */
int family_start(struct family *family);
int family_stop(struct family *family);
/* Readable once the last of them has ended, or following has failed. */
int family_ended_fd(const struct family *family);

struct family_totals family_totals(struct family *family);
/* False if there have not been that many. */
bool family_stretch(struct family *family, size_t index, struct unprobed_stretch *stretch);
