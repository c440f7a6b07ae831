#include "collect/goroutine.h"

#include <string.h>

#include "base/clock.h"
#include "runtime/walks.h"

/* Go preempts a goroutine every 10 ms. One that leaves its thread more often may have been idle. */
#define SHORTEST_TIME_SLICE (8 * MILLISECOND)

void followed_goroutine_deinit(struct followed_goroutine *goroutine)
{
	free(goroutine->wait.stack);
	free(goroutine->track);
}

static const struct programs_settings *settings_of(const struct goroutine_context *context)
{
	return &context->programs->config.settings;
}

/* Returns whether it has a slot of its own. */
static int find_slot(struct goroutine_context *context, const struct followed_goroutine *goroutine,
		     struct collected_thread *thread)
{
	return goroutine->known.slot
		       ? context->find_slot(context->context, (uint32_t)goroutine->known.slot,
					    goroutine->slot_seen_at, thread)
		       : false;
}

static int find_thread(struct goroutine_context *context, struct followed_goroutine *goroutine,
		       struct collected_thread *thread)
{
	int has_slot = find_slot(context, goroutine, thread);

	if (has_slot)
		return MIN(has_slot, 0);
	if (!goroutine->track)
		TRY(goroutine_track_create(&context->tracks, goroutine->pid, goroutine->tid,
					   &goroutine->track));
	goroutine->track->is_batch_due = true;
	*thread = goroutine_track_thread(goroutine->track);
	return 0;
}

static int send_sample(struct goroutine_context *context, struct followed_goroutine *goroutine,
		       const struct stack_sample *sample)
{
	struct collected_thread thread;

	TRY(find_thread(context, goroutine, &thread));
	if (sample->wait.is_polled
		    ? sample->serves_request
		    : goroutine->request_start && goroutine->request_start <= sample->time)
		thread.request = &goroutine->request;
	return context->samples.add(context->samples.context, &thread, sample);
}

static int send_work(struct goroutine_context *context, struct followed_goroutine *goroutine,
		     const struct served_work *work)
{
	struct collected_thread thread;

	TRY(find_thread(context, goroutine, &thread));
	return context->samples.add_work(context->samples.context, &thread, work);
}

/* Its ends lie within `uncertainty` of when it was first and last seen at work. */
static int end_stretch(struct goroutine_context *context, struct followed_goroutine *goroutine,
		       enum work_kind kind)
{
	struct served_work work = { .record = { .start = goroutine->stretch_start,
						.end = goroutine->stretch_end,
						.uncertainty = 2 * settings_of(context)->tick_ns,
						.kind = kind },
				    .goroutine = goroutine->known };

	goroutine->stretch_start = 0;
	if (!work.record.start || work.record.end < work.record.start +
							    settings_of(context)->threshold +
							    work.record.uncertainty)
		return 0;
	return send_work(context, goroutine, &work);
}

static void extend_stretch(struct followed_goroutine *goroutine, uint64_t start, uint64_t end)
{
	if (goroutine->request_start)
		return;
	if (!goroutine->stretch_start)
		goroutine->stretch_start = MAX(start, goroutine->stretch_end);
	goroutine->stretch_end = MAX(goroutine->stretch_end, end);
}

static enum wait_purpose purpose_of(const struct polled_wait *wait)
{
	return wait->is_in_request ? PURPOSE_WORK : wait->purpose;
}

static void describe_wait(const struct goroutine_context *context,
			  const struct followed_goroutine *goroutine, uint64_t over_by)
{
	const struct polled_wait *wait = &goroutine->wait;
	struct stack_sample *sample = context->sample;
	bool is_runnable = wait->state.status == GOROUTINE_RUNNABLE && !wait->is_stopped;

	/* Idling must not seem to reach into the work that follows. */
	if (purpose_is_input(purpose_of(wait)))
		over_by = 0;
	*sample = (struct stack_sample){
		.time = wait->first_seen,
		.end = wait->last_seen,
		.program = goroutine->program,
		.code_pages = goroutine->code_pages,
		.kind = wait->last_seen - wait->first_seen < settings_of(context)->threshold
				? SAMPLE_BRIEF_WAIT
				: SAMPLE_WAIT,
		.wait = { .since = wait->first_seen,
			  .woken_at = is_runnable ? wait->first_seen : 0,
			  .waker = wait->readier,
			  .stopper = wait->is_stopped ? STOPPED_BY_RUNTIME : NOT_STOPPED,
			  .purpose = purpose_of(wait),
			  .is_polled = true,
			  .park_reason = wait->state.park_reason,
			  .until_next_poll =
				  (uint32_t)MIN(over_by - MIN(over_by, wait->last_seen), SECOND) },
		.serves_request = wait->is_in_request,
		.runtime_size = runtime_stack_size(wait->stack->count),
		.goroutine = goroutine->known,
	};
	sample->goroutine.stack_end = wait->state.stack_end;
	memcpy(sample_runtime_stack(sample), wait->stack, sample->runtime_size);
}

