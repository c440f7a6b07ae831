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
#include "usual_cases.h"

INLINE __u32 log_hit(struct hit_log *log, __u32 site_index, __u8 kind)
{
	log->sites[log->count & (HIT_LOG_SIZE - 1)] = site_index;
	/* Releases the entry to the governor, which loads the count with acquire. */
	cpu_order_memory();
	log->count++;
	__u32 cost = kind == SITE_EMULATED  ? hit_cost_ns[SITE_EMULATED]
		     : kind == SITE_STEPPED ? hit_cost_ns[SITE_STEPPED]
					    : hit_cost_ns[SITE_RETURN_PROBE];

	log->cost_ns += cost;
	if (config.wakeup_cost_ns && log->cost_ns - log->cost_at_wakeup >= config.wakeup_cost_ns) {
		log->cost_at_wakeup = log->cost_ns;
		send_wakeup(&governor_wakeup);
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

/* A hit, and what is to be done about it. */
struct step {
	struct hit hit;
	const struct probe_site *site;
	struct thread_state *thread;
	struct thread_slot *slot; /* of the stack that the hit is on */
	__u64 destination;	  /* of a jump, or of the stack pointer */
	struct stack_state next;  /* after a switch */
	__u32 action, decisions;
};

/* Counts the hit, and finds the thread's slot. Returns whether there is more to do. */
INLINE bool admit_hit(struct step *step, __u64 cookie)
{
	__u32 site_index = (__u32)cookie;
	const struct probe_site *site = bpf_map_lookup_elem(&sites, &site_index);
	struct task_struct *task = bpf_get_current_task_btf();

	if (!site)
		return false;

	struct thread_state *thread = make_state(task);

	/* The kernel's filter can let through a child that shares the memory after vfork. */
	if (thread && !thread->stack.slot && !calibrating && !is_traced(task))
		return false;

	struct thread_slot *slot = !thread   ? NULL
				   : stopped ? slot_at(thread->stack.slot)
					     : slot_of(thread, task);

	/* While the probes are being removed, a hit still counts towards the overhead. */
	if (stopped) {
		log_hit(slot ? &slot->hits : &slotless_hits, site_index, site->kind);
		return false;
	}
	if (!slot) {
		log_hit(&slotless_hits, site_index, site->kind);
		count_slotless(site);
		return false;
	}
	if (is_repeat_delivery(slot, cookie))
		return false;
	slot->spent_on_probes += log_hit(&slot->hits, site_index, site->kind);
	step->site = site;
	step->thread = thread;
	step->slot = slot;
	return true;
}

/* A new coroutine's stack may be an array in an open call, but it has no frame pointer yet. */
INLINE bool leads_into_open_call(struct step *step, struct pt_regs *regs, __s64 destination)
{
	struct frame *outermost = step->slot->stack.depth ? frame_at(step->slot, 0) : NULL;

	return outermost && cpu_frame_pointer(regs) && destination >= step->hit.frame_address &&
	       destination < outermost->address;
}

/*
 * The stack pointer is about to be loaded. If a stack was parked under the new value, this is a
 * switch to it, whatever the planner took the site for.
 */
INLINE void read_transfer(struct step *step, struct pt_regs *regs, __u64 stack_pointer)
{
	__u64 destination = jump_destination(regs, &step->site->jump);

	step->next.kind = STACK_COROUTINE;
	if (unpark(destination, step->site->function, &step->next))
		step->action = ACTION_SWITCH;
	step->hit.frame_address = in_stack_order(stack_pointer);
	if (step->action == ACTION_SET_CONTEXT)
		step->action = leads_into_open_call(step, regs, in_stack_order(destination))
				       ? ACTION_UNWIND
				       : ACTION_SWITCH;
	step->destination =
		step->action == ACTION_SWITCH
			? stack_pointer
			: (__u64)in_stack_order(destination + (__s64)step->site->frame_offset);
}

INLINE bool read_call(struct step *step, struct pt_regs *regs, struct function_state *function)
{
	const struct probe_site *site = step->site;
	struct hit *hit = &step->hit;
	__u32 own = step->slot->block, slot_index = own;

	if (site->flags & SITE_IN_GO)
		slot_index = place_on_goroutine(
			own, goroutine_at_site(site, cpu_instruction_pointer(regs)), hit);

	struct thread_slot *slot = slot_index == own ? step->slot : slot_at(slot_index);

	if (!slot) {
		count_slotless(site);
		return false;
	}
	step->slot = slot;
	if (slot_index == own)
		hit->frame_address = in_stack_order(hit->frame_address);
	if (config.counts_allocations && site->flags & SITE_ALLOCATES)
		hit->allocation = allocation_at(regs, &site->allocation);
	if (config.has_spans && site->flags & SITE_SPAN && site->flags & SITE_ENTRY)
		__sync_fetch_and_add(&function->spans, 1);
	if (step->action == ACTION_TAIL_CALL && site->flags & SITE_COMPUTED_JUMP)
		step->destination = jump_destination(regs, &site->jump);
	/* A jump within the function after all. */
	if (step->destination > hit->function_address &&
	    step->destination < hit->function_address + function->size)
		step->action = ACTION_NONE;
	return true;
}

/* Interprets the registers. Returns whether the shadow stack is to change. */
INLINE bool read_hit(struct step *step, struct pt_regs *regs)
{
	const struct probe_site *site = step->site;
	struct function_state *function = function_at(site->function);
	volatile __u64 stack_pointer = cpu_stack_pointer(regs),
		       frame_pointer = cpu_frame_pointer(regs);
	struct hit *hit = &step->hit;

	step->action = action_taken(regs, site);
	if (!function || (step->action == ACTION_NONE && !(site->flags & SITE_ENTRY)))
		return false;
	hit->time = bpf_ktime_get_ns();
	hit->frame_address =
		(__s64)(site->flags & SITE_FROM_FRAME_POINTER ? frame_pointer : stack_pointer) +
		site->frame_offset;
	hit->function_address = cpu_instruction_pointer(regs) - (__s64)site->function_offset;
	hit->function = site->function;
	hit->site_flags = site->flags | (__u32)site->return_slot << RETURN_SLOT_SHIFT;
#ifdef cpu_link_register
	hit->link_register = cpu_link_register(regs);
#endif
	if (config.has_cpu_clock) {
		charge_cpu(step->thread, step->slot);
		hit->cpu = step->slot->cpu;
	}
	if (!function->was_hit)
		function->was_hit = true;
	if (function->live_since > hit->time)
		return false;
	if (step->action == ACTION_END_GOROUTINE) {
		end_goroutine(goroutine_at_site(site, cpu_instruction_pointer(regs)));
		return false;
	}
	if (step->action != ACTION_UNWIND && step->action != ACTION_SWITCH &&
	    step->action != ACTION_SET_CONTEXT)
		return read_call(step, regs, function);
	read_transfer(step, regs, stack_pointer);
	return true;
}

/* Does the usual cases, and leaves the rest in `step`. Returns whether there is any. */
INLINE bool change_stack_quickly(struct step *step)
{
	if (step->hit.site_flags & SITE_ENTRY) {
		if (!usual_enter(step->slot, &step->hit))
			return true;
		step->hit.site_flags &= ~SITE_ENTRY;
	}
	return step->action != ACTION_NONE &&
	       !(step->action == ACTION_EXIT && usual_exit(step->slot, &step->hit));
}

/*
 * A sequence lock. A reader that sees any of the change also sees the odd number, and one that sees
 * the next even number sees all of it. It has an acquire fence on either side of its copy.
 */
INLINE void begin_change(struct thread_slot *slot)
{
	slot->sequence++;
	cpu_order_memory();
}

INLINE void end_change(struct thread_slot *slot)
{
	cpu_order_memory();
	slot->sequence++;
}

/* Returns whether the hit needs more, with its slot in the midst of a change. */
NOINLINE bool begin_hit(struct step *step, struct pt_regs *regs, __u64 cookie)
{
	if (!admit_hit(step, cookie) || !read_hit(step, regs))
		return false;
	begin_change(step->slot);
	if (change_stack_quickly(step))
		return true;
	end_change(step->slot);
	return false;
}

INLINE void change_stack(struct step *step, __u32 slot_index)
{
	struct hit *hit = &step->hit;

	if (config.has_spans && hit->site_flags & SITE_SPAN) {
		if (hit->site_flags & SITE_ENTRY)
			span_begin(slot_index, hit);
		else
			span_end(slot_index, hit);
		return;
	}
	if (hit->site_flags & SITE_ENTRY)
		shadow_enter(slot_index, hit);
	if (step->action == ACTION_EXIT)
		shadow_exit(slot_index, hit);
	else if (step->action == ACTION_TAIL_CALL)
		shadow_tail_call(slot_index, hit, step->site->callee, step->destination);
	else if (step->action == ACTION_UNWIND)
		shadow_unwind(slot_index, hit, (__s64)step->destination);
	else if (step->action == ACTION_SWITCH)
		shadow_confirm(slot_index, hit);
}

/* Entries were written, and the real stack says what lies between those calls. */
NOINLINE void explain_entries(struct step *step)
{
	if (step->slot->stack.late_decisions != step->decisions &&
	    step->slot->block == step->thread->stack.slot)
		sample_now(step->slot->block, SAMPLE_CALL, step->hit.time, step->hit.time);
}

INLINE void handle_hit(struct pt_regs *regs, __u64 cookie)
{
	struct step step = { 0 };

	if (!begin_hit(&step, regs, cookie))
		return;
	step.decisions = step.slot->stack.late_decisions;
	change_stack(&step, step.slot->block);
	if (config.explains)
		explain_entries(&step);
	end_change(step.slot);
	if (step.action == ACTION_SWITCH)
		switch_stacks(step.thread, step.site, &step.next, step.destination, step.hit.time);
}
