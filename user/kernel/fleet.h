/* The probes of all the traced processes. A function is muted or live in all of them at once. */
#pragma once

#include "kernel/probes.h"

struct fleet;

int fleet_create(struct attacher *attacher, struct plan *plan, struct fleet **fleet);
/* Detaches first. */
void fleet_destroy(struct fleet *fleet);
DEFINE_CLEANUP(fleet)

/*
 * Admits a process, or notes what it maps now, and takes in what the plan has gained. -E2BIG means
 * that its probes would be more than the back end can handle.
 */
int fleet_update(struct fleet *fleet, const struct image *image, struct probes **probes);
/* For a process that has ended or replaced its program. */
void fleet_drop(struct fleet *fleet, pid_t pid);
/* The same for one that runs on. No call that is open now, in any process, will be measured. */
void fleet_interrupt(struct fleet *fleet, pid_t pid);
/* Grows when probes are released, which also strips a process whose main thread has exited. Safe
 * from any thread. */
uint64_t fleet_releases(const struct fleet *fleet);

/* Calls of these functions that are open now will not be measured. */
int fleet_mute(struct fleet *fleet, const uint32_t *functions, size_t count);
int fleet_restore(struct fleet *fleet, const uint32_t *functions, size_t count);
void fleet_go_live(struct fleet *fleet, uint64_t time);

/* Takes these functions' breakpoints out of the children that inherited them. */
int fleet_clear_children(struct fleet *fleet, const uint32_t *functions, size_t count);

/* On return no BPF program is running for any of them. */
void fleet_detach_all(struct fleet *fleet);

/* How long functions that had never run were without probes, for others to be removed. */
uint64_t fleet_unprobed_ns(const struct fleet *fleet);
