/* What user space fixes before it loads the BPF programs. */
#pragma once

#include <linux/types.h>

#define MAX_COUNTERS 8

struct programs_settings {
	__u64 threshold;
	__u64 ring_mask;
	__u64 wakeup_cost_ns; /* wake the governor when a thread has spent this much; 0 for never */
	__u64 tick_ns;	      /* between stack samples; 0 for none */
	__u8 explains;	      /* those are wanted only where they bear on slow calls */
	__u8 samples_sparingly; /* and only there even without probes, as in a watch */
	__u8 seeks_targets;
	__u8 spot_checks;
	__u8 follows_children;
	__u8 counters;	 /* how many perf counters are read */
	__u8 filter;	 /* only slow calls reach the ring */
	__u8 overwrites; /* nothing drains the ring, so its oldest events give way */
	__u8 has_cpu_clock;
	__u8 has_triggers, has_spans, counts_allocations;
	__u8 keeps_requests, reads_contexts, keeps_arguments;
	__u8 context_means_busy; /* the server clears its one context between requests */
};
