#include "explain/explainer.h"

#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "collect/goroutine_tracks.h"
#include "explain/call_marks.h"
#include "explain/occurrences.h"
#include "explain/stack_reader.h"

/* Calls that began this soon after a stuck one are reported with it, not a moment later. */
#define STUCK_TOGETHER (500 * MILLISECOND)
#define LOCK_FRAMES 3
#define SUSPECT_PERIOD (5 * MILLISECOND)

struct explained_thread {
	bool is_in_use;
	bool has_events; /* so its track is in the trace */
	struct merger merger;
	struct occurrence_finder finder;
	struct observation wait; /* that the thread was last found in */
	struct circumstances wait_circumstances;
	uint64_t idle_until;  /* when its last sampled wait for input ended */
	uint64_t stuck_start; /* of the last call that was reported as stuck */
};

struct explainer {
	struct explainer_config config;
	struct merger_rules rules;
	struct occurrence_rules occurrence_rules;
	struct circumstance_reader circumstances;
	uint64_t suspects_offered_at;
	bool target_was_running;
	struct stack_reader *stacks; /* NULL if none are sampled */
	VEC(struct explained_thread) threads, slotless;
	struct history merged;
	struct explainer_totals totals;
};

static int init(struct explainer *explainer, const struct explainer_config *config)
{
	const struct programs_settings *settings = &config->programs->config.settings;

	explainer->config = *config;
	explainer->rules = (struct merger_rules){ .labels = config->labels,
						  .functions = config->programs->functions,
						  .threshold = settings->threshold,
						  .only_samples = !settings->explains,
						  .tick = settings->tick_ns };
	explainer->occurrence_rules = (struct occurrence_rules){ .labels = config->labels,
								 .incidents = config->incidents,
								 .threshold = settings->threshold,
								 .tick = settings->tick_ns };
	explainer->circumstances =
		(struct circumstance_reader){ .programs = config->programs,
					      .contexts = config->contexts,
					      .labels = config->labels,
					      .stacks = &explainer->occurrence_rules.stacks,
					      .texts = &explainer->occurrence_rules.texts };
	if (settings->tick_ns)
		TRY(stack_reader_create(
			&(struct stack_reader_config){
				config->labels, settings->explains ? NULL : config->selection,
				config->processes, config->warnings },
			&explainer->stacks));
	return 0;
}

int explainer_create(const struct explainer_config *config, struct explainer **out)
{
	AUTO(explainer) explainer = calloc(1, sizeof(*explainer));

	if (!explainer)
		return fail_memory();
	TRY(init(explainer, config));
	*out = TAKE(explainer);
	return 0;
}

static void forget_thread(struct explained_thread *thread)
{
	merger_deinit(&thread->merger);
	occurrence_finder_deinit(&thread->finder);
	vec_free(&thread->wait.frames);
	*thread = (struct explained_thread){ 0 };
}

static void deinit(struct explainer *explainer)
{
	vec_for_each(thread, &explainer->threads)
		forget_thread(thread);
	vec_free(&explainer->threads);
	vec_for_each(thread, &explainer->slotless)
		forget_thread(thread);
	vec_free(&explainer->slotless);
	history_deinit(&explainer->merged);
	occurrence_rules_deinit(&explainer->occurrence_rules);
	circumstance_reader_deinit(&explainer->circumstances);
	stack_reader_destroy(explainer->stacks);
}

void explainer_destroy(struct explainer *explainer)
{
	if (explainer)
		deinit(explainer);
	free(explainer);
}

int explainer_forget(struct explainer *explainer)
{
	struct explainer_config config = explainer->config;
	struct explainer_totals totals = explainer_totals(explainer);
	uint64_t start = explainer->rules.start;
	bool target_was_running = explainer->target_was_running;

	deinit(explainer);
	*explainer = (struct explainer){ .totals = totals };
	labels_deinit(config.labels);
	*config.labels = (struct labels){ 0 };
	TRY(labels_init(config.labels, NULL));
	TRY(init(explainer, &config));
	explainer_start(explainer, start, target_was_running);
	return 0;
}

size_t explainer_size(const struct explainer *explainer)
{
	const struct occurrence_rules *rules = &explainer->occurrence_rules;

	return rules->labels->methods.count + rules->stacks.nodes.count + rules->lines.nodes.count;
}

bool explainer_has_queued_work(const struct explainer *explainer)
{
	vec_for_each(thread, &explainer->threads)
		if (thread->finder.queued.count)
			return true;
	vec_for_each(thread, &explainer->slotless)
		if (thread->finder.queued.count)
			return true;
	return false;
}

