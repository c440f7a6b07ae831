#include "explain/occurrences.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "explain/argument_text.h"
#include "explain/attribution.h"
#include "explain/culprit.h"

/* Beyond this, a thread's samples are thinned and its oldest claims merged. */
#define MAX_KEPT 4096

void occurrence_rules_deinit(struct occurrence_rules *rules)
{
	sampled_stacks_deinit(&rules->stacks);
	sampled_stacks_deinit(&rules->lines);
	text_cache_deinit(&rules->texts);
	activities_deinit(&rules->activities);
}

void occurrence_finder_deinit(struct occurrence_finder *finder)
{
	vec_free(&finder->times);
	vec_free(&finder->claims);
	vec_free(&finder->queued);
	vec_free(&finder->arguments);
	vec_free(&finder->open);
}

int occurrence_finder_copy(const struct occurrence_finder *finder, struct occurrence_finder *copy)
{
	*copy = (struct occurrence_finder){ .rules = finder->rules,
					    .thread = finder->thread,
					    .is_goroutine = finder->is_goroutine,
					    .has_shown_idle_stack = finder->has_shown_idle_stack };
	vec_for_each(time, &finder->times)
		TRY(vec_push(&copy->times, *time));
	vec_for_each(claim, &finder->claims)
		TRY(vec_push(&copy->claims, *claim));
	return 0;
}

static bool is_idle(const struct occurrence_finder *finder, const struct sampled_time *time)
{
	return purpose_is_input(time->purpose) ||
	       (time->purpose == PURPOSE_IN_REQUEST && time->stack != EMPTY_STACK &&
		finder->rules->stacks.nodes.items[time->stack].is_idle);
}

/* Of each two, the longer stands for both, but a wait for input is never lost. */
static void thin_out(struct occurrence_finder *finder)
{
	struct sampled_time *times = finder->times.items;
	size_t kept = 0;

	for (size_t i = 0; i + 1 < finder->times.count; i += 2) {
		const struct sampled_time *first = &times[i], *second = first + 1;
		uint64_t first_ns = first->end - first->start,
			 second_ns = second->end - second->start;
		struct sampled_time both = is_idle(finder, first) || (!is_idle(finder, second) &&
								      first_ns >= second_ns)
						   ? *first
						   : *second;

		if (!is_idle(finder, &both)) {
			both.start = first->start;
			both.end = both.start + first_ns + second_ns;
		}
		times[kept++] = both;
	}
	finder->times.count = kept;
}

static int add_to_activity(struct occurrence_finder *finder, struct sampled_time time)
{
	struct activity *activity = activities_touch(&finder->rules->activities, &finder->thread);

	if (is_idle(finder, &time))
		time.purpose = PURPOSE_INPUT;
	return activity ? activity_add(activity, &time) : fail_memory();
}

static int add_time(struct occurrence_finder *finder, struct sampled_time time)
{
	if (finder->times.count == MAX_KEPT)
		thin_out(finder);
	TRY(vec_push(&finder->times, time));
	return time.end > time.start ? add_to_activity(finder, time) : 0;
}

static int find_stack(struct occurrence_finder *finder, const struct observation *observation,
		      struct sampled_time *time)
{
	time->stack = time->lines = EMPTY_STACK;
	vec_for_each(frame, &observation->frames) {
		TRY(sampled_stacks_descend(&finder->rules->stacks, frame, &time->stack));
		TRY(sampled_stacks_descend_line(&finder->rules->lines, frame, &time->lines));
	}
	return 0;
}

int occurrence_finder_is_idle(struct occurrence_finder *finder, const struct observation *wait)
{
	struct sampled_time time = { .purpose = wait->purpose };

	TRY(find_stack(finder, wait, &time));
	return is_idle(finder, &time);
}

static struct sampled_time blocked_part(const struct observation *wait,
					const struct circumstances *circumstances)
{
	return (struct sampled_time){ .start = wait->time,
				      .end = wait->woken_at ?: wait->end + wait->until_next_poll,
				      .wait_label = wait->blocked_label,
				      .cause = wait->is_tracers		? CAUSE_TRACER
					       : circumstances->stopper ? CAUSE_STOPPED
									: CAUSE_BLOCKED,
				      .purpose = wait->purpose,
				      .circumstances = *circumstances };
}

/* A semaphore whose poster was at work all along is a lock. One that hands out work has an idle
 * one. */
static int add_block(struct occurrence_finder *finder, const struct observation *wait,
		     struct sampled_time time)
{
	struct occurrence_rules *rules = finder->rules;

	if (time.cause == CAUSE_BLOCKED && (!is_idle(finder, &time) || wait->is_on_semaphore))
		TRY(culprit_find(&(struct culprit_search){ &rules->activities, &rules->stacks,
							   &rules->lines, &finder->thread,
							   clock_now(), rules->tick },
				 &time));

