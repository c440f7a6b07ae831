/* The probes of all the traced processes. A function is muted or live in all of them at once. */
#pragma once

#include "kernel/probes.h"

struct fleet;

int fleet_create(struct attacher *attacher, struct plan *plan, struct fleet **fleet);
/* Detaches first. */
void fleet_destroy(struct fleet *fleet);
DEFINE_CLEANUP(fleet)

/*
 * Admits a process, or notes what it maps now, and takes in what the plan has gained. On success it
 * takes `*view`. -E2BIG means that its probes would be more than the back end can handle.
 */
int fleet_update(struct fleet *fleet, struct image **view, struct probes **probes);
/* How many probes of planned functions the process lacks, and how many all processes have. */
size_t fleet_lacking_probes(const struct fleet *fleet, const struct image *view);
size_t fleet_probe_count(const struct fleet *fleet);
/* Whether the process mapped the file when it last got probes. */
bool fleet_covers(const struct fleet *fleet, pid_t pid, const struct module *module);
/* For a process that has ended or replaced its program. */
void fleet_drop(struct fleet *fleet, pid_t pid);
/*
 * These two drop processes that run on: all of them, or one whose probes are to be placed through
 * another thread. No call that is open now, in any process, will be measured.
 */
void fleet_interrupt(struct fleet *fleet);
int fleet_change_thread(struct fleet *fleet, pid_t pid);
/* Grows when probes are released, which also strips a process whose main thread has exited. Safe
 * from any thread. */
uint64_t fleet_releases(const struct fleet *fleet);

/* Calls of these functions that are open now will not be measured. */
int fleet_mute(struct fleet *fleet, const uint32_t *functions, size_t count);
int fleet_restore(struct fleet *fleet, const uint32_t *functions, size_t count);
void fleet_go_live(struct fleet *fleet, uint64_t time);

/* Takes these functions' breakpoints out of the children that inherited them. */
int fleet_clear_children(struct fleet *fleet, const uint32_t *functions, size_t count);

/* Takes a file's probes out of every process. */
int fleet_remove_module(struct fleet *fleet, const struct module *module);

/*
 * Makes every attach fail from now on, so that whoever is changing the fleet soon stops. Returns
 * whether this was the first call. It and the next two are safe from any thread.
 */
bool fleet_cancel(struct fleet *fleet);
bool fleet_is_cancelled(const struct fleet *fleet);
/* Waits until the probes that were removed have gone, and no BPF program is running for them. */
void fleet_await_removals(const struct fleet *fleet);
/* Starts removing all probes. No call that is open now will be measured. */
void fleet_remove_all(struct fleet *fleet);
/* The same at the end of a recording, whose open calls still count. */
void fleet_drop_all(struct fleet *fleet);

/* The times when some code had no probes. */
struct intervals *fleet_gaps(struct fleet *fleet);
