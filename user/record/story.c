#include "record/story.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "record/facts.h"

/* In all stories, beyond which the longer ones are thinned. */
#define MOST_PENDING_FRAMES (1U << 20)
#define FEWEST_THINNED 64
#define FIRST_STACK_PATIENCE (100 * MILLISECOND)

/* A partial stack this early may yet be followed by a whole one. */
static bool is_worth_waiting(const struct story *story, const struct observation *observation,
			     uint64_t time)
{
	return !observation->is_whole && time < story->rules->start + FIRST_STACK_PATIENCE;
}

static void forget(struct story *story, struct observation *observation)
{
	story->rules->pending_frames -= observation->frames.count + 1;
	vec_free(&observation->frames);
}

void story_deinit(struct story *story)
{
	while (story_has_pending(story))
		forget(story, &story->pending.items[story->next_pending++]);
	vec_free(&story->pending);
	vec_free(&story->open);
}

static int keep(struct story *story, struct observation *observation)
{
	TRY(vec_push(&story->pending, *observation));
	story->rules->pending_frames += observation->frames.count + 1;
	memset(&observation->frames, 0, sizeof(observation->frames));
	return 0;
}

int story_copy(const struct story *story, struct story *copy)
{
	*copy = *story;
	memset(&copy->open, 0, sizeof(copy->open));
	memset(&copy->pending, 0, sizeof(copy->pending));
	copy->next_pending = 0;
	vec_for_each(item, &story->open)
		TRY(vec_push(&copy->open, *item));
	for (size_t i = story->next_pending; i < story->pending.count; i++) {
		struct observation observation = story->pending.items[i];

		memset(&observation.frames, 0, sizeof(observation.frames));
		TRY(keep(copy, &observation));
		vec_for_each(frame, &story->pending.items[i].frames) {
			TRY(vec_push(&vec_last(&copy->pending)->frames, *frame));
			copy->rules->pending_frames++;
		}
	}
	return 0;
}

/* Of each two, keeps the one that stands for more time. */
static void thin_out(struct story *story)
{
	struct observation *items = story->pending.items;
	size_t kept = 0, i = story->next_pending;

	for (; i + 1 < story->pending.count; i += 2) {
		size_t longer = items[i + 1].end - items[i + 1].time > items[i].end - items[i].time;

		forget(story, &items[i + !longer]);
		items[kept++] = items[i + longer];
		story->rules->thinned++;
	}
	if (i < story->pending.count)
		items[kept++] = items[i];
	story->next_pending = 0;
	story->pending.count = kept;
}

int story_observe(struct story *story, struct observation *observation)
{
	if (story->rules->pending_frames > MOST_PENDING_FRAMES &&
	    story->pending.count - story->next_pending >= FEWEST_THINNED)
		thin_out(story);
	return keep(story, observation);
}

static int tell(struct story *story, uint64_t time, uint32_t function, enum event_kind kind,
		struct history *told)
{
	story->now = MAX(MAX(story->now, time), story->rules->start);
	return vec_push(&told->events,
			(struct ring_event){ story->now, function, kind, story->cpu });
}

static int open_item(struct story *story, struct story_item item, enum event_kind kind,
		     struct history *told)
{
	TRY(tell(story, item.start, story_item_function(&item), kind, told));
	item.start = story->now;
	return vec_push(&story->open, item);
}

static int close_item(struct story *story, uint64_t time, enum event_kind kind,
		      struct history *told)
{
	return tell(story, time, story_item_function(&story->open.items[--story->open.count]), kind,
		    told);
}

/* Closes items down to `count`, none of which was seen to end, by `time` at the latest. */
static int close_unseen(struct story *story, size_t count, uint64_t time, struct history *told)
{
	uint64_t end = MIN(story->ends_at, time);

	for (size_t i = count; i < story->open.count; i++)
		if (story->open.items[i].kind != ITEM_INFERRED)
			end = MIN(story->seen_at, time);
	while (story->open.count > count)
		TRY(close_item(story, end,
			       vec_last(&story->open)->kind == ITEM_INFERRED ? EVENT_EXIT
									     : EVENT_END_UNKNOWN,
			       told));
	return 0;
}

static bool has_been_probed(const struct story *story, uint32_t function)
{
	return function != NO_FUNCTION &&
	       story->rules->functions[function].live_since <= story->rules->start;
}

/* Whether it is open for certain, without a stack that shows it. */
static bool is_certain(const struct story *story, const struct story_item *item)
{
	return item->kind == ITEM_MEASURED ||
	       (item->kind == ITEM_EARLIER && has_been_probed(story, item->frame.function));
}