	bool is_lock = wait->is_on_semaphore && time.culprit.is_at_work;

	if (is_lock)
		time.purpose = PURPOSE_WORK;
	TRY(add_time(finder, time));
	/* A stop is trouble wherever it comes, and these waits lie in no stretch. */
	if ((time.cause != CAUSE_STOPPED && !wait->is_work_after_all && !is_lock) ||
	    time.end == FOREVER || (time.start < rules->start && !rules->target_was_running))
		return 0;
	return vec_push(&finder->queued,
			(struct candidate){ .start = time.start,
					    .end = time.end - wait->until_next_poll,
					    .uncertainty = wait->until_next_poll,
					    .spent.blocked = time.end - time.start,
					    .function = NO_FUNCTION,
					    .is_lower_bound = wait->began_unseen });
}

static int add_wait(struct occurrence_finder *finder, const struct observation *wait,
		    struct sampled_time time)
{
	bool was_preempted = time.end == time.start;
	uint64_t end = wait->end + wait->until_next_poll;

	if (wait->purpose == PURPOSE_NEXT_REQUEST && wait->is_whole && time.stack != EMPTY_STACK)
		finder->rules->stacks.nodes.items[time.stack].is_idle =
			finder->has_shown_idle_stack = true;
	if (!was_preempted)
		TRY(add_block(finder, wait, time));
	if (time.end == end)
		return 0;
	time.start = time.end;
	time.end = end;
	time.purpose = PURPOSE_WORK;
	time.cause = time.circumstances.is_throttled ? CAUSE_THROTTLED : CAUSE_RUNNABLE;
	if ((was_preempted && wait->is_tracers) ||
	    (time.circumstances.rival_is_tracer &&
	     2 * time.circumstances.rival_ns > time.end - time.start))
		time.cause = CAUSE_TRACER;
	return add_time(finder, time);
}

static int add_release(struct occurrence_finder *finder, struct release release)
{
	struct activity *activity = activities_touch(&finder->rules->activities, &finder->thread);

	if (!activity)
		return fail_memory();
	activity_add_release(activity, release);
	return 0;
}

int occurrence_finder_add_stack(struct occurrence_finder *finder,
				const struct observation *observation,
				const struct circumstances *circumstances)
{
	enum cause cause = observation->kind != SAMPLE_TICK ? CAUSE_UNKNOWN
			   : circumstances->is_in_probe	    ? CAUSE_TRACER
							    : CAUSE_RUNNING;
	struct sampled_time time =
		observation->kind == SAMPLE_WAIT
			? blocked_part(observation, circumstances)
			: (struct sampled_time){ observation->time, observation->end,
						 .cause = cause, .circumstances = *circumstances };

	TRY(find_stack(finder, observation, &time));
	if (observation->kind == SAMPLE_WAIT)
		return add_wait(finder, observation, time);
	if (observation->kind == SAMPLE_RELEASE)
		return add_release(finder, (struct release){ time.start, time.stack, time.lines });
	return add_time(finder, time);
}

int occurrence_finder_add_open_wait(struct occurrence_finder *finder,
				    const struct observation *wait,
				    const struct circumstances *circumstances)
{
	struct sampled_time time = blocked_part(wait, circumstances);

	if (wait->woken_at)
		return 0;
	TRY(find_stack(finder, wait, &time));
	return add_to_activity(finder, time);
}

static int add_idling(struct occurrence_finder *finder, const struct candidate *idling)
{
	struct activity *activity = activities_touch(&finder->rules->activities, &finder->thread);

	if (!activity)
		return fail_memory();
	activity->idling = (struct sampled_time){ idling->start, idling->end,
						  .circumstances.served = idling->served };
	return 0;
}

int occurrence_finder_add_work(struct occurrence_finder *finder, const struct served_work *work)
{
	const struct work_record *record = &work->record;
	struct candidate candidate = {
		.start = record->start,
		.end = record->end,
		.uncertainty = record->uncertainty,
		.spent = { record->blocked, record->runnable, 0 },
		.function = record->kind == WORK_CHECKED_CALL ? record->label : NO_FUNCTION,
		.is_lower_bound =
			record->kind == WORK_EARLIER_STRETCH || record->kind == WORK_UNFINISHED,
		.serves_request = record->serves_request,
	};

	if (work->request.size)
		TRY(request_texts_read(&finder->rules->texts, &work->request, "",
				       &candidate.served));
	if (record->kind == WORK_IDLE)
		return add_idling(finder, &candidate);
	/* In a launched program, such a stretch is the loader's work and tracer's hold. */
	if (record->kind == WORK_EARLIER_STRETCH && !finder->rules->target_was_running)
		return 0;
	return vec_push(&finder->queued, candidate);
}

