/* The maps and globals that user space sets up, and the ways to reach them. */
#pragma once

#include "probe_site.h"
#include "programs_settings.h"
#include "thread_slot.h"
#include "tracefs_probe.h"

/* Fixed before loading, so the verifier drops the branches that do not apply. */
const volatile struct programs_settings config = {};

__u32 stopped;
__u32 calibrating;     /* the next thread to take a slot is one of tracer's */
__u32 namespace_level; /* of tracer's pid namespace, learnt while calibrating */
__u32 hit_cost_ns[SITE_KINDS];
__u64 trampoline; /* the last value of return_trampoline() */
/* Shared, and so approximate, among threads for which there was no slot. */
struct hit_log slotless_hits;
__u64 slotless_events;
__u32 thread_forecast; /* how many threads a process had when it last started one */
__u64 lost_fork_news;

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct probe_site);
} sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct function_state);
} functions SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct tracefs_probe);
	__type(value, __u32);
} site_of_probe SEC(".maps");

/* User space sets the size of a value before loading, and the number as it makes each. */
struct chunk {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct thread_slot));
	__uint(max_entries, 1);
};

/* Arrays of slots. User space adds them as threads appear, since each is allocated whole. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MAX_CHUNKS);
	__type(key, __u32);
	__array(values, struct chunk);
} chunks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, MAX_CHUNKS *MAX_CHUNK_SLOTS);
	__type(value, __u32);
} free_slots SEC(".maps");

struct thread_state {
	__u32 slot_plus_one; /* of the stack that it is on, or 0 before that has a slot */
	__u32 stack_kind;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread_state);
} thread_states SEC(".maps");

struct stack_key {
	__u64 address;
	__u64 program; /* differs between processes, and across an exec */
};

struct parked_stack {
	struct thread_state thread;
	__u64 since;
};

/* Coroutines by their saved stack pointers, and goroutines by their addresses. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, struct stack_key);
	__type(value, struct parked_stack);
} parked_stacks SEC(".maps");

/* The traced processes, and when each last called exec, or 0. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 256);
	__type(key, __u32);
	__type(value, __u64);
} family SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 4096);
	__type(value, struct fork_news);
} new_children SEC(".maps");

/* When each child was forked that still has a copy of the target's code, breakpoints and all. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u32);
	__type(value, __u64);
} forked_children SEC(".maps");

/* Doorbells: only the wake-up matters, not what is written. */
struct bell {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} drain_bell SEC(".maps"), governor_bell SEC(".maps"), family_bell SEC(".maps");

INLINE void ring_bell(struct bell *bell)
{
	__u64 nothing = 0;

	bpf_ringbuf_output(bell, &nothing, sizeof(nothing), 0);
}

INLINE void wake_drain(void)
{
	ring_bell(&drain_bell);
}

INLINE struct function_state *function_at(__u32 index)
{
	return bpf_map_lookup_elem(&functions, &index);
}

INLINE struct thread_slot *slot_at(__u32 index)
{
	__u32 chunk_index = index >> config.chunk_shift;
	__u32 within = index - (chunk_index << config.chunk_shift);
	void *chunk = bpf_map_lookup_elem(&chunks, &chunk_index);

	return chunk ? bpf_map_lookup_elem(chunk, &within) : NULL;
}
