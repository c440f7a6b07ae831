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

INLINE __u64 read_thread_local(__s64 offset)
{
	return read_word(cpu_thread_pointer(bpf_get_current_task_btf()) + offset);
}

/* A guess, good only for sizing the copy of a stack. */
INLINE __u64 running_goroutine(void)
{
	return read_thread_local(CPU_GOROUTINE_OFFSET);
}

INLINE __u64 goroutine_at_site(const struct probe_site *site, __u64 site_address)
{
	__s64 offset = site->goroutine.offset;

	return read_thread_local(
		site->goroutine.is_indirect ? (__s64)read_word(site_address + offset) : offset);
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
