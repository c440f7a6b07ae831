/* Copies the running thread's stack, for user space to unwind. The thread is never stopped. */
#pragma once

#include "requests.h"
#include "runtime_state.h"
#include "uprobe_changes.h"

#define MAX_BYTES_OF_UNKNOWN_STACK (32U << 10)
#define LOOP_AGE_NS 20000000

/* Stretches say nothing of the calls in such a thread, so those get spot checks. */
INLINE bool is_in_loop(const struct thread_slot *slot, __u64 now)
{
	const struct stretch_state *stretch = &slot->stretch;

	return stretch->start.time && stretch->start.time + LOOP_AGE_NS < now &&
	       !stretch->began_with_input && !stretch->request.time && !stretch->has_answered;
}

_Static_assert(CPU_SAVED_REGISTERS_SIZE <= SAVED_REGISTERS * sizeof(__u64), "a sample holds them");
_Static_assert(CPU_SMALLEST_PAGE <= PAGE_OF_SLACK, "see copy_page()");

/* A main thread's stack ends at its arguments, and another's at its thread pointer. */
INLINE __u64 stack_in_use(struct task_struct *task, __u64 stack_pointer)
{
	__u64 of_main = task->mm->start_stack - stack_pointer,
	      of_other = cpu_thread_pointer(task) - stack_pointer;
	__u64 size = of_main < of_other ? of_main : of_other;

	if (size <= LARGE_STACK)
		return size;

	const struct go_layout *go = go_layout_of(task);
	__u64 end = goroutine_stack_end(running_goroutine(go ? go->running : CPU_GOROUTINE_OFFSET),
					stack_pointer);

	if (end)
		return end - stack_pointer;
	/* Far from both ends, it is a coroutine's stack or a signal handler's. */
	return size < 64 * LARGE_STACK ? size : MAX_BYTES_OF_UNKNOWN_STACK;
}

GLOBAL_FUNC int copy_page(__u64 to, __u64 from, __u64 size)
{
	void *bytes = arena_at(to, CPU_SMALLEST_PAGE);

	if (bytes && size <= CPU_SMALLEST_PAGE)
		bpf_probe_read_user(bytes, size, (void *)from);
	return 0;
}

/* A large array can have pages that were never touched, with the callers beyond them. */
GLOBAL_FUNC int copy_by_pages(__u64 to, __u64 from, __u64 size)
{
	__u64 first = CPU_SMALLEST_PAGE - from % CPU_SMALLEST_PAGE;

	if (!config.tick_ns)
		return 0;
	copy_page(to, from, first < size ? first : size);
	for (__u64 page = 0; page < LARGE_STACK / CPU_SMALLEST_PAGE; page++) {
		__u64 done = first + page * CPU_SMALLEST_PAGE;

		if (done >= size)
			break;
		copy_page(to + done, from + done,
			  size - done < CPU_SMALLEST_PAGE ? size - done : CPU_SMALLEST_PAGE);
	}
	return 0;
}

INLINE __u64 sample_offset(const struct thread_slot *slot)
{
	return slot->watch.sample_is_large ? block_offset(slot->watch.sample_block)
					   : small_sample_offset(slot);
}

INLINE struct stack_sample *sample_of(const struct thread_slot *slot)
{
	return arena_at(sample_offset(slot), sizeof(struct stack_sample));
}

/* All but the bytes. The task need not be the running one. */
INLINE void describe_task(struct thread_slot *slot, struct task_struct *task)
{
	struct stack_sample *sample = sample_of(slot);

	if (!sample)
		return;
	sample->slot = slot->block;
	sample->size = sample->request.size = 0;
	sample->runtime_size = sample->goroutine.address = 0;
	sample->thread_pointer = cpu_thread_pointer(task);
	for (int i = 0; config.reads_contexts && i < MAX_CONTEXTS; i++)
		sample->contexts[i][0] = '\0';
	sample->cpu = slot->cpu;
	sample->program = program_identity(task->mm->start_stack, task->mm->end_code);
	sample->code_pages = task->mm->exec_vm;
	bpf_probe_read_kernel(sample->registers, CPU_SAVED_REGISTERS_SIZE,
			      (void *)bpf_task_pt_regs(task));
	cpu_widen_system_call(sample->registers);
	read_uprobe_changes(task, &sample->uprobes);
}

INLINE void copy_stack(struct thread_slot *slot, __u64 stack_pointer, __u64 size, __u64 room)
{
	struct stack_sample *sample = arena_at(sample_offset(slot), sizeof(*sample) + room);

	__asm__ volatile("" : "+r"(size));
	if (size > room)
		size = room;
	if (!sample)
		return;
	sample->size = size;
	if (bpf_probe_read_user(sample->bytes, size, (void *)stack_pointer) != 0)
		copy_by_pages(sample_offset(slot) + sizeof(*sample), stack_pointer, size);
}

