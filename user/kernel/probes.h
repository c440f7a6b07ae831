/*
 * The plan's probes in the target. An attachment cannot be changed, so functions are attached in
 * batches, and taking one out replaces its batch. For one thread at a time.
 */
#pragma once

#include "kernel/attach.h"
#include "plan/plan.h"

struct probes;

int probes_create(struct attacher *attacher, struct plan *plan, struct probes **probes);
/* Detaches first. */
void probes_destroy(struct probes *probes);
DEFINE_CLEANUP(probes)

/*
 * Attaches the functions as one batch. One that the kernel refuses is marked as skipped in the
 * plan. Their hits are counted, but their calls are not followed until probes_go_live().
 */
int probes_attach(struct probes *probes, const uint32_t *functions, size_t count);
/* Until the next of these two, only entries are attached. All exits must be added before going
 * live. */
void probes_put_off_exits(struct probes *probes);
int probes_add_some_exits(struct probes *probes, bool *were_missing);
/* Follows the calls of all attached functions, from `time` on if they are new. */
void probes_go_live(struct probes *probes, uint64_t time);

/* Calls of these functions that are open now will not be measured. */
int probes_remove(struct probes *probes, const uint32_t *functions, size_t count);

/* Takes the breakpoints out of the children that inherited them. */
int probes_clear_children(struct probes *probes);

/* On return no BPF program is running for the target. */
void probes_detach_all(struct probes *probes);

/* How long functions that had never run were without probes, for others to be removed. */
uint64_t probes_unprobed_ns(const struct probes *probes);
