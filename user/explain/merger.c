#include "explain/merger.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "explain/call_marks.h"

/* In all mergers, beyond which the longer ones are thinned. */
#define MAX_PENDING_FRAMES (1U << 20)
#define FEWEST_THINNED 64
#define FIRST_STACK_PATIENCE (100 * MILLISECOND)

/* A partial stack this early may yet be followed by a whole one. */
static bool is_worth_waiting(const struct merger *merger, const struct observation *observation,
			     uint64_t time)
{
	return !observation->is_whole && time < merger->rules->start + FIRST_STACK_PATIENCE;
}

static void forget(struct merger *merger, struct observation *observation)
{
	merger->rules->pending_frames -= observation->frames.count + 1;
	vec_free(&observation->frames);
}

void merger_deinit(struct merger *merger)
{
	while (merger_has_pending(merger))
		forget(merger, &merger->pending.items[merger->next_pending++]);
	vec_free(&merger->pending);
	vec_free(&merger->open);
}

static int keep(struct merger *merger, struct observation *observation)
{
	TRY(vec_push(&merger->pending, *observation));
	merger->rules->pending_frames += observation->frames.count + 1;
	memset(&observation->frames, 0, sizeof(observation->frames));
	return 0;
}

int merger_copy(const struct merger *merger, struct merger *copy)
{
	*copy = *merger;
	memset(&copy->open, 0, sizeof(copy->open));
	memset(&copy->pending, 0, sizeof(copy->pending));
	copy->next_pending = 0;
	vec_for_each(item, &merger->open)
		TRY(vec_push(&copy->open, *item));
	for (size_t i = merger->next_pending; i < merger->pending.count; i++) {
		struct observation observation = merger->pending.items[i];

		memset(&observation.frames, 0, sizeof(observation.frames));
		TRY(keep(copy, &observation));
		vec_for_each(frame, &merger->pending.items[i].frames) {
			TRY(vec_push(&vec_last(&copy->pending)->frames, *frame));
			copy->rules->pending_frames++;
		}
	}
	return 0;
}

/* Of each two, keeps the one that stands for more time. */
static void thin_out(struct merger *merger)
{
	struct observation *items = merger->pending.items;
	size_t kept = 0, i = merger->next_pending;

	for (; i + 1 < merger->pending.count; i += 2) {
		size_t longer = items[i + 1].end - items[i + 1].time > items[i].end - items[i].time;

		forget(merger, &items[i + !longer]);
		items[kept++] = items[i + longer];
		merger->rules->thinned++;
	}
	if (i < merger->pending.count)
		items[kept++] = items[i];
	merger->next_pending = 0;
	merger->pending.count = kept;
}

int merger_add_stack(struct merger *merger, struct observation *observation)
{
	if (merger->rules->pending_frames > MAX_PENDING_FRAMES &&
	    merger->pending.count - merger->next_pending >= FEWEST_THINNED)
		thin_out(merger);
	return keep(merger, observation);
}

static int emit(struct merger *merger, uint64_t time, uint32_t function, enum event_kind kind,
		struct history *merged)
{
	merger->now = MAX(MAX(merger->now, time), merger->rules->start);
	return vec_push(&merged->events,
			(struct ring_event){ merger->now, function, kind, merger->cpu });
}

static int open_item(struct merger *merger, struct merger_item item, enum event_kind kind,
		     struct history *merged)
{
	TRY(emit(merger, item.start, merger_item_function(&item), kind, merged));
	item.start = merger->now;
	return vec_push(&merger->open, item);
}

static int close_item(struct merger *merger, uint64_t time, enum event_kind kind,
		      struct history *merged)
{
	return emit(merger, time, merger_item_function(&merger->open.items[--merger->open.count]),
		    kind, merged);
}

/* Closes items down to `count`, none of which was seen to end, by `time` at the latest. */
static int close_unseen(struct merger *merger, size_t count, uint64_t time, struct history *merged)
{
	uint64_t end = MIN(merger->ends_at, time);

	for (size_t i = count; i < merger->open.count; i++)
		if (merger->open.items[i].kind != ITEM_INFERRED)
			end = MIN(merger->seen_at, time);
	while (merger->open.count > count)
		TRY(close_item(merger, end,
			       vec_last(&merger->open)->kind == ITEM_INFERRED ? EVENT_EXIT
									      : EVENT_END_UNKNOWN,
			       merged));
	return 0;
}

static bool has_been_probed(const struct merger *merger, uint32_t function)
{
	return function != NO_FUNCTION &&
	       merger->rules->functions[function].live_since <= merger->rules->start;
}

