/* Reads what uprobes, ours or another tool's, have changed in a thread's stack and registers. */
#pragma once

#include "kernel_types.h"
#include "stack_sample.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct return_instance {
	unsigned long stack, orig_ret_vaddr;
	struct return_instance *next;
};

struct uprobe_task___changes {
	unsigned long vaddr, xol_vaddr;
	struct return_instance *return_instances;
};

#pragma clang attribute pop

INLINE void read_uprobe_changes(struct task_struct *task, struct uprobe_changes *changes)
{
	struct uprobe_task___changes *state = (void *)BPF_CORE_READ(task, utask);

	changes->trampoline = changes->stepping_at = changes->return_count = 0;
	if (!state)
		return;
	changes->trampoline = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
	changes->stepped_address = BPF_CORE_READ(state, vaddr);
	changes->stepping_at = BPF_CORE_READ(state, xol_vaddr);

	struct return_instance *pending = BPF_CORE_READ(state, return_instances);

	for (int i = 0; i < MAX_PROBED_RETURNS && pending; i++) {
		BPF_CORE_READ_INTO(&changes->returns[i].location, pending, stack);
		BPF_CORE_READ_INTO(&changes->returns[i].address, pending, orig_ret_vaddr);
		changes->return_count = i + 1;
		pending = BPF_CORE_READ(pending, next);
	}
}
