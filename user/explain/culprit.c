#include "explain/culprit.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/intervals.h"

/* Of waits that are not over, whose own culprits have yet to be found. */
#define LONGEST_CHAIN 16

static uint64_t overlap(const struct sampled_time *time, struct interval window)
{
	uint64_t start = MAX(time->start, window.start), end = MIN(time->end, window.end);

	return end - MIN(start, end);
}

/* A timer can break one wait into several, as PostgreSQL's check for deadlocks does. */
static uint64_t find_start(const struct activity *own, const struct sampled_time *wait)
{
	uint64_t start = wait->start;

	for (size_t i = own ? own->times.count : 0; i-- > 0;) {
		const struct sampled_time *earlier = &own->times.items[i];

		if (earlier->start >= wait->start || earlier->cause != CAUSE_BLOCKED)
			continue;
		if (earlier->stack != wait->stack || *earlier->circumstances.waker.name ||
		    earlier->end + (earlier->end - earlier->start) / 10 < start)
			break;
		start = earlier->start;
	}
	return start;
}

static struct release find_release(const struct activity *activity, uint64_t woken_at,
				   uint64_t tolerance)
{
	for (size_t i = 0; i < KEPT_RELEASES; i++)
		if (woken_at - activity->releases[i].time <= tolerance)
			return activity->releases[i];
	return (struct release){ 0 };
}

static enum cause find_main_cause(const struct weighted_times *times)
{
	enum cause main = CAUSE_RUNNING;

	for (enum cause cause = CAUSE_RUNNING; cause < CAUSES; cause++)
		if (weighted_total(times, cause) > weighted_total(times, main))
			main = cause;
	return main;
}

/* `*longest` is the wait that it was in, if it spent most of the window so. */
static int describe(const struct culprit_search *search, const struct activity *activity,
		    struct interval window, struct culprit *culprit,
		    const struct sampled_time **longest)
{
	AUTO_VEC struct weighted_times times = { 0 };
	uint64_t length = window.end - window.start;

	vec_for_each(time, &activity->times)
		if (overlap(time, window))
			TRY(vec_push(&times.list,
				     (struct weighted_time){ time, overlap(time, window) }));

	enum cause cause = find_main_cause(&times);
	/* A thread that is at work is preempted wherever it happens to be. */
	enum cause telling = cause == CAUSE_BLOCKED || cause == CAUSE_STOPPED ? cause : ANY_CAUSE;
	const struct sampled_time *main = weighted_longest(&times, cause);
	bool is_recorded_idling = 2 * overlap(&activity->idling, window) > length;

	/* Too few samples would name what it did for a moment. */
	if (main && 4 * weighted_total(&times, telling) > length &&
	    (!is_recorded_idling || purpose_is_input(main->purpose))) {
		TRY(weighted_weigh_stacks(&times, telling, search->stacks));
		culprit->stack = sampled_stacks_heaviest(search->stacks);
		TRY(weighted_find_lines(&times, telling, search->stacks, culprit->stack,
					search->lines, &culprit->lines));
		culprit->cause = cause;
		culprit->wait_label = main->wait_label;
		culprit->is_idle = cause == CAUSE_BLOCKED && purpose_is_input(main->purpose);
		culprit->is_at_work =
			main->purpose == PURPOSE_WORK || main->purpose == PURPOSE_IN_REQUEST;
		culprit->request = weighted_request(&times).request;
		*longest = cause == CAUSE_BLOCKED && !culprit->is_idle ? main : NULL;
	}
	if (is_recorded_idling) {
		culprit->is_idle = true;
		culprit->request = activity->idling.circumstances.served.request;
	}
	return 0;
}

int culprit_find(const struct culprit_search *search, struct sampled_time *wait)
{
	struct interval window = { find_start(activities_find(search->activities, search->waiter),
					      wait),
				   MAX(MIN(wait->end, search->now), wait->start) };
	struct culprit *culprit = &wait->culprit;
	const struct sampled_time *link = wait;
	uint64_t since = window.start;

	for (uint32_t ahead = 0; link && *link->circumstances.waker.name && ahead < LONGEST_CHAIN;
	     ahead++) {
		struct other_thread holder = link->circumstances.waker;
		const struct activity *activity = activities_find(search->activities, &holder);

		if (thread_key(&holder) == thread_key(search->waiter)) {
			culprit->is_deadlocked = link->end == FOREVER && wait->end == FOREVER;
			break;
		}
		if (link != wait && *link->culprit.thread.name) {
			*culprit = link->culprit;
			culprit->queue_length += ahead;
			break;
		}
		*culprit = (struct culprit){ .thread = holder, .queue_length = ahead };
		if (!activity)
			break;

		struct release release = find_release(activity, link->end, search->tolerance);

		culprit->release_stack = release.stack;
		culprit->release_lines = release.lines;
		window = (struct interval){ link == wait ? window.start
							 : MAX(window.start, link->start),
					    MIN(window.end, link->end) };
		link = NULL;
		TRY(describe(search, activity, window, culprit, &link));
	}
	culprit->since = since;
	return 0;
}