/* Whether it is open for certain, without a stack that shows it. */
static bool is_certain(const struct merger *merger, const struct merger_item *item)
{
	return item->kind == ITEM_MEASURED ||
	       (item->kind == ITEM_EARLIER && has_been_probed(merger, item->frame.function));
}

/* How many items there are, up to the innermost that is certain and lies above `address`. */
static size_t count_certain(const struct merger *merger, int64_t address)
{
	size_t count = merger->open.count;

	while (count && !(merger->open.items[count - 1].kind == ITEM_MEASURED ||
			  (is_certain(merger, &merger->open.items[count - 1]) &&
			   merger->open.items[count - 1].frame.address > address)))
		count--;
	return count;
}

static int expire(struct merger *merger, uint64_t time, struct history *merged)
{
	return time > merger->joins_until
		       ? close_unseen(merger, count_certain(merger, INT64_MIN), time, merged)
		       : 0;
}

static void confirm(struct merger *merger, uint64_t time)
{
	merger->seen_at = merger->ends_at = merger->joins_until = time;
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
static int open_earlier_calls(struct merger *merger, const struct observation *observation,
			      struct chain chain, struct history *merged)
{
	bool all_did =
		observation->kind == SAMPLE_WAIT && observation->time <= merger->rules->start;
	const struct seen_frame *end = chain.end;

	while (!all_did && end > chain.first &&
	       !(has_been_probed(merger, end[-1].function) && end[-1].address > merger->highest))
		end--;
	for (const struct seen_frame *frame = chain.first; frame < end; frame++) {
		bool is_probed = has_been_probed(merger, frame->function) &&
				 frame->address > merger->highest;

		TRY(open_item(
			merger,
			(struct merger_item){ .frame = *frame,
					      .kind = is_probed ? ITEM_EARLIER : ITEM_INFERRED },
			EVENT_BEGAN_EARLIER, merged));
	}
	confirm(merger, MAX(merger->now, all_did ? merger->rules->start : 0));
	return 0;
}

/* Where the chain joins the open items: how many of them are outside it. Drops what they already
 * cover. */
static size_t find_joint(const struct merger *merger, const struct observation *observation,
			 struct chain *chain, bool *is_attached)
{
	size_t outside = count_certain(merger, INT64_MAX);

	*is_attached = observation->is_whole;
	for (size_t i = merger->open.count;
	     !observation->is_whole && chain->first < chain->end && i-- > outside;) {
		if (is_same(&merger->open.items[i].frame, chain->first)) {
			*is_attached = true;
			return i;
		}
	}
	for (const struct seen_frame *frame = observation->frames.items;
	     outside && frame < observation->frames.items + observation->frames.count; frame++) {
		const struct seen_frame *measured = &merger->open.items[outside - 1].frame;

		/* At the same address, another function is one that it jumped to. */
		if (frame->address < measured->address)
			break;
		*is_attached = true;
		if (frame->address > measured->address || frame->function == measured->function)
			chain->first = MIN(frame + 1, chain->end);
	}
	return *is_attached
		       ? outside
		       : count_certain(merger, chain->first < chain->end ? chain->first->address
									 : INT64_MIN);
}

/* Makes the open items those of the observation, down to but without the frame at `limit`. */
static int align(struct merger *merger, const struct observation *observation, int64_t limit,
		 uint64_t time, struct history *merged)
{
	static const struct seen_frame unknown = { .label = LABEL_UNKNOWN_CALLERS,
						   .function = NO_FUNCTION,
						   .address = INT64_MAX };
	struct chain chain = { observation->frames.items, observation->frames.items };
	bool is_attached;

	for (size_t i = 0; i < observation->frames.count && chain.end->address > limit; i++)
		chain.end++;
	TRY(expire(merger, time, merged));
	if (merger->awaits_first_stack && !merger->open.count && observation->is_whole)
		TRY(open_earlier_calls(merger, observation, chain, merged));
	merger->awaits_first_stack &= is_worth_waiting(merger, observation, time);
	TRY(expire(merger, time, merged));

	size_t kept = find_joint(merger, observation, &chain, &is_attached);
	bool has_unknown = !is_attached && chain.first < chain.end;

	if (has_unknown && kept < merger->open.count &&
	    is_same(&merger->open.items[kept].frame, &unknown)) {
		has_unknown = false;
		kept++;
	}
	for (; !has_unknown && kept < merger->open.count && chain.first < chain.end &&
	       is_same(&merger->open.items[kept].frame, chain.first);
	     kept++)
		chain.first++;
	TRY(close_unseen(merger, kept, time, merged));
	if (has_unknown)
		TRY(open_item(merger,
			      (struct merger_item){
				      .frame = unknown, .kind = ITEM_INFERRED, .start = time },
			      EVENT_ENTRY, merged));
	for (; chain.first < chain.end; chain.first++)
		TRY(open_item(merger,
			      (struct merger_item){
				      .frame = *chain.first, .kind = ITEM_INFERRED, .start = time },
			      EVENT_ENTRY, merged));
	return 0;
}

static int emit_wait_part(struct merger *merger, uint32_t label, uint64_t start, uint64_t end,
			  struct history *merged)
{
	bool began_earlier = start <= merger->rules->start;

	if (end <= start || (end - start < merger->rules->threshold && !began_earlier))
		return 0;
	TRY(open_item(
		merger,
		(struct merger_item){
			.frame = { .label = label, .function = NO_FUNCTION, .address = INT64_MIN },
			.kind = ITEM_INFERRED,
			.start = start },
		began_earlier ? EVENT_BEGAN_EARLIER : EVENT_ENTRY, merged));
	return end == FOREVER ? 0 : close_item(merger, end, EVENT_EXIT, merged);
}

static int emit_wait(struct merger *merger, const struct observation *wait, struct history *merged)
{
	uint64_t woken_at = wait->woken_at ?: wait->end;

	TRY(emit_wait_part(merger, wait->blocked_label, wait->time, woken_at, merged));
	TRY(emit_wait_part(merger, LABEL_RUNNABLE, woken_at, wait->end, merged));
	confirm(merger, wait->end);
	return 0;
}

/* A long wait matters also in a chosen function whose call was not measured, as when that is muted.
 */
static bool is_wanted(const struct merger *merger, const struct observation *observation)
{
	if (merger->rules->only_samples)
		return true;
	/* Only a whole stack shows which calls began earlier, and a running thread will give
	 * another. */
	if (observation->kind == SAMPLE_CALL ||
	    (merger->awaits_first_stack && is_worth_waiting(merger, observation, observation->end)))
		return false;
	if (merger->awaits_first_stack || observation->is_unprobed ||
	    count_certain(merger, INT64_MIN))
		return true;
	vec_for_each(frame, &observation->frames)
		if (observation->kind == SAMPLE_WAIT && frame->function != NO_FUNCTION)
			return true;
	return false;
}

static bool is_long_block(const struct merger *merger, const struct observation *observation)
{
	return observation->kind == SAMPLE_WAIT &&
	       (observation->woken_at ?: observation->end) - observation->time >=
		       merger->rules->threshold;
}

/* Without probes, a long block stands alone, so that each stretch of work between two does too. */
static int emit_unprobed_wait(struct merger *merger, const struct observation *wait,
			      struct history *merged)
{
	TRY(emit_wait(merger, wait, merged));
	if (wait->end == FOREVER)
		return 0;
	merger->joins_until += merger->rules->tick + merger->rules->tick / 2;
	return is_long_block(merger, wait) ? close_unseen(merger, 0, wait->end, merged) : 0;
}

static int emit_observation(struct merger *merger, const struct observation *observation,
			    struct history *merged)
{
	if (!is_wanted(merger, observation) || observation->end < merger->rules->start)
		return 0;
	merger->cpu = MAX(merger->cpu, observation->cpu);
	if (observation->is_unprobed &&
	    (!merger->is_unprobed || is_long_block(merger, observation)))
		TRY(close_unseen(merger, 0, observation->time, merged));
	merger->is_unprobed = observation->is_unprobed;
	TRY(align(merger, observation, INT64_MIN, observation->time, merged));
	if (merger->rules->only_samples) {
		confirm(merger, FOREVER);
	} else if (observation->kind == SAMPLE_WAIT && observation->is_unprobed) {
		TRY(emit_unprobed_wait(merger, observation, merged));
	} else if (observation->kind == SAMPLE_WAIT) {
		TRY(emit_wait(merger, observation, merged));
	} else {
		merger->seen_at = observation->time;
		merger->ends_at = observation->end;
		/* A timer is never quite on time. */
		merger->joins_until = observation->end + (observation->end - observation->time) / 2;
	}
	return 0;
}

static int emit_pending(struct merger *merger, uint64_t horizon, struct history *merged)
{
	while (merger_has_pending(merger) &&
	       merger->pending.items[merger->next_pending].time < horizon) {
		struct observation *observation = &merger->pending.items[merger->next_pending++];
		int result = emit_observation(merger, observation, merged);

		forget(merger, observation);
		TRY(result);
	}
	return 0;
}

/* The best stack from within a call that is known to last until `until`, or NULL. */
static const struct observation *find_callers(const struct merger *merger, uint64_t until)
{
	const struct observation *best = NULL;

	for (size_t i = merger->next_pending;
	     i < merger->pending.count && merger->pending.items[i].time <= until &&
	     !(best && best->is_whole);
	     i++)
		if (!best || merger->pending.items[i].is_whole)
			best = &merger->pending.items[i];
	return best;
}

static int emit_entry(struct merger *merger, const struct ring_event *event,
		      const struct event_detail *detail, uint64_t until, struct history *merged)
{
	const struct observation *callers = find_callers(merger, until);

	if (callers)
		TRY(align(merger, callers, detail->address, event->time, merged));
	else
		TRY(close_unseen(merger, count_certain(merger, detail->address), event->time,
				 merged));
	merger->awaits_first_stack = false;
	confirm(merger, event->time);
	return open_item(merger,
			 (struct merger_item){ { .label = event->function,
						 .function = event->function,
						 .address = detail->address },
					       ITEM_MEASURED,
					       event->time,
					       detail->spent },
			 EVENT_ENTRY, merged);
}

/* Ends the top item, with the facts about where its time went. */
static int emit_exit(struct merger *merger, uint64_t time, enum event_kind kind,
		     const struct time_spent *spent, struct history *merged)
{
	const struct merger_item *item = vec_last(&merger->open);
	struct call_facts facts = { 0 };

	if (!merger->is_goroutine)
		TRY(call_facts_find(merger->rules->labels, time - MIN(time, item->start),
				    &item->spent, spent, &facts));
	for (size_t i = 0; i < facts.count; i++) {
		TRY(emit(merger, time, facts.labels[i], EVENT_ENTRY, merged));
		TRY(emit(merger, time, facts.labels[i], EVENT_EXIT, merged));
	}
	confirm(merger, time);
	return close_item(merger, time, kind, merged);
}

/* Probes still fire while they are taken out, by when the calls that were open have been ended. */
static int emit_measured_exit(struct merger *merger, const struct ring_event *event,
			      const struct event_detail *detail, struct history *merged)
{
	size_t measured = count_certain(merger, INT64_MAX);

	if (!measured)
		return 0;
	TRY(close_unseen(merger, measured, event->time, merged));
	return emit_exit(merger, event->time, event->kind, &detail->spent, merged);
}

/* A hit so high on the stack that calls from before the start, there and deeper, are over. */
static int emit_height(struct merger *merger, const struct ring_event *event,
		       const struct event_detail *detail, struct history *merged)
{
	merger->highest = detail->address;
	TRY(expire(merger, event->time, merged));
	for (;;) {
		size_t certain = count_certain(merger, INT64_MIN);
		const struct merger_item *item = certain ? &merger->open.items[certain - 1] : NULL;

		if (!item || item->kind == ITEM_MEASURED || item->frame.address > detail->address)
			return 0;

		bool has_returned = event->kind == EVENT_HIGH_EXIT &&
				    item->frame.address == detail->address &&
				    item->frame.function == event->function;

		if (has_returned || event->kind == EVENT_HIGH_UNWIND) {
			TRY(close_unseen(merger, certain, event->time, merged));
			TRY(emit_exit(merger, event->time,
				      has_returned ? EVENT_EXIT : EVENT_UNWOUND, &detail->spent,
				      merged));
		} else {
			TRY(close_unseen(merger, certain - 1, event->time, merged));
			merger->ends_at = merger->joins_until = merger->now;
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

int merger_emit(struct merger *merger, const struct history *measured, uint64_t horizon,
		struct history *merged)
{
	for (size_t i = 0; i < measured->events.count; i++) {
		const struct ring_event *event = &measured->events.items[i];
		const struct event_detail *detail = &measured->details.items[i];

		TRY(emit_pending(merger, event->time, merged));
		if (event_begins_call(event)) {
			TRY(emit_entry(merger, event, detail, next_end(measured, i), merged));
		} else if (event_ends_call(event)) {
			TRY(emit_measured_exit(merger, event, detail, merged));

		} else {
			TRY(emit_height(merger, event, detail, merged));
		}
	}
	TRY(emit_pending(merger, horizon, merged));
	if (merger->next_pending > merger->pending.count / 2) {
		merger->pending.count -= merger->next_pending;
		memmove(merger->pending.items, merger->pending.items + merger->next_pending,
			merger->pending.count * sizeof(struct observation));
		merger->next_pending = 0;
	}
	return 0;
}

int merger_end(struct merger *merger, const struct stack_ending *ending, struct history *merged)
{
	merger->cpu = MAX(merger->cpu, ending->cpu);
	if (ending->is_parked)
		return close_unseen(merger, 0, ending->time, merged);
	TRY(expire(merger, ending->time, merged));
	while (ending->thread_ended && merger->open.count) {
		TRY(close_unseen(merger, count_certain(merger, INT64_MIN), ending->time, merged));
		if (merger->open.count)
			TRY(emit_exit(merger, ending->time, EVENT_UNWOUND, &ending->spent, merged));
	}
	return 0;
}
