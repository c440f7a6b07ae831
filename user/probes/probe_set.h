/*
 * Which functions are wanted, and which have probes in which process. Nothing else places or
 * removes a standing probe. A function is muted in all processes at once.
 *
 * Every function here is safe from any thread, as it takes the set's lock.
 */
#pragma once

#include "probes/process_probes.h"
#include "process/table.h"

struct probe_set;

int probe_set_create(struct attacher *attacher, struct plan *plan, struct probe_set **set);
/* Detaches first. */
void probe_set_destroy(struct probe_set *set);
DEFINE_CLEANUP(probe_set)

/* The lock is recursive. Hold it across several calls, or while using a process's `probes`. */
pthread_mutex_t *probe_set_mutex(struct probe_set *set);

/*
 * Adds a process, or notes what it maps now, and takes in what the plan has gained. On success it
 * takes `*view`. -E2BIG means that its probes would be more than the back end can handle.
 */
int probe_set_update(struct probe_set *set, struct traced_process *process, struct image **view);
/* How many probes of planned functions the process lacks, and how many all processes have. */
size_t probe_set_lacking_probes(struct probe_set *set, const struct traced_process *process,
				const struct image *view);
size_t probe_set_probe_count(struct probe_set *set);
/* Whether the process mapped the file when it last got probes. */
bool probe_set_covers(struct probe_set *set, const struct traced_process *process,
		      const struct module *module);
/* Checks a sample of its breakpoints in its memory. */
bool probe_set_is_intact(struct probe_set *set, const struct traced_process *process);
/* For a process that has ended or replaced its program. */
void probe_set_drop(struct probe_set *set, struct traced_process *process);
/*
 * These two drop processes that run on: all of them, or one whose probes are to be placed through
 * another thread. No call that is open now, in any process, will be measured.
 */
void probe_set_interrupt(struct probe_set *set);
int probe_set_change_thread(struct probe_set *set, struct traced_process *process);

/* Every planned function is wanted until it is muted. Its open calls are then not measured. */
bool probe_set_wants(struct probe_set *set, uint32_t function);
int probe_set_mute(struct probe_set *set, const uint32_t *functions, size_t count);
/* Wants the functions again, and places them in every process that lacks them. */
int probe_set_restore(struct probe_set *set, const uint32_t *functions, size_t count);
/* Measures the calls of newly placed functions, from `time` on. */
void probe_set_go_live(struct probe_set *set, uint64_t time);

/* Takes these functions' breakpoints out of the children that inherited them. */
int probe_set_clear_children(struct probe_set *set, const uint32_t *functions, size_t count);
/* Takes a file's probes out of every process. */
int probe_set_remove_module(struct probe_set *set, const struct module *module);
/* Starts removing all probes, for good. No call that is open now will be measured. */
int probe_set_remove_all(struct probe_set *set);
/* The same at the end of a recording, whose open calls still count. */
void probe_set_drop_all(struct probe_set *set);

/* The rest never wait for the lock. */

/* Makes every attach fail from now on, so that the lock's holder soon lets go. Returns whether
 * this was the first call. */
bool probe_set_cancel(struct probe_set *set);
bool probe_set_is_cancelled(const struct probe_set *set);
/* Waits until the probes that were removed have gone, and no BPF program is running for them. */
void probe_set_await_removals(const struct probe_set *set);
/* Grows when probes are released, which also strips a process whose main thread has exited. */
uint64_t probe_set_releases(const struct probe_set *set);
/* The times when some code had no probes. */
struct intervals *probe_set_gaps(struct probe_set *set);
