/* Perf counters run on every CPU. What they count while a watched thread runs is charged to it. */
#pragma once

#include "threads.h"

/*
 * Reads this CPU's counters. If the slot's thread `was_running`, it is charged with the increase.
 */
GLOBAL_FUNC int read_counters(__u32 slot_index, __u32 was_running)
{
	struct thread_slot *slot = slot_at(slot_index);
	__u32 first = 0, cpu = bpf_get_smp_processor_id();
	struct counter_readings *last = bpf_map_lookup_elem(&last_readings, &first);

	for (__u32 i = 0; last && i < MAX_COUNTERS && i < config.counters; i++) {
		__s64 value = (__s64)bpf_perf_event_read(&counters, cpu * MAX_COUNTERS + i);

		if (value < 0)
			continue;

		__u64 gain = was_running && last->are_valid ? value - last->values[i] : 0;

		last->values[i] = value;
		if (slot)
			slot->watch.counts[i] += gain;
		else if (gain)
			__sync_fetch_and_add(&unplaced_counts[i], gain);
	}
	if (last)
		last->are_valid = true;
	return 0;
}