/* How many items there are, up to the innermost that is certain and lies above `address`. */
static size_t count_certain(const struct story *story, int64_t address)
{
	size_t count = story->open.count;

	while (count && !(story->open.items[count - 1].kind == ITEM_MEASURED ||
			  (is_certain(story, &story->open.items[count - 1]) &&
			   story->open.items[count - 1].frame.address > address)))
		count--;
	return count;
}

static int expire(struct story *story, uint64_t time, struct history *told)
{
	return time > story->joins_until
		       ? close_unseen(story, count_certain(story, INT64_MIN), time, told)
		       : 0;
}

static void confirm(struct story *story, uint64_t time)
{
	story->seen_at = story->ends_at = story->joins_until = time;
}

static bool is_same(const struct seen_frame *a, const struct seen_frame *b)
{
	return a->label == b->label && a->address == b->address;
}

/* Part of a stack. */
struct chain {
	const struct seen_frame *first, *end;
};

/* The first stack shows which calls began before the start: any that probes would have seen begin,
 * and their callers. */
static int open_earlier_calls(struct story *story, const struct observation *observation,
			      struct chain chain, struct history *told)
{
	bool all_did = observation->kind == SAMPLE_WAIT && observation->time <= story->rules->start;
	const struct seen_frame *end = chain.end;

	while (!all_did && end > chain.first &&
	       !(has_been_probed(story, end[-1].function) && end[-1].address > story->highest))
		end--;
	for (const struct seen_frame *frame = chain.first; frame < end; frame++) {
		bool is_probed =
			has_been_probed(story, frame->function) && frame->address > story->highest;

		TRY(open_item(
			story,
			(struct story_item){ .frame = *frame,
					     .kind = is_probed ? ITEM_EARLIER : ITEM_INFERRED },
			EVENT_BEGAN_EARLIER, told));
	}
	confirm(story, MAX(story->now, all_did ? story->rules->start : 0));
	return 0;
}

/* Where the chain joins the open items: how many of them are outside it. Drops what they already
 * cover. */
static size_t find_joint(const struct story *story, const struct observation *observation,
			 struct chain *chain, bool *is_attached)
{
	size_t outside = count_certain(story, INT64_MAX);

	*is_attached = observation->is_whole;
	for (size_t i = story->open.count;
	     !observation->is_whole && chain->first < chain->end && i-- > outside;) {
		if (is_same(&story->open.items[i].frame, chain->first)) {
			*is_attached = true;
			return i;
		}
	}
	for (const struct seen_frame *frame = observation->frames.items;
	     outside && frame < observation->frames.items + observation->frames.count; frame++) {
		const struct seen_frame *measured = &story->open.items[outside - 1].frame;

		/* At the same address, another function is one that it jumped to. */
		if (frame->address < measured->address)
			break;
		*is_attached = true;
		if (frame->address > measured->address || frame->function == measured->function)
			chain->first = MIN(frame + 1, chain->end);
	}
	return *is_attached ? outside
			    : count_certain(story, chain->first < chain->end ? chain->first->address
									     : INT64_MIN);
}

/* Makes the open items those of the observation, down to but without the frame at `limit`. */
static int align(struct story *story, const struct observation *observation, int64_t limit,
		 uint64_t time, struct history *told)
{
	static const struct seen_frame unknown = { LABEL_UNKNOWN_CALLERS, NO_FUNCTION, INT64_MAX };
	struct chain chain = { observation->frames.items, observation->frames.items };
	bool is_attached;

	for (size_t i = 0; i < observation->frames.count && chain.end->address > limit; i++)
		chain.end++;
	TRY(expire(story, time, told));
	if (story->awaits_first_stack && !story->open.count && observation->is_whole)
		TRY(open_earlier_calls(story, observation, chain, told));
	story->awaits_first_stack &= is_worth_waiting(story, observation, time);
	TRY(expire(story, time, told));

	size_t kept = find_joint(story, observation, &chain, &is_attached);
	bool has_unknown = !is_attached && chain.first < chain.end;

	if (has_unknown && kept < story->open.count &&
	    is_same(&story->open.items[kept].frame, &unknown)) {
		has_unknown = false;
		kept++;
	}
	for (; !has_unknown && kept < story->open.count && chain.first < chain.end &&
	       is_same(&story->open.items[kept].frame, chain.first);
	     kept++)
		chain.first++;
	TRY(close_unseen(story, kept, time, told));
	if (has_unknown)
		TRY(open_item(story,
			      (struct story_item){
				      .frame = unknown, .kind = ITEM_INFERRED, .start = time },
			      EVENT_ENTRY, told));
	for (; chain.first < chain.end; chain.first++)
		TRY(open_item(story,
			      (struct story_item){
				      .frame = *chain.first, .kind = ITEM_INFERRED, .start = time },
			      EVENT_ENTRY, told));
	return 0;
}

