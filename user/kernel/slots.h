/* The pools of slots and of the blocks that those take. They grow ahead of need, up to a cap. */
#pragma once

#include "base/workers.h"
#include "kernel/programs.h"
#include "kernel/slot_reader.h"

struct slots;

/* Returns once `threads` threads, and a good many more, can have a slot. */
int slots_create(struct programs *programs, struct workers *workers, size_t threads,
		 uint64_t max_bytes, struct slots **slots);
void slots_destroy(struct slots *slots);
DEFINE_CLEANUP(slots)

/* These three may be called from any thread. No slot beyond the count has ever been used. */
size_t slots_count(const struct slots *slots);
struct thread_slot *slots_at(const struct slots *slots, size_t index);
const struct slot_memory *slots_memory(const struct slots *slots);
/* The number by which samples name the slot at this index. */
uint32_t slots_block(const struct slots *slots, size_t index);

uint64_t slots_bytes(const struct slots *slots);
/* Starts adding memory where few blocks are spare, and hands out any that has arrived. */
void slots_replenish(struct slots *slots);
bool slots_are_growing(const struct slots *slots);
/* Clears the slot of a thread that has ended, for another to take. */
void slots_recycle(struct slots *slots, struct thread_slot *slot);
