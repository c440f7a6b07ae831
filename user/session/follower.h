/* Follows the target and its descendants as they fork, exec and end, on a thread of its own. */
#pragma once

#include "kernel/hooks.h"
#include "probes/prober.h"

struct follower;

struct follower_totals {
	uint64_t processes;    /* followed, the target included */
	uint64_t only_sampled; /* those of them that got no probes */
	uint64_t not_followed; /* children that were too brief, too many or not wanted */
	size_t running;	       /* of those that are followed */
	bool has_survivors;    /* the target has ended, and others ran on */
};

struct follower_config {
	struct programs *programs;
	struct process_table *table;
	pid_t target; /* or 0 */
	const struct pids *more_targets;
	bool with_children, is_launched;
	struct warnings *warnings;
	struct prober *prober;		   /* NULL if nothing is probed */
	const struct selectors *selectors; /* with any, it never runs out of processes */
	struct hooks *hooks;
};

int follower_create(const struct follower_config *config, struct follower **follower);
void follower_destroy(struct follower *follower);
DEFINE_CLEANUP(follower)

/* Admits the target and the descendants that it has now. */
int follower_find(struct follower *follower);
/* Attaches to them. `covered` gets how many of the
 * chosen functions could be probed in the target. */
int follower_attach(struct follower *follower, struct attach_limits limits, size_t *covered);
/* Follows them on a thread of its own, as attaching to one can take seconds. */
int follower_start(struct follower *follower);
int follower_stop(struct follower *follower);
/* Readable once the last of them has ended, or following has failed. */
int follower_ended_fd(const struct follower *follower);

/* Between follower_stop() and follower_start(): has those that lost their probes get them again. */
int follower_resume(struct follower *follower, uint64_t paused_at);
/* After follower_stop(), as the probes go. */
void follower_warn_of_debuggers(struct follower *follower);

struct follower_totals follower_totals(struct follower *follower);
