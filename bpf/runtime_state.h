/* What a sample, or a wait, learns from the running thread's language runtime. */
#pragma once

#include "target_memory.h"
#include "threads.h"

#define READ_TARGET(walk, address, bytes, size)                                                    \
	(bpf_probe_read_user(bytes, size, (void *)(address)) == 0)
#define WALK_LOOP(limit, step, walk) bpf_loop(limit, step, walk, 0)

#include "runtime_walks.h"

/* The vDSO's, which Go runs on the thread's stack without leaving the goroutine. */
#define MAX_FOREIGN_FRAMES 4

INLINE const struct runtime_layout *layout_of(struct task_struct *task)
{
	if (!has_runtimes)
		return NULL;

	__u64 program = program_identity(task->mm->start_stack, task->mm->end_code);

	return bpf_map_lookup_elem(&runtime_layouts, &program);
}

INLINE const struct go_layout *go_layout_of(struct task_struct *task)
{
	const struct runtime_layout *layout = layout_of(task);

	return layout && layout->kind == RUNTIME_GO ? &layout->go : NULL;
}

/* The runtime's record of the running thread. */
INLINE __u64 go_thread(const struct go_layout *go)
{
	__u64 running = running_goroutine(go->running), thread = read_word(running + go->g_thread);

#ifdef cpu_goroutine_register
	/* C code uses the register for other things. A thread's record never changes. */
	struct task_struct *task = bpf_get_current_task_btf();
	const struct thread_state *state = state_of(task);

	if (!goroutine_stack_end(running,
				 cpu_stack_pointer((struct pt_regs *)bpf_task_pt_regs(task))) &&
	    (!thread || read_word(thread + go->m_goroutine) != running))
		return state ? state->go_thread : 0;
#endif
	return thread;
}

INLINE __u64 current_goroutine(const struct go_layout *go)
{
	return read_word(go_thread(go) + go->m_goroutine);
}

/* Before Go 1.26, a thread puts it aside during a system call. */
INLINE __u64 go_processor(const struct go_layout *go, __u64 thread)
{
	return read_word(thread + go->m_processor) ?: read_word(thread + go->m_old_processor);
}

INLINE void describe_goroutine(const struct go_layout *go, __u64 thread,
			       struct goroutine *goroutine)
{
	__u64 address = read_word(thread + go->m_goroutine);

	goroutine->address = address;
	if (!address)
		return;
	goroutine->slot = find_goroutine_slot(address);
	goroutine->id = read_word(address + go->g_id);
	goroutine->stack_end = read_word(address + sizeof(__u64));
	goroutine->switches = (__u8)read_word(address + go->g_switches);
	goroutine->processor = go_processor(go, thread);
	goroutine->next = read_word(goroutine->processor + go->p_next);
}

/* For a thread that has left its goroutine's stack, for the runtime, C or the vDSO. */
INLINE void walk_goroutine(struct runtime_walk *walk, const struct stack_sample *sample)
{
	const struct go_layout *go = &walk->layout->go;
	const struct pt_regs *regs = (const void *)sample->registers;
	__u64 goroutine = sample->goroutine.address, frame = cpu_frame_pointer(regs), pc = 0;

	if (!goroutine || goroutine_stack_end(goroutine, cpu_stack_pointer(regs)))
		return;
	if (running_goroutine(go->running) != goroutine) {
		pc = walk_word(walk, goroutine + go->g_saved_pc);
		frame = walk_word(walk, goroutine + go->g_saved_frame);
	}
	for (int i = 0; !goroutine_stack_end(goroutine, frame); i++) {
		if (pc || i == MAX_FOREIGN_FRAMES)
			return;
		frame = walk_word(walk, frame);
	}
	go_walk(walk, pc, frame);
}

/* Appends the runtime's frames to the sample at that offset, which has its stack bytes by now. */
GLOBAL_FUNC int read_runtime_stack(__u64 offset)
{
	if (!config.tick_ns)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	struct runtime_walk walk = { .layout = layout_of(task) };
	struct stack_sample *sample = walk.layout ? arena_at(offset, sizeof(*sample)) : NULL;
	struct thread_state *thread = state_of(task);

	if (!sample || !thread)
		return 0;
	if (walk.layout->kind == RUNTIME_GO)
		describe_goroutine(&walk.layout->go, go_thread(&walk.layout->go),
				   &sample->goroutine);
	sample->goroutine.running_since = thread->goroutine_since;
	walk.stack = arena_at(offset + sizeof(*sample) + sample->size, sizeof(*walk.stack));
	walk.thread_pointer = sample->thread_pointer;
	if (!walk.stack || !sample->size)
		return 0;
	runtime_stack_clear(walk.stack);
	if (walk.layout->kind == RUNTIME_PYTHON)
		thread->python_state = python_walk(&walk, thread->python_state);
	else if (walk.layout->kind == RUNTIME_GO)
		walk_goroutine(&walk, sample);
	if (walk.stack->count)
		sample->runtime_size = runtime_stack_size(walk.stack->count);
	return 0;
}

/* Whether a futex wait that looks like waiting for work is the runtime holding the thread up. */
INLINE bool is_held_by_runtime(struct task_struct *task, __u64 futex)
{
	const struct runtime_layout *layout = layout_of(task);
	__u64 name[2];

	if (!layout)
		return false;
	if (futex - layout->lock_start < layout->lock_size)
		return true;
	if (!layout->pause_flag || task != bpf_get_current_task_btf())
		return false;
	bpf_get_current_comm(name, sizeof(name));
	return name[0] == *(const __u64 *)layout->pausing_thread &&
	       (__u32)read_word(layout->pause_flag);
}
