/* Turns a probe hit into a step of a shadow stack. */
#pragma once

#include "sampler.h"
#include "threads.h"

/* The kernel keeps it at the start of the page where it steps instructions. */
INLINE __u64 return_trampoline(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct xol_area *area = BPF_CORE_READ(task, mm, uprobes_state.xol_area);
	__u64 address = area ? BPF_CORE_READ(area, vaddr) : ~0ULL;

	if (trampoline != address)
		trampoline = address;
	return address;
}

#include "spans.h"
#include "stacks.h"

INLINE __u32 log_hit(struct hit_log *log, __u32 site_index, __u8 kind)
{
	log->sites[log->count & (HIT_LOG_SIZE - 1)] = site_index;
	cpu_order_memory();
	log->count++;
	__u32 cost = kind == SITE_EMULATED  ? hit_cost_ns[SITE_EMULATED]
		     : kind == SITE_STEPPED ? hit_cost_ns[SITE_STEPPED]
					    : hit_cost_ns[SITE_RETURN_PROBE];

	log->cost_ns += cost;
	if (config.bell_cost_ns && log->cost_ns - log->cost_at_bell >= config.bell_cost_ns) {
		log->cost_at_bell = log->cost_ns;
		ring_bell(&governor_bell);
	}
	return cost;
}

/*
 * While an attachment is being replaced, the kernel runs the new one and then the old for the same
 * trap. So the same site with an older serial number is that trap again.
 */
INLINE bool is_repeat_delivery(struct thread_slot *slot, __u64 cookie)
{
	if ((__u32)cookie == (__u32)slot->last_cookie && cookie < slot->last_cookie)
		return true;
	slot->last_cookie = cookie;
	return false;
}

INLINE __u64 read_register(struct pt_regs *regs, __u8 index)
{
	__u64 value = 0;

	if (index != NO_REGISTER)
		bpf_probe_read_kernel(&value, sizeof(value), (__u64 *)regs + index);
	return value;
}

INLINE __u64 jump_destination(struct pt_regs *regs, const struct jump_operand *jump)
{
	__u64 sum = read_register(regs, jump->base) +
		    read_register(regs, jump->index) * jump->scale + (__s64)jump->displacement;

	return jump->in_memory ? read_word(sum) : sum;
}

INLINE void follow_tail_call(struct pt_regs *regs, const struct probe_site *site, __u32 slot_index,
			     const struct hit *hit, __u32 function_size)
{
	__u64 destination = 0;

	if (site->flags & SITE_COMPUTED_JUMP) {
		destination = jump_destination(regs, &site->jump);
		/* A jump within the function after all. */
		if (destination > hit->function_address &&
		    destination < hit->function_address + function_size)
			return;
	}
	shadow_tail_call(slot_index, hit, site->callee, destination);
}

INLINE __u8 action_taken(struct pt_regs *regs, const struct probe_site *site)
{
	bool taken = site->condition == CONDITION_ALWAYS ||
		     cpu_condition_holds(site->condition, cpu_flags(regs));

	return taken ? site->if_taken : site->if_not_taken;
}

/* Without a frame, the call's exit is lost too, even if a slot has turned up by then. */
INLINE void count_slotless(const struct probe_site *site)
{
	if ((site->flags & (SITE_ENTRY | SITE_HIDDEN)) == SITE_ENTRY)
		__sync_fetch_and_add(&slotless_events, 2);
}

INLINE __u64 allocation_at(struct pt_regs *regs, const struct allocation_size *where)
{
	__u64 size = read_register(regs, where->size_register);

	if (where->count_register != NO_REGISTER)
		size *= read_register(regs, where->count_register);
	return !size && where->frees_at_zero && cpu_first_argument(regs) ? 0 : size + 1;
}

INLINE void step_stack(struct pt_regs *regs, const struct probe_site *site,
		       struct function_state *function, __u32 slot_index, struct hit *hit)
{
	__u8 action = action_taken(regs, site);

