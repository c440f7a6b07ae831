/* What a watched thread does at a tick, a switch and a wake-up. */
#pragma once

#include "counters.h"
#include "goroutines.h"
#include "hits.h"
#include "system_calls.h"
#include "wait_samples.h"

/* What a hook costs beyond the part that it can time, as measured in an AMD EPYC guest. */
#define TICK_COST_NS 3000
#define SWITCH_COST_NS 150
#define SYSTEM_CALL_COST_NS 70
/* A long call needs fewer samples: about this many as it doubles in age, and at least so often. */
#define SAMPLES_PER_DOUBLING 256
#define MAX_TICKS_BETWEEN 16
#define MAX_TICKS_IN_LOOP 4
#define SEARCHED_FRAMES 8
#define QUICK_WORK_SAMPLE_NS 1000000000

INLINE struct thread_state *watched(struct task_struct *task)
{
	struct thread_state *thread = state_of(task);

	return thread && thread->is_watched && !stopped ? thread : NULL;
}

/* Also notes in the slot when the thread was first found to have no probes. */
INLINE enum sampling_scope scope_of(struct thread_state *thread, struct task_struct *task,
				    struct thread_slot *slot, __u64 now)
{
	__u32 version = scopes_version;

	if (!config.explains)
		return SAMPLING_ALL;
	if (thread->scope_version != version) {
		/* Acquires the scopes, which user space changes before it adds to the version. */
		cpu_order_memory();

		__u32 pid = process_id(task), *scope = bpf_map_lookup_elem(&sampling_scopes, &pid);

		thread->scope = has_no_probes ? SAMPLING_ALL : scope ? *scope : SAMPLING_SLOW_CALLS;
		if (config.explains && go_layout_of(task))
			thread->scope = SAMPLING_GOROUTINES;
		thread->scope_version = version;
	}
	if (thread->scope == SAMPLING_ALL && !slot->watch.unprobed_since)
		slot->watch.unprobed_since = now;
	return thread->scope;
}

/* The age of a frame if it is on its way to being slow, else 0. */
GLOBAL_FUNC int age_in_ticks(__u32 slot_index, __u32 depth, __u64 now)
{
	struct thread_slot *slot = slot_at(slot_index);
	struct frame *frame = slot && depth < MAX_DEPTH ? frame_at(slot, depth) : NULL;

	if (!frame || now - frame->start < config.tick_ns / 4 ||
	    !probed_since(frame->function, frame->start))
		return 0;
	return (int)((now - frame->start) / config.tick_ns % 0x7fffffff + 1);
}

/* How many ticks the next sample stands for, or 0 if this one would explain nothing. */
INLINE __u64 ticks_to_next_sample(struct thread_slot *slot, __u64 now)
{
	__u32 age = 0;

	for (__u32 i = 1; i <= SEARCHED_FRAMES && !age; i++)
		age = age_in_ticks(
			slot->block,
			i < SEARCHED_FRAMES ? slot->stack.depth - i : !!slot->stack.depth - 1, now);

	__u64 since = slot->stretch.start.time;

	if (!age && since && now - since >= config.tick_ns / 4 && !slot->watch.owes_first_sample)
		age = (now - since) / config.tick_ns % 0x7fffffff + 1;
	if (age >= SAMPLES_PER_DOUBLING * MAX_TICKS_IN_LOOP && is_in_loop(slot, now))
		return MAX_TICKS_IN_LOOP;
	if (age)
		return age / SAMPLES_PER_DOUBLING < MAX_TICKS_BETWEEN
			       ? age / SAMPLES_PER_DOUBLING + 1
			       : MAX_TICKS_BETWEEN;
	if (slot->watch.owes_first_sample)
		return 1;
	/* It may be in a call that began before the probes were placed, and that hits none. */
	if (slot->watch.was_there_at_start &&
	    now - slot->stack.alive_at > MAX_TICKS_BETWEEN * config.tick_ns)
		return MAX_TICKS_BETWEEN;
	return 0;
}