static int tell_stretch(struct story *story, uint32_t label, uint64_t start, uint64_t end,
			struct history *told)
{
	bool began_earlier = start <= story->rules->start;

	if (end <= start || (end - start < story->rules->threshold && !began_earlier))
		return 0;
	TRY(open_item(story,
		      (struct story_item){ .frame = { label, NO_FUNCTION, INT64_MIN },
					   .kind = ITEM_INFERRED,
					   .start = start },
		      began_earlier ? EVENT_BEGAN_EARLIER : EVENT_ENTRY, told));
	return end == FOREVER ? 0 : close_item(story, end, EVENT_EXIT, told);
}

static int tell_wait(struct story *story, const struct observation *wait, struct history *told)
{
	uint64_t woken_at = wait->woken_at ?: wait->end;

	TRY(tell_stretch(story, wait->blocked_label, wait->time, woken_at, told));
	TRY(tell_stretch(story, LABEL_RUNNABLE, woken_at, wait->end, told));
	confirm(story, wait->end);
	return 0;
}

/* A long wait matters also in a chosen function whose call was not measured, as when that is muted.
 */
static bool is_wanted(const struct story *story, const struct observation *observation)
{
	if (story->rules->only_samples)
		return true;
	/* Only a whole stack shows which calls began earlier, and a running thread will give
	 * another. */
	if (observation->kind == SAMPLE_CALL ||
	    (story->awaits_first_stack && is_worth_waiting(story, observation, observation->end)))
		return false;
	if (story->awaits_first_stack || observation->is_unprobed ||
	    count_certain(story, INT64_MIN))
		return true;
	vec_for_each(frame, &observation->frames)
		if (observation->kind == SAMPLE_WAIT && frame->function != NO_FUNCTION)
			return true;
	return false;
}

static bool is_long_block(const struct story *story, const struct observation *observation)
{
	return observation->kind == SAMPLE_WAIT &&
	       (observation->woken_at ?: observation->end) - observation->time >=
		       story->rules->threshold;
}

/* Without probes, a long block stands alone, so that each stretch of work between two does too. */
static int tell_unprobed_wait(struct story *story, const struct observation *wait,
			      struct history *told)
{
	TRY(tell_wait(story, wait, told));
	if (wait->end == FOREVER)
		return 0;
	story->joins_until += story->rules->tick + story->rules->tick / 2;
	return is_long_block(story, wait) ? close_unseen(story, 0, wait->end, told) : 0;
}

static int tell_observation(struct story *story, const struct observation *observation,
			    struct history *told)
{
	if (!is_wanted(story, observation) || observation->end < story->rules->start)
		return 0;
	story->cpu = MAX(story->cpu, observation->cpu);
	if (observation->is_unprobed && (!story->is_unprobed || is_long_block(story, observation)))
		TRY(close_unseen(story, 0, observation->time, told));
	story->is_unprobed = observation->is_unprobed;
	TRY(align(story, observation, INT64_MIN, observation->time, told));
	if (story->rules->only_samples) {
		confirm(story, FOREVER);
	} else if (observation->kind == SAMPLE_WAIT && observation->is_unprobed) {
		TRY(tell_unprobed_wait(story, observation, told));
	} else if (observation->kind == SAMPLE_WAIT) {
		TRY(tell_wait(story, observation, told));
	} else {
		story->seen_at = observation->time;
		story->ends_at = observation->end;
		/* A timer is never quite on time. */
		story->joins_until = observation->end + (observation->end - observation->time) / 2;
	}
	return 0;
}

static int tell_pending(struct story *story, uint64_t horizon, struct history *told)
{
	while (story_has_pending(story) &&
	       story->pending.items[story->next_pending].time < horizon) {
		struct observation *observation = &story->pending.items[story->next_pending++];
		int result = tell_observation(story, observation, told);

		forget(story, observation);
		TRY(result);
	}
	return 0;
}

/* The best stack from within a call that is known to last until `until`, or NULL. */
static const struct observation *find_callers(const struct story *story, uint64_t until)
{
	const struct observation *best = NULL;

	for (size_t i = story->next_pending;
	     i < story->pending.count && story->pending.items[i].time <= until &&
	     !(best && best->is_whole);
	     i++)
		if (!best || story->pending.items[i].is_whole)
			best = &story->pending.items[i];
	return best;
}

