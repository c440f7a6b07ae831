/*
 * What Go's threads show of their goroutines: requests, at the system calls on a connection, and
 * who readied one. No probe is needed. User space reads the goroutines that are parked.
 */
#pragma once

#include "stacks.h"

INLINE struct thread_slot *probed_goroutine(__u64 address)
{
	return slot_at(find_goroutine_slot(address));
}

/* One that was found by a single tick, in no slow request or measured call, explains nothing. */
INLINE bool wants_goroutine_tick(struct thread_state *thread, const struct go_layout *go, __u64 now)
{
	__u64 goroutine = current_goroutine(go);
	__u8 switches = (__u8)read_word(goroutine + go->g_switches);

	if (goroutine != thread->goroutine || switches != thread->goroutine_switches) {
		thread->goroutine = goroutine;
		thread->goroutine_switches = switches;
		thread->goroutine_since = now;
	}
	return goroutine &&
	       (now - thread->goroutine_since >= config.tick_ns / 4 || probed_goroutine(goroutine));
}

/* A request lasts until the last of its answer was sent, if any was. */
INLINE void end_request(const struct thread_slot *slot, const struct go_request *request, __u64 now)
{
	__u64 end = request->answered_at ?: now;

	count_request(end - request->start);
	if (end - request->start < config.threshold)
		return;

	struct served_work *work = bpf_ringbuf_reserve(&samples, sizeof(*work), 0);

	if (!work) {
		__sync_fetch_and_add(&lost_work_records, 1);
		return;
	}
	work->record = (struct work_record){ .start = request->start,
					     .end = end,
					     .slot = slot->block,
					     .kind = WORK_REQUEST,
					     .serves_request = true };
	work->goroutine = request->goroutine;
	work->goroutine.slot = find_goroutine_slot(request->goroutine.address);
	copy_request(&work->request, &request->data, config.keeps_requests);
	bpf_ringbuf_submit(work, BPF_RB_NO_WAKEUP);
}

/* The slot has room for the request, which BPF's stack has not. */
INLINE void begin_request(struct thread_slot *slot, struct thread_state *thread,
			  const struct go_layout *go, __u64 goroutine, __u64 now)
{
	struct go_request *request = &slot->go_request;

	/* Most requests are quick, so this reads no more than a slow one will need. */
	request->goroutine =
		(struct goroutine){ .address = goroutine,
				    .id = read_word(goroutine + go->g_id),
				    .processor = go_processor(go, thread->go_thread),
				    .switches = (__u8)read_word(goroutine + go->g_switches) };
	request->start = thread->goroutine_since = now;
	thread->goroutine = request->goroutine.address;
	thread->goroutine_switches = request->goroutine.switches;
}

/* A read brought `size` bytes, which begin a request if a client sent them. */
GLOBAL_FUNC int note_go_data(__u32 slot_index, __u32 fd, __u64 size, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread = state_of(task);
	struct thread_slot *slot = slot_at(slot_index);
	const struct go_layout *go = go_layout_of(task);
	struct file *file = file_of(task, fd);

	if (!thread || !slot || !go || classify_read(file) != CALL_RECEIVE)
		return 0;

	struct in_process connection = { slot->pid, fd };
	const struct go_request *last = bpf_map_lookup_elem(&go_requests, &connection);
	__u64 goroutine = read_word(thread->go_thread + go->m_goroutine);

	if (!goroutine || (!last && is_outgoing_socket((__u64)file)))
		return 0;
	if (last && last->goroutine.address == goroutine)
		end_request(slot, last, now);
	begin_request(slot, thread, go, goroutine, now);
	if (config.keeps_requests) {
		keep_request(slot, task, (void *)bpf_task_pt_regs(task), size);
		copy_request(&slot->go_request.data, &slot->request, true);
	}
	if (bpf_map_update_elem(&go_requests, &connection, &slot->go_request, BPF_ANY) != 0)
		__sync_fetch_and_add(&lost_work_records, 1);
	return 0;
}