GLOBAL_FUNC int note_request(__u32 slot_index)
{
	struct thread_slot *slot = slot_at(slot_index);
	struct stack_sample *sample = slot ? sample_of(slot) : NULL;

	if (!sample)
		return 0;
	copy_request(&sample->request, &slot->request, has_request_in_hand(slot));
	if (config.reads_contexts)
		read_contexts(sample);
	return 0;
}

/* Fills the slot's sample from the running thread. */
GLOBAL_FUNC int capture(__u32 slot_index, __u32 with_bytes)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_slot *slot = slot_at(slot_index);
	__u64 stack_pointer;

	/*
	 * Older kernels verify a function that is never called, unless it is seen to return at
	 * once.
	 */
	if (!slot || !config.tick_ns)
		return 0;
	bpf_probe_read_kernel(&stack_pointer, sizeof(stack_pointer),
			      &cpu_stack_pointer((struct pt_regs *)bpf_task_pt_regs(task)));

	__u64 size = with_bytes ? (stack_in_use(task, stack_pointer) & ~(sizeof(__u64) - 1)) +
					  CPU_BYTES_BELOW_STACK
				: 0;

	stack_pointer -= CPU_BYTES_BELOW_STACK;
	if (size > SMALL_STACK && !slot->watch.sample_block)
		slot->watch.sample_block = take_block(BLOCK_STACK);
	slot->watch.sample_is_large = size > SMALL_STACK && slot->watch.sample_block;
	describe_task(slot, task);
	if (config.keeps_requests || config.reads_contexts)
		note_request(slot_index);
	if (slot->watch.sample_is_large)
		copy_stack(slot, stack_pointer, size, LARGE_STACK);
	else if (size)
		copy_stack(slot, stack_pointer, size, SMALL_STACK);
	if (has_runtimes)
		read_runtime_stack(sample_offset(slot));
	return 0;
}

INLINE void send_within(struct thread_slot *slot, __u64 room)
{
	struct stack_sample *sample = arena_at(sample_offset(slot), sizeof(*sample) + room);
	__u64 size = sample ? sample->size + sample->runtime_size : 0;

	__asm__ volatile("" : "+r"(size));
	if (!sample || size > room ||
	    bpf_ringbuf_output(&samples, sample, sizeof(*sample) + size, BPF_RB_NO_WAKEUP) != 0)
		__sync_fetch_and_add(&lost_samples, 1);
}

GLOBAL_FUNC int send_sample(__u32 slot_index, __u32 kind, __u64 time, __u64 end)
{
	struct thread_slot *slot = slot_at(slot_index);
	struct stack_sample *sample = slot ? sample_of(slot) : NULL;

	if (!sample || !config.tick_ns)
		return 0;
	sample->kind = kind;
	sample->time = time;
	sample->end = end;
	sample->wait = slot->watch.wait;
	sample->is_in_loop = is_in_loop(slot, time);
	sample->serves_request = slot->stretch.began_with_input || slot->stretch.request.time;
	sample->details.time = 0;
	if (slot->details.time == time)
		bpf_probe_read_kernel(&sample->details, sizeof(sample->details), &slot->details);
	/*
	 * The first sample stays due until one with stack bytes is sent. User space reads the stack
	 * of a thread that stays blocked, but misses a wait that ends at once.
	 */
	slot->watch.owes_first_sample &= !sample->size || kind == SAMPLE_RELEASE;
	if (slot->watch.sample_is_large)
		send_within(slot, LARGE_STACK + sizeof(struct runtime_stack));
	else
		send_within(slot, SMALL_STACK + sizeof(struct runtime_stack));
	if (bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) >
	    bpf_ringbuf_query(&samples, BPF_RB_RING_SIZE) / 8)
		wake_drain();
	return 0;
}

INLINE void charge_watching(struct thread_slot *slot, __u64 ns)
{
	slot->hits.watching_ns += ns;
	slot->spent_on_probes += ns;
}

/* The slot holds one sample, so this gives way if it has interrupted another capture. */
INLINE void sample_now(__u32 slot_index, __u32 kind, __u64 time, __u64 end)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot || slot->watch.is_capturing)
		return;
	slot->watch.is_capturing = true;
	/* Only an interrupt on this CPU reads the flag. */
	cpu_order_memory();
	capture(slot_index, true);
	send_sample(slot_index, kind, time, end);
	cpu_order_memory();
	slot->watch.is_capturing = false;
}
