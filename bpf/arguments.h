/* Keeps the arguments of the calls that --args names, and sends those of the slow ones. */
#pragma once

#include "hits.h"

static const struct call_arguments no_arguments;

INLINE void keep_value(struct call_arguments *call, const struct function_state *function,
		       __u32 index, __u64 value)
{
	call->values[index] = value;
	if (function->string_arguments >> index & 1)
		call->strings_read |=
			(__u32)(bpf_probe_read_user_str(call->strings[index], ARGUMENT_STRING_BYTES,
							(void *)value) > 0)
			<< index;
}

INLINE void begin_call(struct pt_regs *regs, const struct probe_site *site,
		       const struct function_state *function, const struct call_key *key)
{
	struct call_arguments *call = bpf_map_lookup_elem(&open_calls, key);

	/* The next pass of a loop at the function's head is no new call. */
	if (call && site->flags & SITE_REPEATS && call->function == site->function)
		return;
	bpf_map_update_elem(&open_calls, key, &no_arguments, BPF_ANY);
	call = bpf_map_lookup_elem(&open_calls, key);
	if (!call)
		return;
	call->start = bpf_ktime_get_ns();
	call->function = site->function;
	keep_value(call, function, 0, cpu_first_argument(regs));
	keep_value(call, function, 1, cpu_second_argument(regs));
	keep_value(call, function, 2, cpu_third_argument(regs));
	keep_value(call, function, 3, cpu_fourth_argument(regs));
	keep_value(call, function, 4, cpu_fifth_argument(regs));
	keep_value(call, function, 5, cpu_sixth_argument(regs));
}

/* After a tail call the exit is another function's, and may come before the result is ready. */
INLINE void end_call(struct pt_regs *regs, const struct probe_site *site,
		     const struct function_state *function, const struct call_key *key)
{
	struct call_arguments *call = bpf_map_lookup_elem(&open_calls, key);
	struct thread_state *thread = call ? state_of(bpf_get_current_task_btf()) : NULL;

	if (!call || !thread)
		return;
	call->end = bpf_ktime_get_ns();
	call->slot = thread->stack.slot;
	call->has_result = call->function == site->function;
	if (call->end - call->start >= config.threshold) {
		keep_value(call, function, RESULT_INDEX, cpu_result(regs));
		if (bpf_ringbuf_output(&samples, call, sizeof(*call), BPF_RB_NO_WAKEUP) != 0)
			__sync_fetch_and_add(&lost_work_records, 1);
	}
	bpf_map_delete_elem(&open_calls, key);
}

NOINLINE void follow_arguments(struct pt_regs *regs, __u32 site_index)
{
	const struct probe_site *site = bpf_map_lookup_elem(&sites, &site_index);
	const struct function_state *function = site ? function_at(site->function) : NULL;
	volatile __u64 stack_pointer = cpu_stack_pointer(regs),
		       frame_pointer = cpu_frame_pointer(regs);

	if (!site || !function || stopped)
		return;

	struct call_key key = { .task = bpf_get_current_task(),
				.frame_address =
					(site->flags & SITE_FROM_FRAME_POINTER ? frame_pointer
									       : stack_pointer) +
					site->frame_offset };

	if (site->flags & SITE_ENTRY && function->keeps_arguments)
		begin_call(regs, site, function, &key);
	if (action_taken(regs, site) == ACTION_EXIT)
		end_call(regs, site, function, &key);
}
