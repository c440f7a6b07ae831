#include "record/drain.h"

#include <fcntl.h>
#include <string.h>

#include "base/error.h"
#include "base/procfs.h"
#include "record/history.h"
#include "symbols/process.h"

/* Our side of a slot. */
struct tenant {
	struct track track;
	/* The lowest frame found to be over. Its start time tells it from a later frame there. */
	uint32_t dead_index;
	uint64_t dead_start;
};

/* A flight recorder's ended thread, kept until the end unless newer ones need the memory. */
struct retired_thread {
	struct retired_thread *next;
	struct track track;
	struct history history;
};

struct drain {
	struct programs *programs;
	struct slots *slots;
	struct timeline *timeline;
	uint32_t target;
	VEC(struct tenant) tenants;
	struct retired_thread *oldest, *newest;
	uint64_t retired_bytes, most_bytes;
	bool has_survivors;
	struct drain_totals totals;
};

int drain_create(struct programs *programs, struct slots *slots, struct timeline *timeline,
		 pid_t target, uint64_t most_bytes, struct drain **out)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return fail_memory();
	**out = (struct drain){ .programs = programs,
				.slots = slots,
				.timeline = timeline,
				.target = (uint32_t)target,
				.most_bytes = most_bytes };
	return 0;
}

static uint64_t size_of_retired(const struct retired_thread *thread)
{
	return sizeof(*thread) + thread->history.events.capacity * sizeof(struct ring_event);
}

static void forget_oldest(struct drain *drain)
{
	struct retired_thread *thread = drain->oldest;

	drain->oldest = thread->next;
	drain->retired_bytes -= size_of_retired(thread);
	vec_free(&thread->history.events);
	free(thread);
}

void drain_destroy(struct drain *drain)
{
	if (!drain)
		return;
	while (drain->oldest)
		forget_oldest(drain);
	vec_free(&drain->tenants);
	free(drain);
}

static int retire(struct drain *drain, const struct track *track, struct history *history)
{
	struct retired_thread *thread = malloc(sizeof(*thread));

	if (!thread)
		return fail_memory();
	*thread = (struct retired_thread){ .track = *track, .history = *history };
	*history = (struct history){ 0 };
	*(drain->oldest ? &drain->newest->next : &drain->oldest) = thread;
	drain->newest = thread;
	drain->retired_bytes += size_of_retired(thread);

	/* Slots are never given back, so ended threads keep a share even if those fill the cap. */
	uint64_t room = MAX(drain->most_bytes - slots_bytes(drain->slots), drain->most_bytes / 8);

	while (drain->oldest && drain->retired_bytes > room) {
		drain->totals.overwritten += drain->oldest->history.events.count;
		forget_oldest(drain);
	}
	return 0;
}

static uint32_t state_of(const struct thread_slot *slot)
{
	return __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE);
}

/* A thread is often named after it starts, so the name is taken as late as possible. */
static void identify(struct track *track, const struct thread_slot *slot)
{
	char entry[32], name[sizeof(track->name)];

	track->pid = slot->pid;
	track->tid = slot->tid;
	track->is_thread = slot->stack_kind == STACK_THREAD;
	if (!track->is_thread) {
		snprintf(track->name, sizeof(track->name), "%s",
			 slot->stack_kind == STACK_GOROUTINE ? "goroutine" : "coroutine");
		return;
	}
	snprintf(entry, sizeof(entry), "task/%u/comm", slot->tid);

	ssize_t length =
		state_of(slot) == SLOT_RUNNING
			? procfs_read(PROC_PATH((pid_t)slot->pid, entry), name, sizeof(name))
			: 0;

	if (length > 0)
		snprintf(track->name, sizeof(track->name), "%.*s", (int)length - 1, name);
	else
		snprintf(track->name, sizeof(track->name), "%.*s", THREAD_NAME_SIZE, slot->name);
}

static int empty_ring(struct drain *drain, struct track *track, struct thread_slot *slot)
{
	uint64_t head = __atomic_load_n(&slot->head, __ATOMIC_ACQUIRE);
	size_t size = drain->programs->config.ring_events;

	if (slot->tail != head && !track->is_declared)
		identify(track, slot);
	while (slot->tail != head) {
		size_t first = slot->tail & (size - 1),
		       count = MIN(head - slot->tail, size - first);

		TRY(timeline_add(drain->timeline, track, &slot->events[first], count));
		__atomic_store_n(&slot->tail, slot->tail + count, __ATOMIC_RELEASE);
	}
	return 0;
}

static void add_counters(struct drain *drain, const struct thread_slot *slot)
{
	const struct programs_config *config = &drain->programs->config;
	struct drain_totals *totals = &drain->totals;

	totals->too_deep += 2 * slot->counters.too_deep;
	totals->ring_full += 2 * slot->counters.ring_full;
	totals->unknown_ends += slot->counters.unknown_ends;
	if (!config->filter)
		totals->overwritten += slot->head - MIN(slot->head, config->ring_events);
}

/* The calls of the process that the recording ends with stay open, as its last state. */
static bool is_over(const struct drain *drain, const struct thread_slot *slot)
{
	uint32_t state = state_of(slot);

	return state == SLOT_THREAD_ENDED || (state == SLOT_PROCESS_ENDED &&
					      (slot->pid != drain->target || drain->has_survivors));
}

