/* What user space fixes before it loads the BPF programs. */
#pragma once

#include <linux/types.h>

struct programs_settings {
	__u64 threshold;
	__u64 ring_mask;
	__u64 bell_cost_ns; /* wake the governor when a thread has spent this much; 0 for never */
	__u32 chunk_shift;
	__u32 filter;
};
