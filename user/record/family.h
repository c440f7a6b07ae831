/* The traced processes: the target and its descendants, as they fork, exec and end. */
#pragma once

#include "record/prober.h"

struct family;

struct family_totals {
	uint64_t processes;    /* followed, the target included */
	uint64_t only_sampled; /* those of them that got no probes */
	uint64_t not_followed; /* children that were too brief, too many or not wanted */
	bool has_survivors;    /* the target has ended, and others ran on */
};

struct family_config {
	struct programs *programs;
	pid_t target;
	bool with_children, is_launched;
	struct warnings *warnings;
	struct prober *prober; /* NULL if nothing is probed */
};

int family_create(const struct family_config *config, struct family **family);
void family_destroy(struct family *family);
DEFINE_CLEANUP(family)

/* Admits the target and the descendants that it has now. */
int family_find(struct family *family);
/* Attaches to them. `covered` gets how many of the
 * chosen functions could be probed in the target. */
int family_attach(struct family *family, struct attach_limits limits, size_t *covered);
/* Follows them on a thread of its own, as attaching to one can take seconds. */
int family_start(struct family *family);
int family_stop(struct family *family);
/* Readable once the last of them has ended, or following has failed. */
int family_ended_fd(const struct family *family);

/* Between family_stop() and family_start(): has those that lost their probes get them again. */
int family_resume(struct family *family, uint64_t paused_at);
/* After family_stop(), as the probes go. */
void family_warn_of_debuggers(struct family *family);

struct family_totals family_totals(struct family *family);