/* That makes each system call of the program dearer, so idle goroutines are spared it. */
static void watch_for_readier(struct goroutine_context *context,
			      struct followed_goroutine *goroutine, bool is_wanted)
{
	struct polled_wait *wait = &goroutine->wait;

	is_wanted &= wait->state.status == GOROUTINE_PARKED && wait->purpose != PURPOSE_INPUT &&
		     (purpose_of(wait) == PURPOSE_WORK || goroutine->known.slot);
	if (is_wanted != wait->awaits_readier)
		programs_watch_parked(
			context->programs,
			(struct in_process){ goroutine->pid, goroutine->known.address }, is_wanted);
	wait->awaits_readier = is_wanted;
}

static int end_wait(struct goroutine_context *context, struct followed_goroutine *goroutine,
		    uint64_t over_by)
{
	struct polled_wait *wait = &goroutine->wait;

	if (!wait->first_seen)
		return 0;
	describe_wait(context, goroutine, over_by);
	watch_for_readier(context, goroutine, false);
	if (wait->purpose == PURPOSE_WORK && !wait->is_in_request &&
	    (goroutine->stretch_start || wait->state.status == GOROUTINE_PARKED))
		extend_stretch(goroutine, wait->first_seen, wait->last_seen);
	free(wait->stack);
	*wait = (struct polled_wait){ 0 };
	return send_sample(context, goroutine, context->sample);
}

/* Any switch that was not seen as a wait may have been one for more work. */
static int count_switches(struct goroutine_context *context, struct followed_goroutine *goroutine,
			  uint64_t switches, uint64_t time)
{
	uint8_t added = (uint8_t)(switches - goroutine->known.switches);
	bool may_have_idled = added > 1 || time < goroutine->switched_at + SHORTEST_TIME_SLICE;

	if (!added)
		return 0;
	goroutine->known.switches = switches;
	goroutine->switched_at = time;
	return may_have_idled ? end_stretch(context, goroutine, WORK_STRETCH) : 0;
}

static void note_slot(struct followed_goroutine *goroutine, uint64_t slot, uint64_t time)
{
	goroutine->known.slot = slot;
	goroutine->slot_seen_at = time;
}

/* The news can come after that of a later wait. */
int followed_goroutine_is_running(struct goroutine_context *context,
				  struct followed_goroutine *goroutine, uint64_t time)
{
	return time > goroutine->wait.last_seen ? end_wait(context, goroutine, time) : 0;
}

int followed_goroutine_add_sample(struct goroutine_context *context,
				  struct followed_goroutine *goroutine,
				  const struct stack_sample *sample)
{
	TRY(followed_goroutine_is_running(context, goroutine, sample->time));
	note_slot(goroutine, sample->goroutine.slot, sample->time);
	goroutine->known.processor = sample->goroutine.processor ?: goroutine->known.processor;
	goroutine->code_pages = sample->code_pages;
	TRY(count_switches(context, goroutine, sample->goroutine.switches, sample->time));
	if (sample->kind == SAMPLE_TICK)
		extend_stretch(goroutine, sample->goroutine.running_since, sample->time);
	else if (sample->kind == SAMPLE_WAIT && sample->wait.purpose == PURPOSE_WORK)
		extend_stretch(goroutine, sample->time, sample->end);
	return send_sample(context, goroutine, sample);
}

int followed_goroutine_add_work(struct goroutine_context *context,
				struct followed_goroutine *goroutine,
				const struct served_work *work)
{
	note_slot(goroutine, work->goroutine.slot, work->record.end);
	if (goroutine->wait.first_seen < work->record.end)
		TRY(end_wait(context, goroutine, work->record.end));
	goroutine->stretch_start = goroutine->request_start = 0;
	goroutine->wait.is_in_request = false;
	return send_work(context, goroutine, work);
}

int followed_goroutine_add_stall(struct goroutine_context *context,
				 struct followed_goroutine *goroutine,
				 const struct served_work *work)
{
	struct served_work so_far = *work;
	struct collected_thread thread;

	TRY(find_thread(context, goroutine, &thread));
	thread.request = &goroutine->request;
	if (goroutine->wait.first_seen) {
		so_far.record.blocked = goroutine->wait.last_seen - goroutine->wait.first_seen;
		describe_wait(context, goroutine, 0);
		TRY(context->samples.add_open_wait(context->samples.context, &thread,
						   context->sample, NULL));
	}
	return context->samples.add_stall(context->samples.context, &thread, &so_far, NULL);
}