static int tell_entry(struct story *story, const struct ring_event *event,
		      const struct event_detail *detail, uint64_t until, struct history *told)
{
	const struct observation *callers = find_callers(story, until);

	if (callers)
		TRY(align(story, callers, detail->address, event->time, told));
	else
		TRY(close_unseen(story, count_certain(story, detail->address), event->time, told));
	story->awaits_first_stack = false;
	confirm(story, event->time);
	return open_item(story,
			 (struct story_item){ { event->function, event->function, detail->address },
					      ITEM_MEASURED,
					      event->time,
					      detail->spent },
			 EVENT_ENTRY, told);
}

/* Ends the top item, with the facts about where its time went. */
static int tell_exit(struct story *story, uint64_t time, enum event_kind kind,
		     const struct time_spent *spent, struct history *told)
{
	const struct story_item *item = vec_last(&story->open);
	struct call_facts facts = { 0 };

	if (!story->is_goroutine)
		TRY(call_facts_find(story->rules->glossary, time - MIN(time, item->start),
				    &item->spent, spent, &facts));
	for (size_t i = 0; i < facts.count; i++) {
		TRY(tell(story, time, facts.labels[i], EVENT_ENTRY, told));
		TRY(tell(story, time, facts.labels[i], EVENT_EXIT, told));
	}
	confirm(story, time);
	return close_item(story, time, kind, told);
}

/* A hit so high on the stack that calls from before the start, there and deeper, are over. */
static int tell_height(struct story *story, const struct ring_event *event,
		       const struct event_detail *detail, struct history *told)
{
	story->highest = detail->address;
	TRY(expire(story, event->time, told));
	for (;;) {
		size_t certain = count_certain(story, INT64_MIN);
		const struct story_item *item = certain ? &story->open.items[certain - 1] : NULL;

		if (!item || item->kind == ITEM_MEASURED || item->frame.address > detail->address)
			return 0;

		bool has_returned = event->kind == EVENT_HIGH_EXIT &&
				    item->frame.address == detail->address &&
				    item->frame.function == event->function;

		if (has_returned || event->kind == EVENT_HIGH_UNWIND) {
			TRY(close_unseen(story, certain, event->time, told));
			TRY(tell_exit(story, event->time, has_returned ? EVENT_EXIT : EVENT_UNWOUND,
				      &detail->spent, told));
		} else {
			TRY(close_unseen(story, certain - 1, event->time, told));
			story->ends_at = story->joins_until = story->now;
		}
	}
}

/* No call that is open at `index` ends before this. */
static uint64_t next_end(const struct history *measured, size_t index)
{
	for (; index < measured->events.count; index++)
		if (event_ends_call(&measured->events.items[index]))
			return measured->events.items[index].time;
	return FOREVER;
}

int story_tell(struct story *story, const struct history *measured, uint64_t horizon,
	       struct history *told)
{
	for (size_t i = 0; i < measured->events.count; i++) {
		const struct ring_event *event = &measured->events.items[i];
		const struct event_detail *detail = &measured->details.items[i];

		TRY(tell_pending(story, event->time, told));
		if (event_begins_call(event)) {
			TRY(tell_entry(story, event, detail, next_end(measured, i), told));
		} else if (event_ends_call(event)) {
			TRY(close_unseen(story, count_certain(story, INT64_MAX), event->time,
					 told));
			TRY(tell_exit(story, event->time, event->kind, &detail->spent, told));
		} else {
			TRY(tell_height(story, event, detail, told));
		}
	}
	TRY(tell_pending(story, horizon, told));
	if (story->next_pending > story->pending.count / 2) {
		story->pending.count -= story->next_pending;
		memmove(story->pending.items, story->pending.items + story->next_pending,
			story->pending.count * sizeof(struct observation));
		story->next_pending = 0;
	}
	return 0;
}

int story_end(struct story *story, const struct stack_ending *ending, struct history *told)
{
	story->cpu = MAX(story->cpu, ending->cpu);
	if (ending->is_parked)
		return close_unseen(story, 0, ending->time, told);
	TRY(expire(story, ending->time, told));
	while (ending->thread_ended && story->open.count) {
		TRY(close_unseen(story, count_certain(story, INT64_MIN), ending->time, told));
		if (story->open.count)
			TRY(tell_exit(story, ending->time, EVENT_UNWOUND, &ending->spent, told));
	}
	return 0;
}