/* A read brought nothing. A descriptor that has a request is known to be a socket. */
GLOBAL_FUNC int note_go_empty_read(__u32 slot_index, __u32 fd, __s64 result, __u64 now)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_state *thread = state_of(task);
	struct thread_slot *slot = slot_at(slot_index);
	const struct go_layout *go = go_layout_of(task);

	if (!thread || !slot || !go)
		return 0;

	struct in_process connection = { slot->pid, fd };
	const struct go_request *request = bpf_map_lookup_elem(&go_requests, &connection);
	__u64 goroutine = read_word(thread->go_thread + go->m_goroutine);

	/* While a handler runs, net/http has another goroutine wait for the client to hang up. */
	if (request && request->goroutine.address != goroutine)
		return 0;

	struct thread_slot *probed = result == WOULD_BLOCK ? probed_goroutine(goroutine) : NULL;

	if (probed)
		probed->stretch.awaits_reply =
			!request && is_outgoing_socket((__u64)file_of(task, fd));
	if (request) {
		end_request(slot, request, now);
		bpf_map_delete_elem(&go_requests, &connection);
	}
	return 0;
}

INLINE void note_go_answer(struct thread_slot *slot, __u32 fd, bool is_closed, __u64 now)
{
	struct in_process connection = { slot->pid, fd };
	struct go_request *request = bpf_map_lookup_elem(&go_requests, &connection);

	if (request && is_closed) {
		end_request(slot, request, now);
		bpf_map_delete_elem(&go_requests, &connection);
	} else if (request) {
		request->answered_at = now;
	}
}

INLINE void note_go_system_call(struct thread_slot *slot, __u32 class, __u32 fd, __s64 result,
				__u64 now)
{
	bool is_read = class == CALL_READ || class == CALL_RECEIVE;

	if (is_read && result > 0)
		note_go_data(slot->block, fd, result, now);
	else if (is_read)
		note_go_empty_read(slot->block, fd, result, now);
	else if (class == CALL_CLOSE || result > 0)
		note_go_answer(slot, fd, class == CALL_CLOSE, now);
}

/*
 * A goroutine that readies another puts it next in line on its own processor. So if that is one
 * which user space has found parked, the running goroutine is who readied it.
 */
GLOBAL_FUNC int has_readied_parked_goroutine(__u64 thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct go_layout *go = parked_goroutine_count ? go_layout_of(task) : NULL;

	if (!go)
		return false;

	struct in_process next = { current_process_id(),
				   read_word(go_processor(go, thread) + go->p_next) };

	/* Deleting takes a lock, and looking does not. */
	return next.which && bpf_map_lookup_elem(&parked_goroutines, &next) &&
	       read_word(thread + go->m_goroutine) &&
	       bpf_map_delete_elem(&parked_goroutines, &next) == 0;
}

GLOBAL_FUNC int report_readying(__u32 slot_index, __u64 thread)
{
	const struct go_layout *go = go_layout_of(bpf_get_current_task_btf());
	struct served_work *work = go ? bpf_ringbuf_reserve(&samples, sizeof(*work), 0) : NULL;

	if (!work)
		return 0;
	work->record = (struct work_record){ .end = bpf_ktime_get_ns(),
					     .slot = slot_index,
					     .kind = WORK_READYING };
	work->request.size = 0;
	describe_goroutine(go, thread, &work->goroutine);
	bpf_ringbuf_submit(work, BPF_RB_NO_WAKEUP);
	return 0;
}

/*
 * An idle thread takes a goroutine that is next in line elsewhere just after it was woken, or after
 * a brief sleep. Those are the times to look.
 */
GLOBAL_FUNC int look_for_readiers(__u32 slot_index, __u32 pid)
{
	for (int i = 0; i < WATCHED_GO_CPUS; i++) {
		__u64 thread = go_threads[i].which;

		if (go_threads[i].pid == pid && has_readied_parked_goroutine(thread))
			report_readying(slot_index, thread);
	}
	return 0;
}

/* For a thread of a Go program that is leaving its CPU. Returns whether it has a goroutine. */
INLINE bool note_go_switch(struct thread_state *thread, struct thread_slot *slot,
			   struct task_struct *task)
{
	const struct go_layout *go = go_layout_of(task);

	if (!go)
		return false;
	thread->go_thread = go_thread(go);
	if (read_word(thread->go_thread + go->m_goroutine))
		return true;
	if (parked_goroutine_count && read_word(thread->go_thread + go->m_processor))
		look_for_readiers(slot->block, slot->pid);
	return false;
}

INLINE void note_go_arrival(const struct thread_state *thread, const struct thread_slot *slot)
{
	if (thread->go_thread)
		go_threads[bpf_get_smp_processor_id() % WATCHED_GO_CPUS] =
			(struct in_process){ slot->pid, thread->go_thread };
}
