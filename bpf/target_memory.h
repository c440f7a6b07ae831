/* Reading the running thread's memory. What is not there reads as 0. */
#pragma once

#include "kernel_types.h"
#include "probe_site.h"

INLINE __u64 read_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* `offset` is where Go keeps it among the thread's variables, if not in a register. */
INLINE __u64 running_goroutine(__s64 offset)
{
	struct task_struct *task = bpf_get_current_task_btf();

#ifdef cpu_goroutine_register
	(void)offset;
	return cpu_goroutine_register((struct pt_regs *)bpf_task_pt_regs(task));
#else
	return read_word(cpu_thread_pointer(task) + offset);
#endif
}

INLINE __u64 goroutine_at_site(const struct probe_site *site, __u64 site_address)
{
	__s64 offset = site->goroutine_offset;

	return running_goroutine(
		site->goroutine_is_indirect ? (__s64)read_word(site_address + offset) : offset);
}

/*
 * The end of the goroutine's stack if `address` is on it, else 0. The runtime's record of a
 * goroutine begins with the bounds of its stack.
 */
INLINE __u64 goroutine_stack_end(__u64 goroutine, __u64 address)
{
	__u64 bounds[2];

	bpf_probe_read_user(bounds, sizeof(bounds), (void *)goroutine);
	return address >= bounds[0] && address < bounds[1] ? bounds[1] : 0;
}
