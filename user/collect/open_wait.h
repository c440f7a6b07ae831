/* Reads the stack of a thread that is blocked now, which is gone once the thread runs again. */
#pragma once

#include "collect/runtime_table.h"
#include "collect/track.h"
#include "kernel/slot_reader.h"

/* `sample` has room for LARGE_STACK bytes and a runtime's frames. False if the wait is over. With
 * `holder`, also finds the thread that has the mutex that it wants; its `tid` is 0 if there is
 * none. */
bool open_wait_read(const struct slot_memory *memory, const struct runtime_table *runtimes,
		    const struct thread_slot *slot, struct stack_sample *sample,
		    struct track *holder);
