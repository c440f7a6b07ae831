/* The probes of all the traced processes. A function is muted or live in all of them at once. */
#pragma once

#include "probes/process_probes.h"

struct probe_set;

int probe_set_create(struct attacher *attacher, struct plan *plan, struct probe_set **set);
/* Detaches first. */
void probe_set_destroy(struct probe_set *set);
DEFINE_CLEANUP(probe_set)

/*
 * Admits a process, or notes what it maps now, and takes in what the plan has gained. On success it
 * takes `*view`. -E2BIG means that its probes would be more than the back end can handle.
 */
int probe_set_update(struct probe_set *set, struct image **view, struct process_probes **probes);
/* How many probes of planned functions the process lacks, and how many all processes have. */
size_t probe_set_lacking_probes(const struct probe_set *set, const struct image *view);
size_t probe_set_probe_count(const struct probe_set *set);
/* Whether the process mapped the file when it last got probes. */
bool probe_set_covers(const struct probe_set *set, pid_t pid, const struct module *module);
/* For a process that has ended or replaced its program. */
void probe_set_drop(struct probe_set *set, pid_t pid);
/*
 * These two drop processes that run on: all of them, or one whose probes are to be placed through
 * another thread. No call that is open now, in any process, will be measured.
 */
void probe_set_interrupt(struct probe_set *set);
int probe_set_change_thread(struct probe_set *set, pid_t pid);
/* Grows when probes are released, which also strips a process whose main thread has exited. Safe
 * from any thread. */
uint64_t probe_set_releases(const struct probe_set *set);

/* Calls of these functions that are open now will not be measured. */
int probe_set_mute(struct probe_set *set, const uint32_t *functions, size_t count);
int probe_set_restore(struct probe_set *set, const uint32_t *functions, size_t count);
void probe_set_go_live(struct probe_set *set, uint64_t time);

/* Takes these functions' breakpoints out of the children that inherited them. */
int probe_set_clear_children(struct probe_set *set, const uint32_t *functions, size_t count);

/* Takes a file's probes out of every process. */
int probe_set_remove_module(struct probe_set *set, const struct module *module);

/*
 * Makes every attach fail from now on, so that whoever is changing the probe set soon stops.
 * Returns whether this was the first call. It and the next two are safe from any thread.
 */
bool probe_set_cancel(struct probe_set *set);
bool probe_set_is_cancelled(const struct probe_set *set);
/* Waits until the probes that were removed have gone, and no BPF program is running for them. */
void probe_set_await_removals(const struct probe_set *set);
/* Starts removing all probes. No call that is open now will be measured. */
void probe_set_remove_all(struct probe_set *set);
/* The same at the end of a recording, whose open calls still count. */
void probe_set_drop_all(struct probe_set *set);

/* The times when some code had no probes. */
struct intervals *probe_set_gaps(struct probe_set *set);