/* Quick work gets a sample now and then, from which user space learns the process's runtime. */
INLINE __u64 sparing_ticks(const struct thread_slot *slot, __u64 now)
{
	__u64 since = slot->stretch.start.time, age = since ? now - since : 0;
	__u64 ticks = age / config.tick_ns / SAMPLES_PER_DOUBLING + 1;

	if (age < config.tick_ns / 4)
		return now > slot->watch.next_tick + QUICK_WORK_SAMPLE_NS;
	return ticks < MAX_TICKS_BETWEEN ? ticks : MAX_TICKS_BETWEEN;
}

INLINE void take_tick(struct thread_state *thread, struct task_struct *task,
		      struct pt_regs *interrupted)
{
	struct thread_slot *slot = slot_of(thread, task);
	__u64 now = bpf_ktime_get_ns();

	if (!slot) {
		__sync_fetch_and_add(&lost_samples, 1);
		return;
	}

	enum sampling_scope scope = scope_of(thread, task, slot, now);
	const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);

	if (config.explains && scope != SAMPLING_GOROUTINES && !slot->stretch.start.time &&
	    cpu_system_call(regs) < 0)
		stretch_begin_unseen(slot, now);

	/* Without Go's layout, the sample has user space look for it. */
	const struct go_layout *go = scope == SAMPLING_GOROUTINES ? go_layout_of(task) : NULL;

	if (go)
		thread->go_thread = go_thread(go);

	__u64 ticks = scope == SAMPLING_SLOW_CALLS ? ticks_to_next_sample(slot, now)
						   : !go || wants_goroutine_tick(thread, go, now);

	if (config.samples_sparingly && !go)
		ticks = sparing_ticks(slot, now);
	/* Sooner than was planned if a younger call has turned up. */
	if (ticks && (ticks == 1 || now >= slot->watch.next_tick)) {
		if (config.has_cpu_clock)
			charge_cpu(thread, slot);
		slot->watch.next_tick = now + ticks * config.tick_ns - config.tick_ns / 2;
		if (config.explains && cpu_is_kernel_address(cpu_instruction_pointer(interrupted)))
			set_kernel_depth(begin_details(slot, now),
					 bpf_get_stack(interrupted, slot->details.kernel_stack,
						       sizeof(slot->details.kernel_stack), 0));
		sample_now(slot->block, SAMPLE_TICK, now, now + ticks * config.tick_ns);
	}
	charge_watching(slot, TICK_COST_NS + bpf_ktime_get_ns() - now);
}

INLINE enum wait_purpose find_purpose(struct thread_slot *slot, struct task_struct *task,
				      bool is_go, __u64 now)
{
	enum call_class class = classify_sleep(slot, task);

	if (!is_go)
		return stretch_block(slot, class, now);
	/* User space knows whether the goroutine has a request in hand. */
	return class == CALL_OTHER || class == CALL_SEND ? PURPOSE_WORK
	       : class == CALL_POLL			 ? PURPOSE_INPUT
							 : PURPOSE_PAUSE;
}

INLINE void leave_cpu(struct thread_state *thread, struct task_struct *task, bool stays_runnable,
		      struct task_struct *next)
{
	struct thread_slot *slot = slot_of(thread, task);
	__u64 now = bpf_ktime_get_ns();

	if (!slot)
		return;
	if (config.has_cpu_clock)
		charge_cpu(thread, slot);

	bool is_go = scope_of(thread, task, slot, now) == SAMPLING_GOROUTINES;

	slot->watch.waits_in_goroutine = is_go && note_go_switch(thread, slot, task);

	bool is_sampled = !is_go || slot->watch.waits_in_goroutine;
	enum stopper stopper = stays_runnable ? NOT_STOPPED : find_stopper(task);
	enum wait_purpose purpose = config.explains && is_sampled && !stays_runnable && !stopper
					    ? find_purpose(slot, task, is_go, now)
					    : PURPOSE_WORK;

	/* It may have begun one before its process was known to be Go. */
	if (is_go)
		slot->stretch = (struct stretch_state){ 0 };
	begin_wait(slot, now, stays_runnable ? WAIT_RUNNABLE : WAIT_BLOCKED, purpose, is_sampled);
	slot->watch.wait.is_tracers =
		stays_runnable && (__u64)BPF_CORE_READ(next, mm) == own_memory_map;
	slot->watch.wait.stopper = stopper;
	/* A wake-up renews this, unless it has come already. */
	if (config.explains)
		slot->watch.wait.throttlings = count_throttlings(task);
	charge_watching(slot, SWITCH_COST_NS);
}