int occurrence_finder_add_arguments(struct occurrence_finder *finder,
				    const struct call_arguments *call)
{
	return vec_push(&finder->arguments, *call);
}

static uint64_t overlap(uint64_t start, uint64_t end, const struct candidate *candidate)
{
	uint64_t first = MAX(start, candidate->start), last = MIN(end, candidate->end);

	return last - MIN(first, last);
}

static bool holds_idle_wait(const struct occurrence_finder *finder,
			    const struct candidate *candidate)
{
	/* Such a request ends when its goroutine next reads, so what it waits for is a reply. */
	if (finder->is_goroutine && candidate->serves_request)
		return false;
	for (size_t i = finder->times.items ? finder->times.count : 0; i-- > 0;) {
		const struct sampled_time *time = &finder->times.items[i];

		if (time->end < candidate->start && time->cause == CAUSE_BLOCKED)
			break;
		if (time->cause == CAUSE_BLOCKED && is_idle(finder, time) &&
		    overlap(time->start, time->end, candidate))
			return true;
	}
	return false;
}

static uint64_t share_of(uint64_t value, uint64_t part, uint64_t whole)
{
	return (uint64_t)((double)value * (double)part / (double)MAX(whole, 1));
}

/* The candidate's time and its waits, less what earlier occurrences have claimed. */
static uint64_t find_unclaimed(const struct occurrence_finder *finder,
			       const struct candidate *candidate, struct time_spent *spent)
{
	uint64_t left = candidate->end - candidate->start;

	*spent = candidate->spent;
	for (size_t i = finder->claims.count;
	     i-- > 0 && finder->claims.items[i].end > candidate->start;) {
		const struct candidate *claim = &finder->claims.items[i];
		uint64_t part = overlap(claim->start, claim->end, candidate),
			 whole = claim->end - claim->start;

		left -= MIN(left, part);
		spent->blocked -= MIN(spent->blocked, share_of(claim->spent.blocked, part, whole));
		spent->runnable -=
			MIN(spent->runnable, share_of(claim->spent.runnable, part, whole));
		spent->on_probes -=
			MIN(spent->on_probes, share_of(claim->spent.on_probes, part, whole));
	}
	return left;
}

/* Claims stay in order and apart: the new one takes in those that it overlaps. */
static int claim(struct occurrence_finder *finder, struct candidate candidate)
{
	while (finder->claims.count && vec_last(&finder->claims)->end > candidate.start) {
		const struct candidate *inner = &finder->claims.items[--finder->claims.count];

		candidate.start = MIN(candidate.start, inner->start);
		candidate.end = MAX(candidate.end, inner->end);
	}
	if (finder->claims.count == MAX_KEPT) {
		struct candidate *claims = finder->claims.items;

		claims[MAX_KEPT / 2].start = claims[0].start;
		memmove(claims, claims + MAX_KEPT / 2, MAX_KEPT / 2 * sizeof(*claims));
		finder->claims.count = MAX_KEPT / 2;
	}
	return vec_push(&finder->claims, candidate);
}

static int consider(struct occurrence_finder *finder, const struct track *track,
		    struct candidate candidate)
{
	struct time_spent spent;

	candidate.is_lower_bound |= candidate.start < finder->rules->start;
	candidate.start = MAX(candidate.start, finder->rules->start);
	if (candidate.end <= candidate.start)
		return 0;

	uint64_t unclaimed = find_unclaimed(finder, &candidate, &spent);

	if (unclaimed < finder->rules->threshold ||
	    2 * unclaimed <= candidate.end - candidate.start || holds_idle_wait(finder, &candidate))
		return 0;
	TRY(attribute_occurrence(finder, track, &candidate, unclaimed, &spent));
	return claim(finder, candidate);
}

static int take_queued(struct occurrence_finder *finder, const struct track *track, size_t *taken,
		       uint64_t before)
{
	for (; *taken < finder->queued.count && finder->queued.items[*taken].end < before; ++*taken)
		TRY(consider(finder, track, finder->queued.items[*taken]));
	return 0;
}

/* BPF takes them just before it times the entry, and sends them just before it times the exit. */
static int add_arguments(struct occurrence_finder *finder, const struct open_call *call,
			 uint64_t end)
{
	const struct call_arguments *found = NULL;
	char text[1024];
	struct function_name name;

	vec_for_each(each, &finder->arguments)
		if (each->function == call->function && each->start <= call->start &&
		    each->end >= call->start && each->end <= end)
			found = each;
	if (!found)
		return 0;

	const struct planned_function *function =
		&finder->rules->labels->plan->functions.items[call->function];

	planned_function_name(function, &name);
	argument_text(name.name, function->prototype, found, text, sizeof(text));
	return incidents_add_arguments(finder->rules->incidents, finder->thread.tid, call->start,
				       end, text);
}

