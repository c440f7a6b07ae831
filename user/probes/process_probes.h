/*
 * The plan's probes in one process. An attachment cannot be changed, so functions are attached in
 * batches, and taking one out replaces its batch. For one thread at a time.
 */
#pragma once

#include "base/intervals.h"
#include "kernel/attach.h"
#include "probes/live_code.h"

struct process_probes;

/* They are placed through `thread`. `gaps` gets the times when some were out for a change. */
int process_probes_create(struct attacher *attacher, struct plan *plan, pid_t thread,
			  struct intervals *gaps, struct process_probes **probes);
/* Starts detaching, which the attacher's workers finish. */
void process_probes_destroy(struct process_probes *probes);
DEFINE_CLEANUP(process_probes)

/* Takes over the view of what the process maps now. New probes go through its thread. */
void process_probes_set_view(struct process_probes *probes, struct attacher *attacher,
			     struct image *view);
struct live_code *process_probes_code(struct process_probes *probes);
const struct backend *process_probes_backend(const struct process_probes *probes);
/* Whether the process mapped the file when it last got probes. */
bool process_probes_cover(const struct process_probes *probes, const struct module *module);
/* Whether the process maps the function, and has none of its probes. */
bool process_probes_lack(const struct process_probes *probes, uint32_t function);
/* The same, and its code in the process is fit for them. Refresh the live code first. */
bool process_probes_can_place(struct process_probes *probes, uint32_t function);
/* Whether the first function of each batch has its breakpoints. */
bool process_probes_are_intact(struct process_probes *probes);
/* Why a function that the process maps has no breakpoints there, unless it is only muted. */
enum obstacle process_probes_find_obstacle(struct process_probes *probes, uint32_t function);

/*
 * Attaches the functions as one batch. One that the kernel refuses is marked as skipped in the
 * plan. Their hits are counted, but their calls are not followed until process_probes_go_live().
 */
int process_probes_attach(struct process_probes *probes, const uint32_t *functions, size_t count);
/* Until the next of these two, only entries are attached. All exits must be added before going
 * live. */
void process_probes_put_off_exits(struct process_probes *probes);
int process_probes_add_some_exits(struct process_probes *probes, bool *were_missing);
/* Follows the calls of all attached functions, from `time` on if they are new. */
void process_probes_go_live(struct process_probes *probes, uint64_t time);

/* The first go first. Calls of them that are open now will not be measured. */
int process_probes_remove(struct process_probes *probes, const uint32_t *functions, size_t count);

enum which_sites {
	ALL_SITES,
	ONLY_THE_ENTRY,
	ALL_BUT_THE_ENTRY,
};

int add_probe_points(const struct plan *plan, uint32_t function, enum which_sites which,
		     struct attach_request *request);
