#include "runtime/walks.h"

#include <string.h>

static bool read_whole(const struct target_memory *memory, uint64_t address, void *bytes,
		       size_t size)
{
	if (memory->read(memory->context, address, bytes, size) == size)
		return true;
	memset(bytes, 0, size);
	return false;
}

#define READ_TARGET(walk, address, bytes, size) read_whole((walk)->memory, address, bytes, size)
#define WALK_LOOP(limit, step, walk)                                                               \
	for (int i = 0; i < (limit) && !step(0, walk); i++)                                        \
	continue

#include "runtime_walks.h"

void walk_python_thread(const struct runtime_layout *layout, const struct target_memory *memory,
			uint64_t thread_pointer, struct runtime_stack *stack)
{
	runtime_stack_clear(stack);
	python_walk(&(struct runtime_walk){ layout, stack, memory, thread_pointer }, 0);
}

void walk_goroutine(const struct target_memory *memory, uint64_t pc, uint64_t frame_pointer,
		    struct runtime_stack *stack)
{
	runtime_stack_clear(stack);
	go_walk(&(struct runtime_walk){ .stack = stack, .memory = memory }, pc, frame_pointer);
}

uint32_t walk_python_tag(const __u64 pointers[3])
{
	return python_tag(pointers);
}