INLINE void leave_go_system_call(const struct thread_state *thread, struct thread_slot *slot,
				 __u32 class, __s32 fd, __s64 result)
{
	bool uses_descriptor = class == CALL_READ || class == CALL_RECEIVE || class == CALL_SEND ||
			       class == CALL_CLOSE;

	if (!uses_descriptor && (class != CALL_FUTEX || !parked_goroutine_count))
		return;

	__u64 now = bpf_ktime_get_ns();

	if (uses_descriptor)
		note_go_system_call(slot, class, fd, result, now);
	if (parked_goroutine_count && has_readied_parked_goroutine(thread->go_thread))
		sample_now(slot->block, SAMPLE_RELEASED, now, now);
	else if (class == CALL_FUTEX)
		look_for_readiers(slot->block, slot->pid);
	charge_watching(slot, SYSTEM_CALL_COST_NS + bpf_ktime_get_ns() - now);
}

/* Runs at every system call on the machine, and for most does no more than look at the number. */
INLINE void leave_system_call(const struct pt_regs *regs, __s64 result)
{
	__u32 class = classify_number(cpu_system_call(regs));

	if (class == CALL_OTHER)
		return;

	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread = watched(task);
	struct thread_slot *slot = thread ? slot_of(thread, task) : NULL;

	if (!slot)
		return;

	__s32 fd = (__s32)cpu_system_call_argument_1(regs);

	if (thread->scope == SAMPLING_GOROUTINES) {
		leave_go_system_call(thread, slot, class, fd, result);
		return;
	}
	class = classify_arguments(class, task, regs);
	if (class == CALL_SEND && may_be_outgoing(&slot->stretch, fd) &&
	    is_outgoing_socket((__u64)file_of(task, fd)))
		class = CALL_ASK;
	if (config.context_means_busy && class == CALL_POLL && !slot->stretch.request.time &&
	    !slot->stretch.has_answered && slot->watch.was_there_at_start &&
	    has_first_context(task))
		stretch_assume_request(slot);
	stretch_return(slot, class, fd, result);
	if (config.keeps_requests && class == CALL_RECEIVE && result > 0 &&
	    slot->stretch.request.time == slot->stretch.start.time) {
		keep_request(slot, task, regs, result);
		charge_watching(slot, bpf_ktime_get_ns() - slot->stretch.start.time);
	}
	charge_watching(slot, SYSTEM_CALL_COST_NS);
}

/* User space runs the timer only on the CPUs that traced threads use. */
INLINE void note_cpu_use(bool is_in_use)
{
	__u32 cpu = bpf_get_smp_processor_id();
	struct cpu_timer *timer = bpf_map_lookup_elem(&cpu_timers, &cpu);

	if (!timer)
		return;
	timer->is_in_use = is_in_use;
	timer->was_used = true;
	/* User space clears is_wanted and then reads these, so one of us sees the other. */
	cpu_order_memory();
	if (is_in_use && !timer->is_wanted) {
		timer->is_wanted = true;
		send_wakeup(&timer_wakeup);
	}
}

/*
 * Whether the task itself made the wake-up, in a system call. An interrupt either runs on a stack
 * of its own or came from user mode, where there is no system call number.
 */
INLINE bool is_in_system_call(struct task_struct *task, void *on_this_stack)
{
	const struct pt_regs *regs = (void *)bpf_task_pt_regs(task);
	/* The saved registers are at the far end of the task's stack. */
	const void *pointers[] = { on_this_stack, regs };
	__u64 addresses[2], start = (__u64)task->stack;

	bpf_probe_read_kernel(addresses, sizeof(addresses), pointers);
	return addresses[0] - start < addresses[1] - start &&
	       (task->mm || task->flags & PF_EXITING) && cpu_system_call(regs) >= 0;
}

