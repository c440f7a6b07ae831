/* Keeps the start of what a thread last received, and reads the strings of --context. */
#pragma once

#include <asm/unistd.h>

#include "descriptors.h"
#include "target_memory.h"

/* In struct msghdr. */
#define MESSAGE_VECTOR_OFFSET 16

INLINE bool has_request_in_hand(const struct thread_slot *slot)
{
	return config.keeps_requests &&
	       (slot->stretch.began_with_input || slot->stretch.request.time);
}

INLINE void copy_request(struct received_data *to, const struct received_data *from, bool exists)
{
	to->size = 0;
	if (exists)
		bpf_probe_read_kernel(to, sizeof(*to), from);
}

/* The system call that has just returned received `size` bytes. */
INLINE void keep_request(struct thread_slot *slot, struct task_struct *task,
			 const struct pt_regs *regs, __u64 size)
{
	struct received_data *request = &slot->request;
	__u64 number = cpu_system_call(regs), buffer = cpu_system_call_argument_2(regs);
	__u64 kept = size < RECEIVED_BYTES ? size : RECEIVED_BYTES;

	if (number == __NR_recvmsg)
		buffer = read_word(buffer + MESSAGE_VECTOR_OFFSET);
	if (number == __NR_recvmsg || number == __NR_readv) {
		__u64 first_size = read_word(buffer + sizeof(__u64));

		buffer = read_word(buffer);
		if (first_size < kept)
			size = kept = first_size;
	}
	__asm__ volatile("" : "+r"(kept));
	request->size =
		number != __NR_recvmmsg && kept <= RECEIVED_BYTES &&
				bpf_probe_read_user(request->bytes, kept, (void *)buffer) == 0
			? size
			: 0;
	request->is_continuation = slot->stretch.continues_request;
	read_peer(file_of(task, cpu_system_call_argument_1(regs)), &request->peer);
}

INLINE void read_contexts(struct stack_sample *sample)
{
	__u64 program = sample->program;
	const struct context_addresses *contexts =
		bpf_map_lookup_elem(&context_addresses, &program);

	for (int i = 0; i < MAX_CONTEXTS; i++) {
		__u64 address = contexts ? contexts->of[i].address : 0;

		if (address && !contexts->of[i].is_array)
			address = read_word(address);
		if (address)
			bpf_probe_read_user_str(sample->contexts[i], CONTEXT_BYTES,
						(void *)address);
	}
}

INLINE bool has_first_context(struct task_struct *task)
{
	__u64 program = program_identity(task->mm->start_stack, task->mm->end_code);
	const struct context_addresses *contexts =
		bpf_map_lookup_elem(&context_addresses, &program);

	return contexts && read_word(contexts->of[0].address);
}
