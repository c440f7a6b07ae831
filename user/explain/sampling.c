#include "explain/sampling.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/syscall.h>

#include "arch/cpu.h"
#include "base/clock.h"
#include "base/error.h"
#include "explain/call_marks.h"
#include "explain/frame_names.h"
#include "process/process.h"

#define USUAL_STACK (16U << 10)
/* The value of a locked pthread mutex that has waiters. */
#define CONTENDED 2

struct thread_stacks {
	bool is_in_use;
	struct merger merger;
	struct observation wait; /* that the thread was last found in */
};

struct sampling {
	struct sampling_config config;
	const struct slot_memory *memory;
	struct merger_rules rules;
	bool target_was_running;
	struct unwinder *unwinder;
	struct frame_names names;
	struct unwound_stack stack;
	struct idmap thread_of_block;
	VEC(struct thread_stacks) threads;
	struct sampling_totals totals;
	struct stack_sample *scratch;
};

int sampling_create(const struct sampling_config *config, struct sampling **out)
{
	AUTO(sampling) sampling = calloc(1, sizeof(*sampling));
	const struct programs_settings *settings = &config->programs->config.settings;

	if (!sampling || !(sampling->scratch = malloc(LARGE_SAMPLE)))
		return fail_memory();
	sampling->config = *config;
	sampling->memory = slots_memory(config->slots);
	sampling->rules = (struct merger_rules){ .labels = config->labels,
						 .functions = config->programs->functions,
						 .threshold = settings->threshold,
						 .only_samples = !settings->explains,
						 .tick = settings->tick_ns };
	sampling->names =
		(struct frame_names){ .labels = config->labels,
				      .selection = settings->explains ? NULL : config->selection };
	TRY(unwinder_create(config->target, &sampling->unwinder));
	*out = TAKE(sampling);
	return 0;
}

static void dismiss(struct thread_stacks *thread)
{
	merger_deinit(&thread->merger);
	vec_free(&thread->wait.frames);
	*thread = (struct thread_stacks){ 0 };
}

void sampling_destroy(struct sampling *sampling)
{
	if (!sampling)
		return;
	vec_for_each(thread, &sampling->threads)
		dismiss(thread);
	vec_free(&sampling->threads);
	vec_free(&sampling->stack.frames);
	idmap_deinit(&sampling->thread_of_block);
	frame_names_deinit(&sampling->names);
	unwinder_destroy(sampling->unwinder);
	free(sampling->scratch);
	free(sampling);
}

void sampling_start(struct sampling *sampling, uint64_t start, bool target_was_running)
{
	sampling->rules.start = start;
	sampling->target_was_running = target_was_running;
}

static int find_thread(struct sampling *sampling, const struct thread_slot *slot,
		       struct thread_stacks **thread)
{
	uint32_t index = (uint32_t)sampling->threads.count;

	if (!idmap_find(&sampling->thread_of_block, slot->block, &index)) {
		TRY(vec_cover(&sampling->threads, index));
		TRY(idmap_add(&sampling->thread_of_block, slot->block, index));
	}
	*thread = &sampling->threads.items[index];
	if (!(*thread)->is_in_use)
		**thread = (struct thread_stacks){
			.is_in_use = true,
			.merger = { .rules = &sampling->rules,
				    .is_goroutine = slot->stack_kind == STACK_GOROUTINE,
				    .awaits_first_stack = !sampling->rules.only_samples &&
							  sampling->target_was_running &&
							  slot->watch.was_there_at_start }
		};
	return 0;
}

int sampling_merger(struct sampling *sampling, const struct thread_slot *slot,
		    struct merger **merger)
{
	struct thread_stacks *thread;

	TRY(find_thread(sampling, slot, &thread));
	*merger = &thread->merger;
	return 0;
}

void sampling_forget(struct sampling *sampling, const struct thread_slot *slot)
{
	uint32_t index;

	if (idmap_find(&sampling->thread_of_block, slot->block, &index))
		dismiss(&sampling->threads.items[index]);
}

static int unwind(struct sampling *sampling, const struct thread_slot *slot,
		  const struct stack_sample *sample, struct observation *observation)
{
	struct unwound_stack *stack = &sampling->stack;

	TRY(unwinder_run(sampling->unwinder, (pid_t)slot->pid, sample, stack));
	observation->is_whole = stack->is_whole;
	observation->frames.count = 0;
	for (size_t i = stack->frames.count; i-- > 0;) {
		struct seen_frame frame = { .address = (int64_t)stack->frames.items[i].address };

		TRY(frame_names_find(&sampling->names, sampling->unwinder,
				     stack->frames.items[i].place, &frame));
		if (frame.label)
			TRY(vec_push(&observation->frames, frame));
	}
	return 0;
}

static int describe(struct sampling *sampling, const struct thread_slot *slot,
		    const struct stack_sample *sample, const struct track *holder,
		    struct observation *observation)
{
	uint64_t unprobed_since = slot->watch.unprobed_since;

	observation->is_unprobed = unprobed_since && sample->time >= unprobed_since;
	observation->kind = sample->kind;
	observation->time = sample->time;
	observation->end = sample->end;
	observation->cpu = sample->cpu;
	observation->woken_at = sample->wait.woken_at;
	if (sample->kind != SAMPLE_WAIT || sampling->rules.only_samples)
		return 0;
	return blocked_label_find(sampling->config.labels, sample, holder,
				  &observation->blocked_label);
}