static int end_call(struct occurrence_finder *finder, const struct track *track,
		    const struct ring_event *event, const struct time_spent *spent)
{
	struct open_call call = *vec_last(&finder->open);
	int result =
		consider(finder, track,
			 (struct candidate){ .start = call.start,
					     .end = event->time,
					     .spent = { spent->blocked - call.spent.blocked,
							spent->runnable - call.spent.runnable,
							spent->on_probes - call.spent.on_probes },
					     .function = call.function,
					     .is_lower_bound = call.began_earlier ||
							       event->kind == EVENT_END_UNKNOWN });

	finder->open.count--;
	return result ?: add_arguments(finder, &call, event->time);
}

int occurrence_finder_add_calls(struct occurrence_finder *finder, const struct track *track,
				const struct history *measured, uint64_t read_at)
{
	size_t taken = 0;

	for (size_t i = 0; i < measured->events.count; i++) {
		const struct ring_event *event = &measured->events.items[i];
		const struct time_spent *spent = &measured->details.items[i].spent;

		if (event_begins_call(event)) {
			TRY(vec_push(&finder->open,
				     (struct open_call){ event->time, *spent, event->function,
							 event->kind == EVENT_BEGAN_EARLIER }));
		} else if (event_ends_call(event) && finder->open.count) {
			TRY(take_queued(finder, track, &taken, event->time));
			TRY(end_call(finder, track, event, spent));
		}
	}
	TRY(take_queued(finder, track, &taken, read_at));
	finder->queued.count -= taken;
	if (taken)
		memmove(finder->queued.items, finder->queued.items + taken,
			finder->queued.count * sizeof(struct candidate));
	return 0;
}

#define drop_ended_before(vec, time)                                                               \
	do {                                                                                       \
		size_t old_ = 0;                                                                   \
                                                                                                   \
		while (old_ < (vec)->count && (vec)->items[old_].end < (time))                     \
			old_++;                                                                    \
		(vec)->count -= old_;                                                              \
		if (old_)                                                                          \
			memmove((vec)->items, (vec)->items + old_,                                 \
				(vec)->count * sizeof(*(vec)->items));                             \
	} while (0)

/* A call that holds a wait for input is no occurrence, so nothing before the last one matters. */
void occurrence_finder_prune(struct occurrence_finder *finder, uint64_t time)
{
	uint64_t needed_by_calls = finder->open.count ? finder->open.items[0].start : FOREVER;

	vec_for_each(each, &finder->times)
		if (each->cause == CAUSE_BLOCKED && purpose_is_input(each->purpose))
			needed_by_calls = MAX(needed_by_calls, each->start);
	vec_for_each(record, &finder->queued)
		time = MIN(time, record->start);
	drop_ended_before(&finder->arguments, time);
	time = MIN(time, needed_by_calls);
	drop_ended_before(&finder->times, time);
	drop_ended_before(&finder->claims, time);
}

/* A loop that has served no request may be all that the thread ever does, unless it is held up. */
static bool is_held_up(const struct candidate *candidate, uint64_t waited, uint64_t start)
{
	uint64_t length = candidate->end - MIN(candidate->end, MAX(candidate->start, start));

	return 2 * waited > length || is_delayed(candidate->spent.runnable, length);
}

int occurrence_finder_end(struct occurrence_finder *finder, const struct track *track,
			  const struct stretch_state *state, const struct stack_ending *ending)
{
	const struct sampled_time *last = finder->times.count ? vec_last(&finder->times) : NULL;
	bool is_blocked = last && last->end == FOREVER &&
			  (last->cause == CAUSE_BLOCKED || last->cause == CAUSE_STOPPED);
	struct thread_time start = state->start;

	if (!start.time && is_blocked && last->purpose == PURPOSE_WORK)
		start = (struct thread_time){ last->start, ending->spent.blocked,
					      ending->spent.runnable };
	else if (!start.time && is_blocked &&
		 (finder->has_shown_idle_stack || last->circumstances.is_busy))
		start = state->request;

	struct candidate candidate = { .start = start.time,
				       .end = ending->time,
				       .spent = { ending->spent.blocked - start.blocked,
						  ending->spent.runnable - start.runnable, 0 },
				       .function = NO_FUNCTION,
				       .is_lower_bound = true,
				       .serves_request =
					       state->began_with_input || state->request.time };
	uint64_t waited = is_blocked ? overlap(last->start, last->end, &candidate) : 0;

	candidate.spent.blocked += waited;
	candidate.is_endless = start.time == state->start.time && !state->began_with_input;
	if (!start.time ||
	    (candidate.is_endless && !is_held_up(&candidate, waited, finder->rules->start)))
		return 0;
	return consider(finder, track, candidate);
}
