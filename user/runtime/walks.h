/* Reads the frames of a thread or goroutine that is not running, as BPF does for one that is. */
#pragma once

#include "runtime/runtimes.h"

void walk_python_thread(const struct runtime_layout *layout, const struct target_memory *memory,
			uint64_t thread_pointer, struct runtime_stack *stack);
void walk_goroutine(const struct target_memory *memory, uint64_t pc, uint64_t frame_pointer,
		    struct runtime_stack *stack);
/* What a frame's tag is made from. */
uint32_t walk_python_tag(const __u64 pointers[3]);
