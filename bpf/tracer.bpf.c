/* The programs: one for each kernel event that a recording follows. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define INLINE static __always_inline
#define GLOBAL_FUNC __noinline
/* Has a stack frame of its own, which is gone before the deep calls begin. */
#define NOINLINE static __noinline

#include CPU_HEADER

#include "arguments.h"
#include "scheduler.h"
#include "slowdown.h"
#include "spot_checks.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Never set. The verifier cannot know that, so it keeps the tail call below. */
__u32 makes_tail_call;

/*
 * From Linux 6.13 a program gets one stack for each CPU, which a probe that is preempted would
 * share with the next one to run there. A program with a tail call keeps to the task's own stack.
 */
INLINE void keep_stack_in_task(struct pt_regs *regs, struct program_table *table)
{
	if (makes_tail_call)
		bpf_tail_call(regs, table, 0);
}

/* Serves entry and return links alike: the site says which it is. */
SEC("uprobe")
int on_link_probe(struct pt_regs *regs)
{
	keep_stack_in_task(regs, &no_programs);
	if (config.keeps_arguments)
		follow_arguments(regs, bpf_get_attach_cookie(regs));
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

	keep_stack_in_task(regs, &no_programs);
	if (site && config.keeps_arguments)
		follow_arguments(regs, *site);
	if (site)
		handle_hit(regs, cookie >> COOKIE_SERIAL_SHIFT << COOKIE_SERIAL_SHIFT | *site);
	return 0;
}

SEC("uprobe")
int on_spot_check(struct pt_regs *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread = watched(task);
	__u64 index = bpf_get_attach_cookie(regs);

	keep_stack_in_task(regs, &no_checks);

	struct thread_slot *slot = thread ? slot_of(thread, task) : NULL;

	if (index < MAX_SPOT_CHECKS)
		handle_check_hit(spot_check_at(index), slot, regs);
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

	if (!bpf_map_lookup_elem(&traced_processes, &parent_id) &&
	    !bpf_map_lookup_elem(&forked_children, &parent_id))
		return 0;
	if (child_id == parent_id) {
		forecast_threads(child);
		return 0;
	}

	struct fork_event news = { .time = bpf_ktime_get_ns(),
				   .pid = child_id,
				   .parent = parent_id };

	if (bpf_map_push_elem(&new_children, &news, 0) != 0)
		__sync_fetch_and_add(&lost_fork_events, 1);
	send_wakeup(&follower_wakeup);
	if (BPF_CORE_READ(child, mm) != BPF_CORE_READ(parent, mm)) {
		bpf_map_update_elem(&forked_children, &child_id, &news.time, BPF_ANY);
		has_forked_children = true;
		send_wakeup(&governor_wakeup);
	}
	return 0;
}

/* The thread's stack, and its copy of the breakpoints, are gone. */
INLINE void leave_program(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread = state_of(task);
	__u32 id = visible_id(task);

	bpf_map_delete_elem(&forked_children, &id);
	if (!thread || stopped)
		return;
	/* It has no slot yet if it never left its CPU. */
	if (config.counters && thread->is_watched) {
		slot_of(thread, task);
		read_counters(thread->stack.slot, true);
	}
	thread->is_watched &= !(task->flags & PF_EXITING);
	thread->scope_version = scopes_version - 1;
	/* A switch on this CPU must see these before the slot is gone. */
	cpu_order_memory();
	release_slot(thread, task);
}

/*
 * Saves the exit status, which only a parent could wait for. Also reports a main thread that exits
 * alone, as probes are tied to it.
 */
INLINE void note_exit(struct task_struct *task)
{
	__u32 pid = process_id(task), status = task->signal->group_exit_code;

	if (!bpf_map_lookup_elem(&traced_processes, &pid))
		return;
	if (task->signal->flags & SIGNAL_GROUP_EXIT)
		bpf_map_update_elem(&wait_statuses, &pid, &status, BPF_ANY);
	else if (task == task->group_leader)
		send_wakeup(&follower_wakeup);
}

SEC("raw_tp/sched_process_exit")
int on_thread_exit(void *context __attribute__((unused)))
{
	note_exit(bpf_get_current_task_btf());
	leave_program();
	return 0;
}

INLINE void offer_candidate(struct task_struct *task)
{
	__u32 pid = process_id(task);

	if (pid && pid == visible_id(task) && !bpf_map_lookup_elem(&traced_processes, &pid) &&
	    bpf_map_push_elem(&candidates, &pid, 0) != 0)
		__sync_fetch_and_add(&lost_candidates, 1);
}

SEC("raw_tp/task_rename")
int on_rename(struct bpf_raw_tracepoint_args *context)
{
	offer_candidate((void *)context->args[0]);
	return 0;
}