	if (config.has_spans && site->flags & SITE_SPAN) {
		if (site->flags & SITE_ENTRY) {
			__sync_fetch_and_add(&function->spans, 1);
			span_begin(slot_index, hit);
		} else {
			span_end(slot_index, hit);
		}
		return;
	}
	if (site->flags & SITE_ENTRY)
		shadow_enter(slot_index, hit);
	if (action == ACTION_EXIT)
		shadow_exit(slot_index, hit);
	else if (action == ACTION_TAIL_CALL)
		follow_tail_call(regs, site, slot_index, hit, function->size);
}

INLINE void follow_call(struct pt_regs *regs, const struct probe_site *site,
			struct function_state *function, __u32 thread_slot_index, struct hit *hit)
{
	__u32 slot_index = site->flags & SITE_IN_GO ? place_on_goroutine(thread_slot_index, hit)
						    : thread_slot_index;
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot) {
		count_slotless(site);
		return;
	}
	if (slot_index == thread_slot_index)
		hit->frame_address = in_stack_order(hit->frame_address);
	if (config.counts_allocations && site->flags & SITE_ALLOCATES)
		hit->allocation = allocation_at(regs, &site->allocation);

	__u32 decisions = slot->stack.late_decisions;

	begin_change(slot);
	step_stack(regs, site, function, slot_index, hit);
	/* Entries were written, and the real stack says what lies between those calls. */
	if (config.explains && slot->stack.late_decisions != decisions &&
	    slot_index == thread_slot_index)
		sample_now(slot_index, SAMPLE_CALL, hit->time, hit->time);
	end_change(slot);
}

INLINE void interpret_hit(struct pt_regs *regs, const struct probe_site *site,
			  struct thread_state *thread, struct thread_slot *slot)
{
	struct function_state *function = function_at(site->function);
	__u8 action = action_taken(regs, site);

	if (!function || (action == ACTION_NONE && !(site->flags & SITE_ENTRY)))
		return;

	volatile __u64 stack_pointer = cpu_stack_pointer(regs);
	volatile __u64 frame_pointer = cpu_frame_pointer(regs);
	__u64 base = site->flags & SITE_FROM_FRAME_POINTER ? frame_pointer : stack_pointer;
	struct hit hit = {
		.time = bpf_ktime_get_ns(),
		.frame_address = (__s64)base + site->frame_offset,
		.function_address = cpu_instruction_pointer(regs) - (__s64)site->function_offset,
		.function = site->function,
		.site_flags = site->flags,
	};

	if (config.has_cpu_clock) {
		charge_cpu(thread, slot);
		hit.cpu = slot->cpu;
	}
	if (!function->was_hit)
		function->was_hit = true;
	if (function->live_since > hit.time)
		return;
	if (action == ACTION_END_GOROUTINE)
		end_goroutine();
	else if (action == ACTION_UNWIND || action == ACTION_SWITCH)
		follow_transfer(site, thread, slot, &hit, stack_pointer,
				jump_destination(regs, &site->jump));
	else
		follow_call(regs, site, function, thread->stack.slot, &hit);
}

INLINE void handle_hit(struct pt_regs *regs, __u64 cookie)
{
	__u32 site_index = (__u32)cookie;
	const struct probe_site *site = bpf_map_lookup_elem(&sites, &site_index);
	struct task_struct *task = bpf_get_current_task_btf();

	if (!site || stopped)
		return;

	struct thread_state *thread = make_state(task);

	/* The kernel's filter can let through a child that shares the memory after vfork. */
	if (thread && !thread->stack.slot && !calibrating && !is_in_family(task))
		return;

	struct thread_slot *slot = thread ? slot_of(thread, task) : NULL;

	if (!slot) {
		log_hit(&slotless_hits, site_index, site->kind);
		count_slotless(site);
	} else if (!is_repeat_delivery(slot, cookie)) {
		slot->spent_on_probes += log_hit(&slot->hits, site_index, site->kind);
		interpret_hit(regs, site, thread, slot);
	}
}
