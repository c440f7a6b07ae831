/*
 * A spot check's probes are on a function's entry and exits. If the first hit is an exit, that call
 * was running ever since the probes were placed. It began after the last exit at the same frame.
 */
#pragma once

#include "scheduler.h"

/* What a hit costs the thread, and what placing and removing the probes does. */
#define CHECK_HIT_COST_NS 2000
#define CHECK_COST_NS 15000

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