static int finish_thread(struct drain *drain, struct tenant *tenant, struct thread_slot *slot,
			 uint64_t end)
{
	const struct programs_config *config = &drain->programs->config;
	bool found_dead = tenant->dead_start &&
			  slot->stack.frames[tenant->dead_index].start == tenant->dead_start;
	struct stack_ending ending = {
		.time = end,
		.thread_ended = is_over(drain, slot),
		/* Whether a parked stack will ever run again cannot be known. */
		.first_dead = slot->is_parked ? 0
			      : found_dead    ? tenant->dead_index
					      : MAX_DEPTH,
		.filter = config->filter,
		.threshold = config->threshold_ns,
		.functions = drain->programs->functions
	};
	AUTO_VEC struct history history = { 0 };

	add_counters(drain, slot);
	TRY(config->filter ? empty_ring(drain, &tenant->track, slot)
			   : history_add_ring(&history, slot, config->ring_events));
	TRY(history_add_stack(&history, &slot->stack, &ending));
	if (!history.events.count)
		return 0;
	identify(&tenant->track, slot);
	if (!config->filter && ending.thread_ended)
		return retire(drain, &tenant->track, &history);
	return timeline_add(drain->timeline, &tenant->track, history.events.items,
			    history.events.count);
}

/* No exit marks a goroutine's slot, but it runs no longer than its process. */
static void park_goroutines_of(struct drain *drain, const struct thread_slot *ended)
{
	for (size_t i = 0; i < slots_count(drain->slots); i++) {
		struct thread_slot *slot = slots_at(drain->slots, i);

		if (state_of(slot) == SLOT_RUNNING && slot->pid == ended->pid &&
		    slot->stack_kind == STACK_GOROUTINE)
			slot->is_parked = true;
	}
}

void drain_outlive_target(struct drain *drain)
{
	drain->has_survivors = true;
	drain->totals.process_ended_at = 0;
}

int drain_poll(struct drain *drain)
{
	size_t count = slots_count(drain->slots), in_use = 0;

	TRY(vec_cover(&drain->tenants, count));
	for (size_t i = 0; i < count; i++) {
		struct thread_slot *slot = slots_at(drain->slots, i);
		struct tenant *tenant = &drain->tenants.items[i];
		uint32_t state = state_of(slot);

		if (is_over(drain, slot)) {
			if (state_of(slot) == SLOT_PROCESS_ENDED)
				park_goroutines_of(drain, slot);
			TRY(finish_thread(drain, tenant, slot, slot->ended_at));
			*tenant = (struct tenant){ 0 };
			slots_recycle(drain->slots, i);
		} else if (state != SLOT_FREE) {
			in_use++;
			if (state == SLOT_PROCESS_ENDED)
				drain->totals.process_ended_at =
					MIN(drain->totals.process_ended_at ?: UINT64_MAX,
					    slot->ended_at);
			if (drain->programs->config.filter)
				TRY(empty_ring(drain, &tenant->track, slot));
		}
	}
	slots_replenish(drain->slots, MAX(in_use, programs_thread_forecast(drain->programs)));
	return 0;
}

/* The thread is running, so a frame counts as dead only if it stays put while it is checked. */
static void find_dead_frame(struct tenant *tenant, const volatile struct shadow_stack *stack,
			    pid_t pid, uint64_t trampoline)
{
	AUTO_CLOSE int memory = stack->depth ? open(PROC_PATH(process_live_thread(pid), "mem"),
						    O_RDONLY | O_CLOEXEC)
					     : -1;

	for (uint32_t i = 0; i < stack->depth && i < MAX_DEPTH; i++) {
		const volatile struct frame *frame = &stack->frames[i];
		uint64_t start = frame->start, stored = 0;
		ssize_t got =
			pread(memory, &stored, sizeof(stored), (off_t)frame_location(stack, frame));
		bool is_gone = got < 0 ? errno == EIO
				       : got > 0 && stored != frame->return_address &&
						 stored != trampoline;

		if (is_gone && frame->start == start) {
			tenant->dead_index = i;
			tenant->dead_start = start;
			return;
		}
	}
}

int drain_inspect_threads(struct drain *drain)
{
	size_t count = slots_count(drain->slots);

	TRY(vec_cover(&drain->tenants, count));
	for (size_t i = 0; i < count; i++)
		if (state_of(slots_at(drain->slots, i)) == SLOT_RUNNING)
			find_dead_frame(&drain->tenants.items[i], &slots_at(drain->slots, i)->stack,
					(pid_t)slots_at(drain->slots, i)->pid,
					programs_totals(drain->programs).trampoline);
	return 0;
}

int drain_finish(struct drain *drain, uint64_t end)
{
	TRY(drain_poll(drain));
	/* Its goroutines' slots still say that they are running. */
	end = drain->totals.process_ended_at ?: end;
	for (; drain->oldest; forget_oldest(drain))
		TRY(timeline_add(drain->timeline, &drain->oldest->track,
				 drain->oldest->history.events.items,
				 drain->oldest->history.events.count));
	for (size_t i = 0; i < slots_count(drain->slots) && i < drain->tenants.count; i++) {
		struct thread_slot *slot = slots_at(drain->slots, i);

		if (slot->state != SLOT_FREE)
			TRY(finish_thread(drain, &drain->tenants.items[i], slot,
					  slot->state == SLOT_RUNNING ? end : slot->ended_at));
	}
	return 0;
}

struct drain_totals drain_totals(const struct drain *drain)
{
	return drain->totals;
}
