#include "probes/batching.h"

#include <poll.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"
#include "probes/coverage.h"

#define UNGOVERNED_BATCH 4096
/* Libraries are mostly cold, so their batches seldom have to be replaced. */
#define SMALLEST_LIBRARY_BATCH 256
/* Longer than the usual tick, at which the kernel adds up a running thread's CPU time. */
#define GLANCE (5 * MILLISECOND)
#define QUIET_LOOKS 15
/* So few functions do the target no harm, however long a slow machine takes over them. */
#define FEW_FUNCTIONS 500

struct attaching {
	struct governor_loop *loop;
	const struct plan *plan;
	const struct image *image;
	const struct attach_limits *limits;
	struct probe_set *set;
	struct process_probes *probes;
	bool changes_are_slow;
	size_t lacking, attached;
};

/* Where the next batch may take a long time to attach, this one settles first. */
static int pause_between_batches(const struct attaching *attaching)
{
	bool has_muted;

	do {
		if (!attaching->limits->is_before_start)
			probe_set_go_live(attaching->set, clock_now());
		TRY(governor_loop_look(attaching->loop, &has_muted));
	} while (attaching->changes_are_slow && has_muted);
	if (poll(&(struct pollfd){ .fd = attaching->limits->cancel_fd, .events = POLLIN }, 1, 0) >
	    0)
		return fail(ECANCELED, "stopped while attaching, so nothing was recorded");
	if (probe_set_is_cancelled(attaching->set))
		return fail(ESHUTDOWN, "the probes are being removed");
	if (attaching->lacking > FEW_FUNCTIONS && clock_now() > attaching->limits->deadline)
		return fail(ETIME, "attaching took longer than its price");
	live_code_refresh(process_probes_code(attaching->probes));
	return 0;
}

static size_t batch_size(const struct attaching *attaching)
{
	const struct backend *backend = process_probes_backend(attaching->probes);

	if (!governor_loop_governor(attaching->loop))
		return UNGOVERNED_BATCH;
	return MAX(backend->smallest_batch, attaching->lacking / backend->max_batches + 1);
}

static int attach_batch(struct attaching *attaching, struct function_list *batch)
{
	if (!batch->list.count)
		return 0;
	vec_for_each(index, &batch->list)
		attaching->attached += attaching->plan->functions.items[*index].is_selected;
	TRY(process_probes_attach(attaching->probes, batch->list.items, batch->list.count));
	batch->list.count = 0;
	return pause_between_batches(attaching);
}

/* Leaves the last few in `batch`. */
static int attach_module(struct attaching *attaching, const struct module *module, size_t size,
			 struct function_list *batch)
{
	for (uint32_t function = (uint32_t)attaching->plan->functions.count; function-- > 0;) {
		if (attaching->plan->functions.items[function].module != module ||
		    !probe_set_wants(attaching->set, function) ||
		    !process_probes_can_place(attaching->probes, function))
			continue;
		governor_loop_honour_keep(attaching->loop, function);
		TRY(vec_push(&batch->list, function));
		if (batch->list.count >= size)
			TRY(attach_batch(attaching, batch));
	}
	return 0;
}

/* Backwards, so that the executable, likeliest to be hot, comes last. */
static int attach_batches(struct attaching *attaching)
{
	AUTO_VEC struct function_list batch = { 0 };
	bool mixes_files = process_probes_backend(attaching->probes)->mixes_files;
	size_t size = batch_size(attaching);

	for (size_t i = attaching->image->modules.count; i-- > 0;) {
		TRY(attach_module(attaching, attaching->image->modules.items[i],
				  i ? MAX(size, SMALLEST_LIBRARY_BATCH) : size, &batch));
		if (!mixes_files)
			TRY(attach_batch(attaching, &batch));
	}
	return attach_batch(attaching, &batch);
}

/* Entries alone show what is hot, at a fraction of what exits would add. */
static int attach_entries_first(struct attaching *attaching)
{
	process_probes_put_off_exits(attaching->probes);
	TRY(attach_batches(attaching));
	for (bool more = true; more;) {
		TRY(process_probes_add_some_exits(attaching->probes, &more));
		if (more)
			TRY(pause_between_batches(attaching));
	}
	return 0;
}

/* A slow change costs some functions their probes for a while, so get those over with first. */
static int attach_and_settle(struct attaching *attaching)
{
	bool has_muted;

	TRY(attach_batches(attaching));
	for (int looks = 0, quiet = 0; quiet < QUIET_LOOKS && looks < 4 * QUIET_LOOKS; looks++) {
		TRY(governor_loop_look(attaching->loop, &has_muted));
		quiet = has_muted ? 0 : quiet + 1;
	}
	return pause_between_batches(attaching);
}

/* Taking entries first doubles the number of links, so it is only for a process that is at work. */
static bool is_asleep(pid_t pid)
{
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0)
		return true;

	uint64_t before = clock_read(clock);

	clock_sleep(GLANCE);
	return clock_read(clock) - before < GLANCE / 10;
}

static int attach_in_order(struct attaching *attaching)
{
	const struct attach_limits *limits = attaching->limits;

	if (!governor_loop_governor(attaching->loop) || !limits->is_before_start ||
	    !limits->is_running)
		return attach_batches(attaching);
	if (attaching->changes_are_slow)
		return attach_and_settle(attaching);
	if (is_asleep(attaching->image->pid))
		return attach_batches(attaching);
	return attach_entries_first(attaching);
}

static int attach_locked(struct attaching *attaching, struct traced_process *process,
			 struct image **view)
{
	TRY(probe_set_update(attaching->set, process, view));
	attaching->probes = process->probes;
	attaching->plan = process_probes_code(attaching->probes)->plan;
	attaching->changes_are_slow = process_probes_backend(attaching->probes)->is_slow_to_change;
	for (uint32_t i = 0; i < attaching->plan->functions.count; i++)
		attaching->lacking += process_probes_lack(attaching->probes, i);
	return attach_in_order(attaching);
}

int attach_gradually(const struct attach_job *job, struct image **view,
		     struct attach_counts *counts)
{
	struct attaching attaching = {
		.loop = job->loop, .image = *view, .limits = job->limits, .set = job->set
	};

	LOCK_SCOPE(probe_set_mutex(job->set));

	int result = attach_locked(&attaching, job->process, view);

	*counts = (struct attach_counts){ .attached = attaching.attached };
	if (result == 0)
		counts->covered = coverage_check_probes(attaching.probes, job->warnings);
	/* It may have been left with entries and no exits, which must never go live. */
	else if (job->limits->is_before_start)
		probe_set_drop(job->set, job->process);
	return result;
}
