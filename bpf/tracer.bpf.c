/* The programs: each turns a kernel event into a step of the thread's shadow stack. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define INLINE static __always_inline
#define ONCE __noinline

#include CPU_HEADER

#include "maps.h"
#include "threads.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

INLINE __u64 read_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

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

#include "stacks.h"

INLINE void log_hit(struct hit_log *log, __u32 site_index, __u8 kind)
{
	log->sites[log->count & (HIT_LOG_SIZE - 1)] = site_index;
	cpu_order_memory();
	log->count++;
	log->cost_ns += kind == SITE_EMULATED  ? hit_cost_ns[SITE_EMULATED]
			: kind == SITE_STEPPED ? hit_cost_ns[SITE_STEPPED]
					       : hit_cost_ns[SITE_RETURN_PROBE];
	if (config.bell_cost_ns && log->cost_ns - log->cost_at_bell >= config.bell_cost_ns) {
		log->cost_at_bell = log->cost_ns;
		ring_bell(&governor_bell);
	}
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

INLINE void count_slotless(struct pt_regs *regs, const struct probe_site *site)
{
	if (!(site->flags & SITE_HIDDEN))
		__sync_fetch_and_add(&slotless_events,
				     !!(site->flags & SITE_ENTRY) +
					     (action_taken(regs, site) != ACTION_NONE));
}

INLINE void interpret_hit(struct pt_regs *regs, const struct probe_site *site, __u32 slot_index)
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

	if (!function->was_hit)
		function->was_hit = true;
	if (function->live_since > hit.time)
		return;
	if (action == ACTION_UNWIND || action == ACTION_SWITCH) {
		follow_transfer(site, slot_index, &hit, stack_pointer,
				jump_destination(regs, &site->jump));
		return;
	}

	__u32 thread_slot_index = slot_index;

	if (site->flags & SITE_IN_GO)
		slot_index = place_on_goroutine(slot_index, &hit);
	if (slot_index == NO_SLOT)
		count_slotless(regs, site);
	if (slot_index == thread_slot_index)
		hit.frame_address = in_stack_order(hit.frame_address);
	if (site->flags & SITE_ENTRY)
		shadow_enter(slot_index, &hit);
	if (action == ACTION_EXIT)
		shadow_exit(slot_index, &hit);
	else if (action == ACTION_TAIL_CALL)
		follow_tail_call(regs, site, slot_index, &hit, function->size);
}

INLINE void handle_hit(struct pt_regs *regs, __u64 cookie)
{
	__u32 site_index = (__u32)cookie;
	const struct probe_site *site = bpf_map_lookup_elem(&sites, &site_index);

	if (!site || stopped)
		return;

	__u32 slot_index = current_slot_index();
	struct thread_slot *slot = slot_at(slot_index);

	if (slot_index == NOT_OURS)
		return;
	if (!slot) {
		log_hit(&slotless_hits, site_index, site->kind);
		count_slotless(regs, site);
		return;
	}
	if (is_repeat_delivery(slot, cookie))
		return;
	log_hit(&slot->hits, site_index, site->kind);
	interpret_hit(regs, site, slot_index);
}

/* Serves entry and return links alike: the site says which it is. */
SEC("uprobe")
int on_link_probe(struct pt_regs *regs)
{
	handle_hit(regs, bpf_get_attach_cookie(regs));
	return 0;
}

/* While it runs a tracefs probe, the kernel keeps a pointer to its definition in the task. */
INLINE __u32 *find_tracefs_site(bool is_return)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct uprobe_dispatch_data *dispatch = (void *)BPF_CORE_READ(task, utask, vaddr);
	struct trace_uprobe *definition = BPF_CORE_READ(dispatch, tu);
	struct tracefs_probe probe = { .file_offset = BPF_CORE_READ(definition, offset),
				       .is_return = is_return };

	bpf_probe_read_kernel_str(probe.descriptor, sizeof(probe.descriptor),
				  BPF_CORE_READ(definition, filename) + sizeof(PROBED_PATH_PREFIX) -
					  1);
	return bpf_map_lookup_elem(&site_of_probe, &probe);
}

SEC("uprobe")
int on_tracefs_probe(struct pt_regs *regs)
{
	__u64 cookie = bpf_get_attach_cookie(regs);
	__u32 *site = find_tracefs_site(cookie & COOKIE_RETURN_PROBES);

	if (site)
		handle_hit(regs, cookie >> COOKIE_SERIAL_SHIFT << COOKIE_SERIAL_SHIFT | *site);
	return 0;
}

/* Memory for slots takes longer to add than threads take to start, so ask for it early. */
INLINE void forecast_threads(struct task_struct *task)
{
	thread_forecast = BPF_CORE_READ(task, signal, nr_threads);
	if (thread_forecast % 16 == 0)
		wake_drain();
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *parent = (void *)context->args[0], *child = (void *)context->args[1];
	__u32 parent_id = process_id(parent), child_id = process_id(child);

	if (!bpf_map_lookup_elem(&family, &parent_id) &&
	    !bpf_map_lookup_elem(&forked_children, &parent_id))
		return 0;
	if (child_id == parent_id) {
		forecast_threads(child);
		return 0;
	}

	struct fork_news news = { .time = bpf_ktime_get_ns(), .pid = child_id };

	if (bpf_map_push_elem(&new_children, &news, 0) != 0)
		__sync_fetch_and_add(&lost_fork_news, 1);
	ring_bell(&family_bell);
	if (BPF_CORE_READ(child, mm) != BPF_CORE_READ(parent, mm)) {
		bpf_map_update_elem(&forked_children, &child_id, &news.time, BPF_ANY);
		ring_bell(&governor_bell);
	}
	return 0;
}

INLINE void forget_child(void)
{
	__u32 id = visible_id(bpf_get_current_task_btf());

	bpf_map_delete_elem(&forked_children, &id);
}

SEC("raw_tp/sched_process_exit")
int on_thread_exit(void *context __attribute__((unused)))
{
	forget_child();
	release_current_slot();
	return 0;
}

/* The stack that the open frames lived on is gone. */
SEC("raw_tp/sched_process_exec")
int on_exec(void *context __attribute__((unused)))
{
	__u32 pid = visible_id(bpf_get_current_task_btf());
	__u64 *exec_at = bpf_map_lookup_elem(&family, &pid);

	if (exec_at) {
		*exec_at = bpf_ktime_get_ns();
		ring_bell(&family_bell);
	}
	forget_child();
	release_current_slot();
	return 0;
}