/* Plain sampling first sees a wait at the first tick that would have fallen in it. */
static uint64_t time_seen(const struct sampling *sampling, const struct observation *observation)
{
	if (!sampling->rules.only_samples || observation->kind != SAMPLE_WAIT ||
	    observation->time <= sampling->rules.start)
		return observation->time;
	return MIN(roundup(observation->time, sampling->memory->settings.tick_ns),
		   observation->end);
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

int sampling_take(void *context, const struct stack_sample *sample)
{
	struct sampling *sampling = context;
	const struct thread_slot *slot =
		(const void *)(sampling->memory->base + block_offset(sample->slot));
	CLEANUP(observation_deinit) struct observation observation = { 0 };
	struct thread_stacks *thread;

	if (slot_state(slot) == SLOT_FREE || sample->end < slot->claimed_at)
		return 0;
	TRY(find_thread(sampling, slot, &thread));
	TRY(describe(sampling, slot, sample, NULL, &observation));
	TRY(sample->kind == SAMPLE_WAIT && thread->wait.time == sample->time
		    ? copy_frames(&thread->wait, &observation)
		    : unwind(sampling, slot, sample, &observation));
	observation.time = time_seen(sampling, &observation);
	sampling->totals.stacks++;
	sampling->totals.cut_short += !observation.is_whole;
	return merger_add_stack(&thread->merger, &observation);
}

/* glibc keeps the owner's id in the third word of a mutex. */
static bool find_holder(const struct thread_slot *slot, const struct stack_sample *sample,
			struct track *holder)
{
	const uint8_t *arguments = native_cpu->system_call_arguments;
	uint32_t mutex[3];

	if (sample->registers[native_cpu->system_call_register] != SYS_futex ||
	    (sample->registers[arguments[1]] & FUTEX_CMD_MASK) != FUTEX_WAIT ||
	    (uint32_t)sample->registers[arguments[2]] != CONTENDED ||
	    process_read_memory((pid_t)slot->tid, sample->registers[arguments[0]], mutex,
				sizeof(mutex)) != sizeof(mutex) ||
	    mutex[0] != CONTENDED || !process_thread_is_live((pid_t)slot->pid, (pid_t)mutex[2]))
		return false;
	*holder = (struct track){ .pid = slot->pid, .tid = mutex[2] };
	track_name_thread(holder, "", true);
	return true;
}

static int read_and_unwind(struct sampling *sampling, const struct thread_slot *slot,
			   struct observation *wait)
{
	struct stack_sample *sample = sampling->scratch;
	uint64_t stack_pointer =
		sample->registers[native_cpu->dwarf_registers[native_cpu->dwarf_stack_pointer]];

	if (!sample->size)
		sample->size = (uint32_t)process_read_memory((pid_t)slot->tid, stack_pointer,
							     sample->bytes, USUAL_STACK);
	TRY(unwind(sampling, slot, sample, wait));
	if (wait->is_whole || sample->size >= LARGE_STACK)
		return 0;
	sample->size =
		MAX(sample->size, (uint32_t)process_read_memory((pid_t)slot->tid, stack_pointer,
								sample->bytes, LARGE_STACK));
	return unwind(sampling, slot, sample, wait);
}

int sampling_look_at_wait(struct sampling *sampling, const struct thread_slot *slot, bool in_full)
{
	struct stack_sample *sample = sampling->scratch;
	struct thread_stacks *thread;
	struct track holder;
	uint32_t sequence;

	if (!slot->watch.wait.since)
		return 0;
	TRY(find_thread(sampling, slot, &thread));
	if ((!in_full && thread->wait.time == slot->watch.wait.since) ||
	    !slot_copy_wait(sampling->memory, slot, sample, &sequence))
		return 0;
	if (thread->wait.time != sample->time)
		TRY(read_and_unwind(sampling, slot, &thread->wait));
	TRY(describe(sampling, slot, sample,
		     in_full && find_holder(slot, sample, &holder) ? &holder : NULL,
		     &thread->wait));
	if (!slot_is_still_waiting(slot, sequence))
		thread->wait.time = 0;
	return 0;
}

int sampling_add_wait(struct sampling *sampling, const struct thread_slot *slot, uint64_t now,
		      struct merger *copy)
{
	CLEANUP(observation_deinit) struct observation wait = { 0 };
	struct thread_stacks *thread;

	TRY(find_thread(sampling, slot, &thread));
	/* A coroutine that is never resumed is not waiting for anything. */
	if (slot->is_parked || !thread->wait.time || thread->wait.time != slot->watch.wait.since)
		return 0;
	wait = thread->wait;
	memset(&wait.frames, 0, sizeof(wait.frames));
	wait.time = time_seen(sampling, &wait);
	if (wait.time + (copy->awaits_first_stack ? 0 : sampling->rules.threshold) > now)
		return 0;
	TRY(copy_frames(&thread->wait, &wait));
	return merger_add_stack(copy, &wait);
}

struct sampling_totals sampling_totals(const struct sampling *sampling)
{
	struct sampling_totals totals = sampling->totals;

	totals.lost =
		programs_totals(sampling->config.programs).lost_samples + sampling->rules.thinned;
	return totals;
}
