/*
 * Walks the frames that a runtime keeps. BPF runs this at a sample, and user space for a thread or
 * goroutine that is waiting. Each defines how to read the target, and how to loop:
 *
 *   bool READ_TARGET(walk, address, bytes, size), which zeroes the bytes if it fails
 *   WALK_LOOP(limit, step, walk), which ends when the step returns 1
 */
#pragma once

#include <stdbool.h>

#include "runtime_layout.h"

#define MAX_PYTHON_THREADS 4096
#define PYTHON_THREAD_NEXT 8
#define PYTHON_THREAD_INTERPRETER 16
#define PYTHON_GIL_HOLDER 8
#define PYTHON_GIL_IS_LOCKED 16
#define PYTHON_OWNED_BY_NATIVE 3
#define PYTHON_POINTER_TAGS 3ULL

#define WALK static inline __attribute__((always_inline, unused))
#define WALK_STEP static __attribute__((unused)) long

struct runtime_walk {
	const struct runtime_layout *layout;
	struct runtime_stack *stack;
	const void *memory; /* for READ_TARGET */
	__u64 thread_pointer;
};

WALK __u64 walk_word(struct runtime_walk *walk, __u64 address)
{
	READ_TARGET(walk, address, walk->stack->words, sizeof(__u64));
	return walk->stack->words[0];
}

/* NULL if there is no room. */
WALK struct runtime_frame *walk_frame(struct runtime_stack *stack, __u64 index)
{
	if (index >= MAX_RUNTIME_FRAMES)
		return (struct runtime_frame *)0;
	/* Or the compiler adds before it tests, and older verifiers do not know the bound. */
	__asm__ volatile("" : "+r"(index));
	return &stack->frames[index];
}

/* Of the first three pointers from its file name on, which never change. */
WALK __u32 python_tag(const __u64 *words)
{
	return (__u32)((words[0] * 31 + words[1]) * 31 + words[2]) >> 4;
}

/* A pthread_t is the thread pointer, or on arm64 the start of a record that ends there. */
#define MAX_THREAD_RECORD 4096

/* 0 if that state is another thread's, or if the thread runs no Python code. */
WALK __u64 python_top_frame(struct runtime_walk *walk, __u64 thread)
{
	const struct python_layout *python = &walk->layout->python;

	if (walk->thread_pointer - walk_word(walk, thread + python->thread_id) > MAX_THREAD_RECORD)
		return 0;
	if (python->thread_frame)
		return walk_word(walk, thread + python->thread_frame);
	return walk_word(walk, walk_word(walk, thread + python->thread_call) + python->call_frame);
}

/* `outer` is the next interpreter to search. */
WALK_STEP python_thread_step(__u64 index __attribute__((unused)), void *context)
{
	struct runtime_walk *walk = context;
	const struct python_layout *python = &walk->layout->python;
	struct runtime_stack *stack = walk->stack;

	if (stack->next) {
		if (python_top_frame(walk, stack->next))
			return 1;
		stack->next = walk_word(walk, stack->next + PYTHON_THREAD_NEXT);
		return 0;
	}
	if (!stack->outer)
		return 1;
	stack->next = walk_word(walk, stack->outer + python->interpreter_threads);
	stack->outer = walk_word(walk, stack->outer + python->interpreter_next);
	return 0;
}

WALK __u64 python_field(const struct runtime_stack *stack, __u32 offset)
{
	return stack->words[offset / 8 % PYTHON_FRAME_WORDS] >> offset % 8 * 8;
}