SEC("raw_tp/cgroup_attach_task")
int on_cgroup_move(struct bpf_raw_tracepoint_args *context)
{
	offer_candidate((void *)context->args[2]);
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(void *context __attribute__((unused)))
{
	__u32 pid = visible_id(bpf_get_current_task_btf());
	__u64 *exec_at = bpf_map_lookup_elem(&traced_processes, &pid);

	if (exec_at) {
		*exec_at = bpf_ktime_get_ns();
		send_wakeup(&follower_wakeup);
	} else if (config.seeks_targets) {
		offer_candidate(bpf_get_current_task_btf());
	}
	leave_program();
	return 0;
}

/* User space runs this itself, so the thread is tracer's own. */
SEC("raw_tp")
int learn_namespace(void *context __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct pid *pid = BPF_CORE_READ(task, thread_pid);

	own_memory_map = (__u64)BPF_CORE_READ(task, mm);
	namespace_level = BPF_CORE_READ(pid, level);

	struct upid *id = id_at_level(pid, namespace_level);

	namespace_address = (__u64)BPF_CORE_READ(id, ns);
	return 0;
}

/* Quicker than reading /proc/kallsyms, which may also hide its addresses. */
SEC("raw_tp")
int name_address(void *context __attribute__((unused)))
{
	static const char format[] = "%ps";
	__u64 address = address_to_name;

	bpf_snprintf(name_of_address, sizeof(name_of_address), format, &address, sizeof(address));
	return 0;
}

SEC("iter/task")
int watch_threads(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct thread_state *thread =
		task && !(task->flags & PF_EXITING) && is_traced(task) ? make_state(task) : NULL;

	/* Until the start, a thread needs its state only for stalls to be measured. */
	if (thread && !thread->is_watched && has_started)
		begin_watching(thread, task);
	else if (thread && thread->is_watched && config.explains)
		describe_open_wait(thread, task);
	return 0;
}

SEC("tp_btf/sched_process_fork")
int on_birth(__u64 *arguments)
{
	struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
	bool is_wanted = (watched(parent) || is_traced(parent)) &&
			 (config.follows_children || child->signal == parent->signal);
	struct thread_state *thread = is_wanted ? make_state(child) : NULL;

	if (thread)
		thread->is_watched = true;
	return 0;
}

/*
 * A child's inherited breakpoints run no program of ours, so only a sample can show which functions
 * it is trapping in.
 */
INLINE void note_child_place(struct task_struct *task)
{
	__u32 pid = process_id(task);
	struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
	struct child_place place = { .pid = pid };

	if (!bpf_map_lookup_elem(&forked_children, &pid))
		return;
	bpf_probe_read_kernel(&place.address, sizeof(place.address),
			      &cpu_instruction_pointer(regs));
	/* While it steps an instruction it is elsewhere, and the kernel remembers from where. */
	if (place.address - return_trampoline() < CPU_SMALLEST_PAGE)
		place.address = BPF_CORE_READ(task, utask, vaddr);
	bpf_map_push_elem(&child_places, &place, 0);
}

SEC("perf_event")
int on_tick(struct pt_regs *interrupted)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread = state_of(task);

	if (thread)
		note_cpu_use(true);
	/* Also while probes are being placed or removed, when no thread is watched. */
	if (thread && config.explains)
		measure_tick(thread, task,
			     cpu_is_kernel_address(cpu_instruction_pointer(interrupted)));
	if (thread && thread->is_watched && !stopped && config.tick_ns)
		take_tick(thread, task, interrupted);
	if (thread && thread->is_watched && !stopped && config.spot_checks)
		look_for_long_calls(thread, task);
	if (config.explains && has_forked_children)
		note_child_place(task);
	return 0;
}

/* The state that the tracepoint gives is from before a signal could call the sleep off. */
INLINE bool is_awake(struct task_struct *task)
{
	return !(task->__state & ~TASK_WAKING);
}

/* Runs at every switch on the machine, and for other threads does no more than look them up. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *leaving = (void *)arguments[1], *arriving = (void *)arguments[2];
	struct thread_state *from = state_of(leaving), *to = state_of(arriving);
	bool was_watched = from && from->is_watched, is_watched = to && to->is_watched;

	if (from && config.explains)
		from->stalled_at = leaving->__state & TASK_UNINTERRUPTIBLE ? bpf_ktime_get_ns() : 0;
	if (to)
		to->stalled_at = 0;
	/* For "from || to" clang would OR the pointers, which older verifiers refuse. */
	if (config.tick_ns && to)
		note_cpu_use(true);
	else if (config.tick_ns && from)
		note_cpu_use(false);
	if (stopped)
		return 0;
	if (from && config.has_cpu_clock)
		cpu_clock_adjust(&from->cpu_clock, leaving);
	if (to && config.has_cpu_clock)
		cpu_clock_adjust(&to->cpu_clock, arriving);
	if (from && was_watched && config.tick_ns)
		leave_cpu(from, leaving, (bool)arguments[0] || is_awake(leaving), arriving);
	else if (from && was_watched)
		slot_of(from, leaving);
	if (config.counters && (was_watched || is_watched))
		read_counters(from ? from->stack.slot : 0, was_watched);

	struct thread_slot *slot =
		to && is_watched && config.tick_ns ? slot_at(to->stack.slot) : NULL;

	if (slot) {
		end_wait(slot, arriving, leaving);
		note_go_arrival(to, slot);
	}
	return 0;
}

SEC("tp_btf/sys_exit")
int on_system_call(__u64 *arguments)
{
	leave_system_call((void *)arguments[0], (__s64)arguments[1]);
	return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0], *waker = bpf_get_current_task_btf();
	struct thread_state *thread = state_of(task);

	if (!thread)
		return 0;
	if (thread->stalled_at && (__u64)BPF_CORE_READ(waker, mm) == own_memory_map &&
	    is_in_system_call(waker, arguments))
		measure_stall(thread, task);

	struct thread_slot *slot =
		thread->is_watched && !stopped ? slot_at(thread->stack.slot) : NULL;

	if (slot)
		note_waking(slot, task, arguments);
	return 0;
}

SEC("tp_btf/sched_stat_runtime")
int on_runtime(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct thread_state *thread = state_of(task);

	if (thread)
		cpu_clock_adjust(&thread->cpu_clock, task);
	return 0;
}

/* User space runs this on each CPU, in the midst of whichever thread is there. */
SEC("raw_tp")
int settle_counters(void *context __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread = watched(task);

	if (thread)
		slot_of(thread, task);
	return read_counters(thread ? thread->stack.slot : 0, thread != NULL);
}
