/*
 * A spot check's probes are on a function's entry and exits. If the first hit is an exit, that call
 * was running ever since the probes were placed. It began after the last exit at the same frame.
 */
#pragma once

#include "scheduler.h"

/* What a hit costs the thread, and what placing and removing the probes does. */
#define CHECK_HIT_COST_NS 2000
#define CHECK_COST_NS 15000
#define HASHED_WORDS 32

_Static_assert((MAX_SPOT_CHECKS & (MAX_SPOT_CHECKS - 1)) == 0, "an index is masked");

/* Older verifiers lose a comparison's bound when clang copies or spills the index, but no mask. */
INLINE struct spot_check *spot_check_at(__u64 index)
{
	__asm__ volatile("" : "+r"(index));
	return &spot_checks[index & (MAX_SPOT_CHECKS - 1)];
}

INLINE const struct checked_site *find_checked_site(const struct spot_check *check, __u64 address)
{
	for (__u32 i = 0; i < MAX_CHECKED_SITES && i < check->site_count; i++)
		if (check->sites[i].address == address)
			return &check->sites[i];
	return NULL;
}

INLINE bool is_same_frame(const struct checked_hit *earlier, const struct checked_hit *hit)
{
	return earlier->at.time && earlier->slot == hit->slot &&
	       earlier->frame_address == hit->frame_address;
}

INLINE void report_checked_call(const struct spot_check *check, const struct checked_hit *exit,
				__u64 armed_at)
{
	bool has_entry = check->entry.at.time;
	const struct checked_hit *before = has_entry ? &check->entry : &check->last_exit;
	__u64 earliest = before->at.time, latest = has_entry ? earliest : armed_at;

	if (is_same_frame(before, exit) && latest >= earliest &&
	    exit->at.time >= latest + config.threshold)
		report_work(
			&(struct work_record){ .start = latest - (latest - earliest) / 2,
					       .end = exit->at.time,
					       .uncertainty = (latest - earliest + 1) / 2,
					       .blocked = exit->at.blocked - before->at.blocked,
					       .runnable = exit->at.runnable - before->at.runnable,
					       .slot = exit->slot,
					       .kind = WORK_CHECKED_CALL,
					       .label = check->label });
}

/* Several threads can hit at once. Only the one that disarms the check may use it. */
INLINE bool disarm(struct spot_check *check, __u64 armed_at)
{
	if (__sync_val_compare_and_swap(&check->armed_at, armed_at, 0) != armed_at)
		return false;
	send_wakeup(&checker_wakeup);
	return true;
}

INLINE void handle_check_hit(struct spot_check *check, struct thread_slot *slot,
			     struct pt_regs *regs)
{
	const struct checked_site *site = find_checked_site(check, cpu_instruction_pointer(regs));
	__u64 armed_at = check->armed_at;

	check->hits++;
	if (slot)
		charge_watching(slot, CHECK_HIT_COST_NS);
	if (!site || !slot) {
		if (armed_at)
			disarm(check, armed_at);
		return;
	}

	__u64 stack_pointer = cpu_stack_pointer(regs), frame_pointer = cpu_frame_pointer(regs);

	/* The verifier lets the registers be read only at fixed places. */
	__asm__ volatile("" : "+r"(stack_pointer), "+r"(frame_pointer));

	struct checked_hit hit = { .at = thread_time_at(&slot->watch, bpf_ktime_get_ns()),
				   .frame_address =
					   (site->flags & SITE_FROM_FRAME_POINTER ? frame_pointer
										  : stack_pointer) +
					   site->frame_offset,
				   .slot = slot->block };
	bool is_taken = site->condition == CONDITION_ALWAYS ||
			cpu_condition_holds(site->condition, cpu_flags(regs));
	__u8 action = is_taken ? site->if_taken : site->if_not_taken;

	if (!armed_at)
		return;
	/* After a second entry, an exit could be of either call. */
	if (site->flags & SITE_ENTRY && check->entry.at.time) {
		disarm(check, armed_at);
		return;
	}
	if (site->flags & SITE_ENTRY)
		check->entry = hit;
	if (action == ACTION_NONE || !disarm(check, armed_at))
		return;
	charge_watching(slot, CHECK_COST_NS);
	/* The end of a call that jumps to another function is not seen. */
	if (action == ACTION_EXIT)
		report_checked_call(check, &hit, armed_at);
	check->last_exit = hit;
}

/* A caller's variables seldom change during one call, and often do between two. */
INLINE __u64 hash_callers(__u64 frame_address)
{
	__u64 words[HASHED_WORDS], hash = 1;

	bpf_probe_read_user(words, sizeof(words), (void *)frame_address);
	for (__u32 i = 0; i < HASHED_WORDS; i++)
		hash = hash * 0x100000001b3 + words[i];
	return hash;
}

/* At a tick: asks for a check if the thread seems to be in the same call as at the last. */
GLOBAL_FUNC int look_for_long_call(__u32 index, __u32 slot_index, __u64 stack_pointer)
{
	struct spot_check *check = spot_check_at(index);

	if (!config.spot_checks || check->last_exit.slot != slot_index || check->armed_at)
		return 0;

	struct thread_slot *slot = slot_at(slot_index);
	__u64 frame_address = check->last_exit.frame_address;
	bool is_inside = stack_pointer <= frame_address;
	__u64 hash = is_inside ? hash_callers(frame_address) : 0;

	/* Further up, the thread could be on another stack, with the call still open on this one.
	 */
	if (slot && !is_inside && stack_pointer - frame_address < CPU_SMALLEST_PAGE)
		check->last_exit.at = thread_time_at(&slot->watch, bpf_ktime_get_ns());
	if (is_inside && hash == check->callers_hash && !check->is_suspected) {
		check->is_suspected = true;
		send_wakeup(&checker_wakeup);
	}
	check->callers_hash = hash;
	return 0;
}

INLINE void look_for_long_calls(struct thread_state *thread, struct task_struct *task)
{
	const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	__u64 stack_pointer;

	bpf_probe_read_kernel(&stack_pointer, sizeof(stack_pointer), &cpu_stack_pointer(regs));
	for (__u32 i = 0; i < MAX_SPOT_CHECKS && thread->stack.slot; i++)
		look_for_long_call(i, thread->stack.slot, stack_pointer);
}