void explainer_start(struct explainer *explainer, uint64_t start, bool target_was_running)
{
	explainer->rules.start = explainer->occurrence_rules.start = start;
	explainer->occurrence_rules.target_was_running = target_was_running;
	explainer->target_was_running = target_was_running;
}

static int find_thread(struct explainer *explainer, const struct collected_thread *collected,
		       struct explained_thread **thread)
{
	const struct thread_slot *slot = collected->slot;
	bool has_slot = collected->index < FIRST_SLOTLESS_INDEX;
	typeof(explainer->threads) *threads = has_slot ? &explainer->threads : &explainer->slotless;
	uint32_t index = collected->index - (has_slot ? 0 : FIRST_SLOTLESS_INDEX);

	TRY(vec_cover(threads, index));
	*thread = &threads->items[index];
	if (!(*thread)->is_in_use)
		**thread = (struct explained_thread){
			.is_in_use = true,
			.finder = { .rules = &explainer->occurrence_rules,
				    .thread = { slot->pid, slot->tid },
				    .is_goroutine = slot->stack_kind == STACK_GOROUTINE },
			.merger = { .rules = &explainer->rules,
				    .is_goroutine = slot->stack_kind == STACK_GOROUTINE,
				    .awaits_first_stack = !explainer->rules.only_samples &&
							  explainer->target_was_running &&
							  slot->watch.was_there_at_start }
		};
	return 0;
}

static int find_host(struct explainer *explainer, const struct thread_slot *slot,
		     const struct stack_sample *sample, struct script_host *host)
{
	*host = (struct script_host){ .pid = (pid_t)slot->pid, .sample = sample };
	return runtime_table_find(explainer->config.runtimes, host->pid, sample, &host->runtime);
}

static bool waits_in(const struct explainer *explainer, const struct observation *wait,
		     const char *part_of_name)
{
	struct function_name unused;

	for (size_t i = wait->frames.count - MIN(wait->frames.count, LOCK_FRAMES);
	     i < wait->frames.count; i++)
		if (strstr(labels_method(explainer->config.labels, wait->frames.items[i].label,
					 &unused)
				   .text.name,
			   part_of_name))
			return true;
	return false;
}

/* The server's own record of a request proves that one from before the recording is in hand. */
static void correct_purpose(const struct explainer *explainer,
			    const struct circumstances *circumstances, struct observation *wait)
{
	if (circumstances->is_endless_request && wait->purpose == PURPOSE_IN_REQUEST)
		wait->purpose = PURPOSE_INPUT;
	/* To BPF, these locks look like a wait for work. */
	wait->is_work_after_all =
		purpose_is_input(wait->purpose) && (waits_in(explainer, wait, "pthread_rwlock_") ||
						    waits_in(explainer, wait, "_contended"));
	wait->is_on_semaphore =
		purpose_is_input(wait->purpose) && waits_in(explainer, wait, "sem_wait");
	if (wait->is_work_after_all || (wait->began_unseen && circumstances->is_busy))
		wait->purpose = PURPOSE_WORK;
}

static void describe(const struct thread_slot *slot, const struct stack_sample *sample,
		     struct observation *observation)
{
	uint64_t unprobed_since = slot->watch.unprobed_since;

	observation->is_unprobed = unprobed_since && sample->time >= unprobed_since;
	observation->kind = sample->kind == SAMPLE_BRIEF_WAIT ? SAMPLE_WAIT : sample->kind;
	observation->until_next_poll = sample->wait.until_next_poll;
	observation->time = sample->time;
	observation->end = sample->end;
	observation->cpu = sample->cpu;
	observation->woken_at = sample->wait.woken_at;
	observation->purpose = sample->wait.purpose;
	observation->is_tracers = sample->wait.is_tracers;
	observation->began_unseen = sample->wait.began_unseen;
}

/* The observation has its frames and circumstances by now. */
static int label_wait(struct explainer *explainer, struct explained_thread *thread,
		      const struct script_host *host, const struct track *holder,
		      struct observation *wait)
{
	int is_idle = occurrence_finder_is_idle(&thread->finder, wait);

	TRY(is_idle);
	wait->is_idle = is_idle;
	if (is_idle && wait->end != FOREVER)
		thread->idle_until = wait->end;
	return blocked_label_find(explainer->config.labels, host->sample, host->runtime, holder,
				  is_idle, &wait->blocked_label);
}