/* Shows where the thread lets go. One that wakes many waiters pays only once. */
NOINLINE void sample_release(struct task_struct *task, __u64 now)
{
	struct thread_state *thread = watched(task);
	struct thread_slot *slot =
		thread && thread->scope != SAMPLING_GOROUTINES ? slot_at(thread->stack.slot) : NULL;

	if (!slot || now - slot->watch.released_at < config.tick_ns)
		return;
	slot->watch.released_at = now;
	if (slot->watch.idle_end)
		report_work(&(struct work_record){ .start = slot->watch.idle_start,
						   .end = slot->watch.idle_end,
						   .slot = slot->block,
						   .kind = WORK_IDLE });
	sample_now(slot->block, SAMPLE_RELEASE, now, now);
	charge_watching(slot, bpf_ktime_get_ns() - now);
}

/* Go wakes an idle thread to run the goroutine that has just been readied. */
NOINLINE void sample_go_release(struct task_struct *task, __u64 now)
{
	struct thread_state *thread = watched(task);

	if (thread && has_readied_parked_goroutine(thread->go_thread))
		sample_now(thread->stack.slot, SAMPLE_RELEASE, now, now);
}

INLINE void note_waking(struct thread_slot *slot, struct task_struct *task, void *on_this_stack)
{
	struct task_struct *waker = bpf_get_current_task_btf();
	struct wait *wait = &slot->watch.wait;
	__u64 now = bpf_ktime_get_ns();

	if (parked_goroutine_count && is_in_system_call(waker, on_this_stack))
		sample_go_release(waker, now);
	if (!wait_wake(&slot->watch, now))
		return;
	wait->throttlings = count_throttlings(task);
	/* A busy server has a wake-up for each request, and nearly all of those are never shown. */
	if (now - wait->since <
		    (config.threshold < config.tick_ns ? config.threshold : config.tick_ns) / 2 ||
	    !is_in_system_call(waker, on_this_stack))
		return;
	describe_thread(&wait->waker, waker);
	if (now - wait->since >= config.threshold && !purpose_is_input(wait->purpose))
		sample_release(waker, now);
}

/* The field's size differs between kernels. */
INLINE bool is_on_cpu(struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

INLINE void begin_first_stretch(struct thread_slot *slot, struct task_struct *task, __u64 now)
{
	struct wait *wait = &slot->watch.wait;

	wait->stopper = find_stopper(task);
	wait->throttlings = count_throttlings(task);
	wait->purpose =
		stretch_block(slot, wait->stopper ? CALL_OTHER : classify_sleep(slot, task), now);
	if (wait->purpose == PURPOSE_WORK)
		stretch_begin_unseen(slot, now);
}

/* For a thread that was there before the hooks. It may be running, on another CPU. */
INLINE void begin_watching(struct thread_state *thread, struct task_struct *task)
{
	struct thread_slot *slot = slot_of(thread, task);
	__u64 switches = task->nvcsw + task->nivcsw, now = bpf_ktime_get_ns();

	if (slot && config.tick_ns) {
		slot->watch.was_there_at_start = slot->watch.owes_first_sample =
			slot->watch.sample_is_of_wait =
				scope_of(thread, task, slot, now) != SAMPLING_GOROUTINES;
		slot->watch.wait = (struct wait){ .since = is_on_cpu(task) ? 0 : now,
						  .woken_at = task->__state ? 0 : now,
						  .began_unseen = true };
		if (config.explains && thread->scope != SAMPLING_GOROUTINES)
			begin_first_stretch(slot, task, now);
		describe_task(slot, task);
	}
	__sync_fetch_and_add(&thread->is_watched, 1);
	if (slot && (is_on_cpu(task) || task->nvcsw + task->nivcsw != switches))
		__sync_val_compare_and_swap(&slot->watch.wait.since, now, 0);
}

/* For a wait that is still going on when user space looks. */
INLINE void describe_open_wait(struct thread_state *thread, struct task_struct *task)
{
	struct thread_slot *slot = slot_at(thread->stack.slot);
	__u64 since = slot ? slot->watch.wait.since : 0;

	if (!slot || !since || slot->watch.wait.woken_at || slot->details.time == since ||
	    purpose_is_input(slot->watch.wait.purpose))
		return;
	begin_details(slot, since);
	describe_block(slot, task);
}