/* `outer` is the record of the native call that runs the next frame. */
WALK_STEP python_frame_step(__u64 index __attribute__((unused)), void *context)
{
	struct runtime_walk *walk = context;
	const struct python_layout *python = &walk->layout->python;
	struct runtime_stack *stack = walk->stack;
	__u64 at = stack->next, size = python->frame_size;

	__asm__ volatile("" : "+r"(size));
	if (!at || size > sizeof(stack->words) || !READ_TARGET(walk, at, stack->words, size))
		return 1;

	__u8 mark = (__u8)python_field(stack, python->frame_entry);
	bool is_shim = python->entry == PYTHON_ENTRY_SHIM && mark >= PYTHON_OWNED_BY_NATIVE;
	struct runtime_frame *frame = walk_frame(stack, (__u64)stack->count - is_shim);

	if (!frame && !is_shim)
		return 1;
	stack->next = python_field(stack, python->frame_previous);
	if (frame && is_shim && !frame->anchor)
		frame->anchor = at;
	if (!frame || is_shim)
		return 0;
	frame->code = python_field(stack, python->frame_code) & ~PYTHON_POINTER_TAGS;
	frame->instruction = (__u32)python_field(stack, python->frame_instruction);
	frame->anchor = 0;
	READ_TARGET(walk, frame->code + python->code_file, stack->words, 3 * sizeof(__u64));
	frame->tag = python_tag(stack->words);
	stack->count++;
	if (python->entry == PYTHON_ENTRY_EACH || (python->entry == PYTHON_ENTRY_FLAGGED && mark)) {
		frame->anchor = stack->outer;
		stack->outer = walk_word(walk, stack->outer + python->call_previous);
	}
	return 0;
}

WALK void python_read_gil(struct runtime_walk *walk, __u64 thread)
{
	const struct python_layout *python = &walk->layout->python;
	__u64 interpreter = walk_word(walk, thread + PYTHON_THREAD_INTERPRETER);
	__u64 gil = python->gil ?: walk_word(walk, interpreter + python->interpreter_gil);
	__u64 holder = walk_word(walk, gil + PYTHON_GIL_HOLDER);

	if ((__u32)walk_word(walk, gil + PYTHON_GIL_IS_LOCKED) != 1)
		return;
	if (holder == thread)
		walk->stack->is_collecting =
			(__u32)walk_word(walk, interpreter + python->interpreter_collecting) == 1;
	else /* as a thread pointer, which is the same distance from the id in every thread */
		walk->stack->lock_holder = walk_word(walk, holder + python->thread_id) +
					   walk->thread_pointer -
					   walk_word(walk, thread + python->thread_id);
}

/* `thread` is where the thread's state was last time, or 0. Returns where it is now. */
WALK __u64 python_walk(struct runtime_walk *walk, __u64 thread)
{
	const struct python_layout *python = &walk->layout->python;
	struct runtime_stack *stack = walk->stack;

	if (!thread || !python_top_frame(walk, thread)) {
		stack->next = 0;
		stack->outer = walk_word(walk, python->first_interpreter);
		WALK_LOOP(MAX_PYTHON_THREADS, python_thread_step, walk);
		thread = stack->next;
	}
	stack->next = thread ? python_top_frame(walk, thread) : 0;
	if (stack->next) {
		stack->outer = walk_word(walk, thread + python->thread_call);
		WALK_LOOP(2 * MAX_RUNTIME_FRAMES, python_frame_step, walk);
		python_read_gil(walk, thread);
	}
	stack->is_whole = !stack->next;
	return thread;
}

/* `next` is a frame pointer, and `outer` the address at which its function is running. */
WALK_STEP go_frame_step(__u64 index __attribute__((unused)), void *context)
{
	struct runtime_walk *walk = context;
	struct runtime_stack *stack = walk->stack;
	struct runtime_frame *frame = walk_frame(stack, stack->count);
	__u64 at = stack->next;

	if (!frame)
		return 1;
	*frame = (struct runtime_frame){ .code = stack->outer,
					 .anchor = at ? at + sizeof(__u64) : 0 };
	stack->count++;
	stack->is_whole = !at;
	if (!at || !READ_TARGET(walk, at, stack->words, 2 * sizeof(__u64)))
		return 1;
#if defined(__aarch64__) || defined(cpu_link_register)
	/* There a frame's address is its caller's stack pointer. */
	frame->anchor = stack->words[0] ? stack->words[0] + sizeof(__u64) : 0;
#endif
	stack->next = stack->words[0];
	stack->outer = stack->words[1];
	return stack->next && stack->next <= at;
}

/* `pc` is 0 if the innermost frame is known by other means. */
WALK void go_walk(struct runtime_walk *walk, __u64 pc, __u64 frame_pointer)
{
	walk->stack->outer = pc;
	walk->stack->next = frame_pointer;
	WALK_LOOP(MAX_RUNTIME_FRAMES, go_frame_step, walk);
}

WALK void runtime_stack_clear(struct runtime_stack *stack)
{
	stack->count = 0;
	stack->is_whole = stack->is_collecting = false;
	stack->lock_holder = 0;
}