/* From the stack that has just been unwound. */
static void offer_suspects(struct explainer *explainer, pid_t pid)
{
	struct suspect_sink sink = explainer->config.suspects;
	struct suspect_stack suspects = { .pid = pid };
	uint64_t now = clock_now();

	if (!sink.offer || now < explainer->suspects_offered_at + SUSPECT_PERIOD)
		return;
	stack_reader_list_suspects(explainer->stacks, &suspects);
	if (suspects.count) {
		explainer->suspects_offered_at = now;
		sink.offer(sink.context, &suspects);
	}
}

/* Plain sampling first sees a wait at the first tick that would have fallen in it. */
static uint64_t time_seen(const struct explainer *explainer, const struct observation *observation)
{
	if (!explainer->rules.only_samples || observation->kind != SAMPLE_WAIT ||
	    observation->time <= explainer->rules.start)
		return observation->time;
	return MIN(roundup(observation->time, explainer->rules.tick), observation->end);
}

static int copy_frames(const struct observation *from, struct observation *to)
{
	to->is_whole = from->is_whole;
	vec_for_each(frame, &from->frames)
		TRY(vec_push(&to->frames, *frame));
	return 0;
}

static void observation_deinit(struct observation *observation)
{
	vec_free(&observation->frames);
}

static int add_to_finder(struct explainer *explainer, struct explained_thread *thread,
			 const struct collected_thread *collected, const struct script_host *host,
			 struct observation *observation)
{
	const struct stack_sample *sample = host->sample;
	struct circumstances circumstances;

	thread->finder.thread.goroutine = thread->finder.is_goroutine ? sample->goroutine.id : 0;
	TRY(circumstances_read(&explainer->circumstances, collected, sample, host->runtime,
			       &circumstances));
	if (observation->kind == SAMPLE_WAIT) {
		if (thread->wait.time == sample->time && observation->began_unseen) {
			circumstances.served = thread->wait_circumstances.served;
			circumstances.is_busy = thread->wait_circumstances.is_busy;
		}
		correct_purpose(explainer, &circumstances, observation);
		TRY(label_wait(explainer, thread, host, NULL, observation));
	}
	return occurrence_finder_add_stack(&thread->finder, observation, &circumstances);
}

static int add_sample(void *context, const struct collected_thread *collected,
		      const struct stack_sample *sample)
{
	struct explainer *explainer = context;
	CLEANUP(observation_deinit) struct observation observation = { 0 };
	struct explained_thread *thread;
	struct script_host host;

	if (sample->kind == SAMPLE_RELEASED)
		return 0;
	TRY(find_thread(explainer, collected, &thread));
	TRY(find_host(explainer, collected->slot, sample, &host));
	describe(collected->slot, sample, &observation);
	if (observation.kind == SAMPLE_WAIT && thread->wait.time == sample->time)
		TRY(copy_frames(&thread->wait, &observation));
	else
		TRY(stack_reader_read(explainer->stacks, &host, &observation));
	if (sample->kind == SAMPLE_TICK && sample->is_in_loop)
		offer_suspects(explainer, host.pid);
	if (!explainer->rules.only_samples)
		TRY(add_to_finder(explainer, thread, collected, &host, &observation));
	/* These two explain incidents, and are no part of the trees. */
	if (sample->kind == SAMPLE_BRIEF_WAIT || sample->kind == SAMPLE_RELEASE)
		return 0;
	observation.time = time_seen(explainer, &observation);
	explainer->totals.stacks++;
	explainer->totals.cut_short += !observation.is_whole;
	return merger_add_stack(&thread->merger, &observation);
}

static int add_open_wait(void *context, const struct collected_thread *collected,
			 const struct stack_sample *sample, const struct track *holder)
{
	struct explainer *explainer = context;
	struct explained_thread *thread;
	struct script_host host;

	TRY(find_thread(explainer, collected, &thread));
	TRY(find_host(explainer, collected->slot, sample, &host));
	if (thread->wait.time != sample->time)
		TRY(stack_reader_read(explainer->stacks, &host, &thread->wait));
	describe(collected->slot, sample, &thread->wait);
	if (explainer->rules.only_samples)
		return 0;

	struct circumstances *circumstances = &thread->wait_circumstances;

	TRY(circumstances_read(&explainer->circumstances, collected, sample, host.runtime,
			       circumstances));
	if (holder) {
		circumstances->waker =
			(struct other_thread){ .pid = holder->pid, .tid = holder->tid };
		memcpy(circumstances->waker.name, holder->name, THREAD_NAME_SIZE);
	}
	correct_purpose(explainer, circumstances, &thread->wait);
	TRY(label_wait(explainer, thread, &host, holder, &thread->wait));
	return occurrence_finder_add_open_wait(&thread->finder, &thread->wait, circumstances);
}