int followed_goroutine_ready(struct goroutine_context *context,
			     struct followed_goroutine *goroutine,
			     const struct other_thread *readier, uint64_t time)
{
	struct polled_wait *wait = &goroutine->wait;

	if (!wait->first_seen || wait->first_seen > time)
		return 0;
	wait->readier = *readier;
	wait->last_seen = time;
	return end_wait(context, goroutine, time);
}

static int find_purpose(struct goroutine_context *context,
			const struct followed_goroutine *goroutine, const struct runtime *runtime,
			struct polled_wait *wait)
{
	enum park_kind kind = go_park_kind(go_park_reason(runtime, wait->state.park_reason));
	struct collected_thread thread;
	int has_slot = find_slot(context, goroutine, &thread);

	TRY(has_slot);
	if (wait->state.status == GOROUTINE_RUNNABLE || kind == PARK_IN_WORK)
		wait->purpose = PURPOSE_WORK;
	else if (kind == PARK_ON_NETWORK && !(has_slot && thread.slot->stretch.awaits_reply))
		wait->purpose = PURPOSE_INPUT;
	else
		wait->purpose = PURPOSE_PAUSE;
	return 0;
}

static bool is_same_wait(const struct goroutine_state *a, const struct goroutine_state *b)
{
	return a->status == b->status && a->switches == b->switches && a->saved_pc == b->saved_pc &&
	       a->id == b->id;
}

static int begin_wait(struct goroutine_context *context, struct followed_goroutine *goroutine,
		      const struct runtime *runtime, struct polled_wait wait)
{
	struct target_memory memory = memory_of_process((pid_t)goroutine->pid);
	struct runtime_stack stack;

	walk_goroutine(&memory, wait.state.saved_pc, wait.state.saved_frame, &stack);

	struct goroutine_state after = goroutine_read(runtime, &memory, goroutine->known.address);

	/* Its frames hold only while it has neither run nor had its stack moved. */
	if (!is_same_wait(&wait.state, &after) || wait.state.stack_end != after.stack_end)
		return 0;
	TRY(find_purpose(context, goroutine, runtime, &wait));
	wait.stack = malloc(runtime_stack_size(stack.count));
	if (!wait.stack)
		return fail_memory();
	memcpy(wait.stack, &stack, runtime_stack_size(stack.count));
	goroutine->wait = wait;
	watch_for_readier(context, goroutine, true);
	return wait.purpose == PURPOSE_WORK ? 0 : end_stretch(context, goroutine, WORK_STRETCH);
}

/* While the world is stopped, no timer fires and no socket is polled. */
static bool awaits_scheduler(const struct runtime *runtime, const struct polled_wait *wait)
{
	if (wait->state.status != GOROUTINE_PARKED || !wait->is_in_request)
		return wait->state.status == GOROUTINE_RUNNABLE;

	const char *reason = go_park_reason(runtime, wait->state.park_reason);

	return strcmp(reason, "sleep") == 0 || go_park_kind(reason) == PARK_ON_NETWORK;
}

int followed_goroutine_poll(struct goroutine_context *context, struct followed_goroutine *goroutine,
			    const struct runtime *runtime)
{
	struct target_memory memory = memory_of_process((pid_t)goroutine->pid);
	uint64_t before = clock_now();
	struct polled_wait found = { .is_in_request = goroutine->request_start },
			   *wait = &goroutine->wait;

	if (runtime)
		found.state = goroutine_read(runtime, &memory, goroutine->known.address);
	if (found.state.status == GOROUTINE_GONE ||
	    (goroutine->known.id && found.state.id != goroutine->known.id)) {
		TRY(end_wait(context, goroutine, before));
		TRY(end_stretch(context, goroutine, WORK_STRETCH));
		return false;
	}
	goroutine->known.id = found.state.id;
	found.is_stopped = awaits_scheduler(runtime, &found) &&
			   go_has_stopped_the_world(runtime, &memory, goroutine->known.processor);
	if (wait->first_seen && is_same_wait(&wait->state, &found.state) &&
	    wait->is_stopped == found.is_stopped) {
		wait->last_seen = MAX(wait->last_seen, before);
		wait->is_in_request = found.is_in_request;
		return true;
	}
	TRY(end_wait(context, goroutine, before));
	TRY(count_switches(context, goroutine, found.state.switches, before));
	found.first_seen = found.last_seen = clock_now();
	if (found.state.status != GOROUTINE_ON_THREAD)
		TRY(begin_wait(context, goroutine, runtime, found));
	return true;
}

/* Running that never ends may be all that it ever does. */
int followed_goroutine_end(struct goroutine_context *context, struct followed_goroutine *goroutine)
{
	bool is_held_up = goroutine->wait.first_seen && goroutine->wait.purpose == PURPOSE_WORK &&
			  goroutine->wait.state.status == GOROUTINE_PARKED;

	TRY(end_wait(context, goroutine, 0));
	return is_held_up ? end_stretch(context, goroutine, WORK_UNFINISHED) : 0;
}
