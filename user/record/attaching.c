#include "record/attaching.h"

#include <poll.h>

#include "base/clock.h"
#include "base/error.h"

#define UNGOVERNED_BATCH 4096
#define QUIET_LOOKS 15

struct attaching {
	struct throttle *throttle;
	const struct plan *plan;
	const struct attach_limits *limits;
	struct fleet *fleet;
	struct probes *probes;
	bool changes_are_slow;
	size_t attached;
};

/* Where the next batch may take a long time to attach, this one settles first. */
static int pause_between_batches(const struct attaching *attaching)
{
	bool has_muted;

	do {
		if (!attaching->limits->is_before_start)
			fleet_go_live(attaching->fleet, clock_now());
		TRY(throttle_look(attaching->throttle, &has_muted));
	} while (attaching->changes_are_slow && has_muted);
	if (poll(&(struct pollfd){ .fd = attaching->limits->cancel_fd, .events = POLLIN }, 1, 0) >
	    0)
		return fail(ECANCELED, "stopped while attaching, so nothing was recorded");
	return 0;
}

static size_t batch_size(const struct attaching *attaching)
{
	const struct backend *backend = probes_backend(attaching->probes);
	size_t count = 0;

	if (!throttle_governor(attaching->throttle))
		return UNGOVERNED_BATCH;
	for (uint32_t i = 0; i < attaching->plan->functions.count; i++)
		count += probes_lack(attaching->probes, i);
	return MAX(backend->smallest_batch, count / backend->most_batches + 1);
}

/* Backwards, so that the executable, likeliest to be hot, comes last. */
static int attach_batches(struct attaching *attaching)
{
	AUTO_VEC VEC(uint32_t) batch = { 0 };
	size_t size = batch_size(attaching);

	for (uint32_t function = (uint32_t)attaching->plan->functions.count; function-- > 0;) {
		if (probes_lack(attaching->probes, function) &&
		    throttle_admit(attaching->throttle, function))
			TRY(vec_push(&batch, function));
		if (batch.count < size && (function > 0 || !batch.count))
			continue;
		vec_for_each(index, &batch)
			attaching->attached += attaching->plan->functions.items[*index].is_selected;
		TRY(probes_attach(attaching->probes, batch.items, batch.count));
		TRY(pause_between_batches(attaching));
		batch.count = 0;
	}
	return 0;
}

/* Entries alone show what is hot, at a fraction of what exits would add. */
static int attach_entries_first(struct attaching *attaching)
{
	probes_put_off_exits(attaching->probes);
	TRY(attach_batches(attaching));
	for (bool more = true; more;) {
		TRY(probes_add_some_exits(attaching->probes, &more));
		TRY(more ? pause_between_batches(attaching) : 0);
	}
	return 0;
}

/* A slow change costs some functions their probes for a while, so get those over with first. */
static int attach_and_settle(struct attaching *attaching)
{
	bool has_muted;

	TRY(attach_batches(attaching));
	for (int looks = 0, quiet = 0; quiet < QUIET_LOOKS && looks < 4 * QUIET_LOOKS; looks++) {
		TRY(throttle_look(attaching->throttle, &has_muted));
		quiet = has_muted ? 0 : quiet + 1;
	}
	return pause_between_batches(attaching);
}

static int attach_locked(struct attaching *attaching, const struct image *image)
{
	const struct attach_limits *limits = attaching->limits;

	TRY(fleet_update(attaching->fleet, image, &attaching->probes));
	TRY(throttle_add_process(attaching->throttle, image->pid));
	attaching->changes_are_slow = probes_backend(attaching->probes)->is_slow_to_change;
	if (!throttle_governor(attaching->throttle) || !limits->is_before_start ||
	    !limits->is_running)
		return attach_batches(attaching);
	return attaching->changes_are_slow ? attach_and_settle(attaching)
					   : attach_entries_first(attaching);
}

int attach_gradually(struct throttle *throttle, const struct plan *plan, const struct image *image,
		     const struct attach_limits *limits, size_t *attached)
{
	struct attaching attaching = { .throttle = throttle,
				       .plan = plan,
				       .limits = limits,
				       .fleet = throttle_lock(throttle) };
	int result = attach_locked(&attaching, image);

	/* It may have been left with entries and no exits, which must never go live. */
	if (result < 0 && limits->is_before_start)
		fleet_drop(attaching.fleet, image->pid);
	throttle_unlock(throttle);
	*attached = attaching.attached;
	return result;
}