static int add_work(void *context, const struct collected_thread *collected,
		    const struct served_work *work)
{
	struct explained_thread *thread;

	TRY(find_thread(context, collected, &thread));
	if (work->goroutine.address)
		thread->finder.thread.goroutine = work->goroutine.id;
	return occurrence_finder_add_work(&thread->finder, work);
}

static int add_arguments(void *context, const struct collected_thread *collected,
			 const struct call_arguments *call)
{
	struct explained_thread *thread;

	TRY(find_thread(context, collected, &thread));
	return occurrence_finder_add_arguments(&thread->finder, call);
}

/* Works on a copy of the finder, so that the whole of the work is found again when it ends. */
static int add_stall(void *context, const struct collected_thread *collected,
		     const struct served_work *work, const struct stack_ending *now)
{
	CLEANUP(occurrence_finder_deinit) struct occurrence_finder copy = { 0 };
	const struct thread_slot *slot = collected->slot;
	struct explained_thread *thread;

	TRY(find_thread(context, collected, &thread));
	TRY(occurrence_finder_copy(&thread->finder, &copy));
	if (thread->wait.time &&
	    (work ? work->record.blocked : thread->wait.time == slot->watch.wait.since))
		TRY(occurrence_finder_add_stack(&copy, &thread->wait, &thread->wait_circumstances));
	if (!work)
		return occurrence_finder_end(&copy, collected->track, &slot->stretch, now);
	copy.thread.goroutine = work->goroutine.id;
	copy.queued.count = 0;
	TRY(occurrence_finder_add_work(&copy, work));
	return occurrence_finder_add_calls(&copy, collected->track, &(struct history){ 0 },
					   FOREVER);
}

struct sample_sink explainer_sample_sink(struct explainer *explainer)
{
	if (!explainer->stacks)
		return (struct sample_sink){ 0 };
	return (struct sample_sink){ explainer, add_sample,    add_open_wait,
				     add_work,	add_arguments, add_stall };
}

static int add_last_wait(struct explainer *explainer, const struct explained_thread *thread,
			 const struct batch *batch, struct merger *copy)
{
	CLEANUP(observation_deinit) struct observation wait = thread->wait;
	const struct thread_slot *slot = batch->thread.slot;

	memset(&wait.frames, 0, sizeof(wait.frames));
	/* A coroutine that is never resumed is not waiting for anything. */
	if (slot->is_parked || !wait.time || wait.time != slot->watch.wait.since)
		return 0;
	wait.time = time_seen(explainer, &wait);
	if (wait.time + (copy->awaits_first_stack ? 0 : explainer->rules.threshold) >
	    batch->ending->time)
		return 0;
	TRY(copy_frames(&thread->wait, &wait));
	return merger_add_stack(copy, &wait);
}

/* Works on a copy of the thread's merger, since the same events may come again. */
static int merge_to_end(struct explainer *explainer, const struct explained_thread *thread,
			const struct batch *batch, struct merger *copy)
{
	TRY(merger_copy(&thread->merger, copy));
	TRY(add_last_wait(explainer, thread, batch, copy));
	TRY(merger_emit(copy, batch->measured, batch->ending->time, &explainer->merged));
	return merger_end(copy, batch->ending, &explainer->merged);
}

static int send(struct track_sink sink, const struct track *track, const struct history *history)
{
	return sink.add(sink.context, track, history->events.items, history->events.count);
}

static int find_last_occurrences(struct explained_thread *thread, const struct batch *batch)
{
	const struct thread_slot *slot = batch->thread.slot;
	const struct track *track = batch->thread.track;

	if (thread->wait.time && thread->wait.time == slot->watch.wait.since)
		TRY(occurrence_finder_add_stack(&thread->finder, &thread->wait,
						&thread->wait_circumstances));
	TRY(occurrence_finder_add_calls(&thread->finder, track, batch->measured, FOREVER));
	if (batch->ending->thread_ended || slot_state(slot) != SLOT_RUNNING || slot->is_parked)
		return 0;
	return occurrence_finder_end(&thread->finder, track, &slot->stretch, batch->ending);
}

/* A snapshot's events will come again, and are counted then. */
static int find_occurrences(const struct explainer_output *output, struct explained_thread *thread,
			    const struct batch *batch)
{
	if (batch->ending && (output->is_final || batch->thread.track->has_ended))
		return find_last_occurrences(thread, batch);
	if (!batch->horizon)
		return 0;
	TRY(occurrence_finder_add_calls(&thread->finder, batch->thread.track, batch->measured,
					batch->read_at));
	occurrence_finder_prune(&thread->finder, MIN(batch->horizon, batch->work_since));
	return 0;
}

static int merge_batch(const struct explainer_output *output, const struct batch *batch)
{
	struct explainer *explainer = output->explainer;
	const struct track *track = batch->thread.track;
	CLEANUP(merger_deinit) struct merger copy = { 0 };
	struct history *merged = &explainer->merged;
	struct explained_thread *thread;

	TRY(find_thread(explainer, &batch->thread, &thread));
	if (!explainer->rules.only_samples)
		TRY(find_occurrences(output, thread, batch));
	merged->events.count = 0;
	if (batch->ending) {
		TRY(merge_to_end(explainer, thread, batch, &copy));
	} else if (batch->horizon) {
		TRY(merger_emit(&thread->merger, batch->measured, batch->horizon, merged));
		thread->has_events |= merged->events.count > 0;
	}
	if (merged->events.count || track->has_counts || (!batch->horizon && thread->has_events))
		TRY(send(output->sink, track, merged));
	if (track->has_ended)
		forget_thread(thread);
	return merger_has_pending(&thread->merger) || thread->finder.queued.count;
}

static int add_batch(void *context, const struct batch *batch)
{
	const struct explainer_output *output = context;
	struct explainer *explainer = output->explainer;

	if (explainer->stacks)
		return merge_batch(output, batch);
	return send(output->sink, batch->thread.track, batch->measured);
}

struct batch_sink explainer_batch_sink(struct explainer_output *output)
{
	return (struct batch_sink){ output, add_batch };
}

static int list_open_calls(struct explainer *explainer, const struct explained_thread *thread,
			   const struct batch *batch, struct history *entries)
{
	CLEANUP(merger_deinit) struct merger copy = { 0 };

	if (!explainer->stacks) {
		vec_for_each(event, &batch->measured->events)
			TRY(vec_push(&entries->events, *event));
		return 0;
	}
	explainer->merged.events.count = 0;
	TRY(merge_to_end(explainer, thread, batch, &copy));
	vec_for_each(item, &copy.open)
		TRY(vec_push(&entries->events,
			     (struct ring_event){ item->start, merger_item_function(item),
						  EVENT_ENTRY, 0 }));
	return 0;
}

/* Lists the open calls to report. Returns whether one of them is newly stuck. */
static int find_stuck(const struct explainer_output *output, const struct batch *batch,
		      struct explained_thread **thread, struct history *entries)
{
	TRY(find_thread(output->explainer, &batch->thread, thread));
	/* A call that keeps waiting for input is serving, however long it lasts. */
	if ((*thread)->idle_until >= output->stuck_before ||
	    ((*thread)->wait.is_idle &&
	     (*thread)->wait.time == batch->thread.slot->watch.wait.since))
		return false;
	TRY(list_open_calls(output->explainer, *thread, batch, entries));

	size_t stuck = vec_partition(&entries->events, entry, entry->time < output->stuck_before);

	entries->events.count = vec_partition(&entries->events, entry,
					      entry->time < output->stuck_before + STUCK_TOGETHER);
	return stuck && entries->events.items[stuck - 1].time > (*thread)->stuck_start;
}

static int filter_stuck(void *output, const struct batch *batch)
{
	CLEANUP(history_deinit) struct history entries = { 0 };
	struct explained_thread *thread;

	return find_stuck(output, batch, &thread, &entries);
}

static int send_stuck(void *context, const struct batch *batch)
{
	const struct explainer_output *output = context;
	CLEANUP(history_deinit) struct history entries = { 0 };
	struct explained_thread *thread;
	int is_stuck = find_stuck(output, batch, &thread, &entries);

	if (is_stuck <= 0)
		return is_stuck;
	thread->stuck_start = vec_last(&entries.events)->time;
	return send(output->sink, batch->thread.track, &entries);
}

struct batch_sink explainer_stuck_filter(struct explainer_output *output)
{
	return (struct batch_sink){ output, filter_stuck };
}

struct batch_sink explainer_stuck_sink(struct explainer_output *output)
{
	return (struct batch_sink){ output, send_stuck };
}

struct explainer_totals explainer_totals(const struct explainer *explainer)
{
	struct explainer_totals totals = explainer->totals;

	totals.thinned += explainer->rules.thinned;
	return totals;
}
