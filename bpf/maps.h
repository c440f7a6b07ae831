/* The maps and globals that user space sets up, and the ways to reach them. */
#pragma once

#include "probe_site.h"
#include "programs_settings.h"
#include "thread_slot.h"
#include "tracefs_probe.h"

/* Fixed before loading, so the verifier drops the branches that do not apply. */
const volatile struct programs_settings config = {};

__u32 has_started, stopped;
__u32 has_no_probes;  /* so every process is sampled as SAMPLING_ALL has it */
__u32 scopes_version; /* grows when that or `sampling_scopes` changes */
__u64 own_memory_map; /* tracer's, which its helper processes share */
__u32 calibrating;    /* tracer's own threads may take slots */
/* tracer's pid namespace, in which all ids are given. */
__u64 namespace_address;
__u32 namespace_level;
__u32 hit_cost_ns[SITE_KINDS];
__u64 trampoline; /* the last value of return_trampoline() */
/* Shared, and so approximate, among threads for which there was no slot. */
struct hit_log slotless_hits;
__u64 slotless_events;
__u32 thread_forecast; /* how many threads a process had when it last started one */
__u64 lost_fork_events, lost_candidates;
__u32 has_forked_children;
__u32 has_runtimes, parked_goroutine_count; /* with 0, their maps are not worth a look */
#define WATCHED_GO_CPUS 32
struct in_process go_threads[WATCHED_GO_CPUS]; /* the last that ran on each CPU, modulo that */
__u64 blocks_taken[BLOCK_KINDS];
struct trigger_state trigger_state;
__u64 lost_samples, lost_work_records;
struct spot_check spot_checks[MAX_SPOT_CHECKS];
/* User space asks here for the name of the kernel's function at an address. */
__u64 address_to_name;
char name_of_address[128];
__u64 unplaced_counts[MAX_COUNTERS]; /* of threads with no slot */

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
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct tracefs_probe);
	__type(value, __u32);
} site_of_probe SEC(".maps");

struct chunk {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, CHUNK_SIZE);
	__uint(max_entries, 1);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MAX_CHUNKS);
	__type(key, __u32);
	__array(values, struct chunk);
} chunks SEC(".maps");

struct block_queue {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, MAX_BLOCKS);
	__type(value, __u32);
} free_slots SEC(".maps"), free_rings SEC(".maps"), free_stacks SEC(".maps");

/* The stack that a thread is on, or one that it has left. */
struct stack_state {
	__u32 slot; /* 0 until it has one */
	__u32 kind;
};

/* See cpu_clock.h. */
struct cpu_clock {
	__u64 offset; /* from the wall clock; 0 before the first reading */
	__u64 base;   /* the scheduler's total at the first reading; 0 until it is known */
	__u64 latest;
};

struct thread_state {
	struct stack_state stack;
	struct cpu_clock cpu_clock;
	__u64 cpu_at_hit;
	__u64 is_watched; /* by the sampler and the counters */
	__u64 stalled_at; /* when it began to sleep uninterruptibly, as it does on a lock; or 0 */
	__u32 scope, scope_version; /* a copy of its process's sampling scope */
	__u32 page_faults;	    /* at the last tick */
	/* The goroutine that it was last seen to run, and since when with no switch. */
	__u32 goroutine_switches;
	__u64 goroutine, goroutine_since;
	__u64 go_thread;    /* the runtime's record of it */
	__u64 python_state; /* where the interpreter's record of it was last found */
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
	struct stack_state stack;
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
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, __u64);
} traced_processes SEC(".maps");

/* By process: its sampling scope if that is not the usual one, and its status once it has ended. */
struct process_values {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, __u32);
} sampling_scopes SEC(".maps"), wait_statuses SEC(".maps");

/* See keep_stack_in_task(). They stay empty. Programs of different attach types cannot share one.
 */
struct program_table {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} no_programs SEC(".maps"), no_checks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 4096);
	__type(value, struct fork_event);
} new_children SEC(".maps");

/* Processes that may have just become targets, by a new name, program or cgroup. */
struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 4096);
	__type(value, __u32);
} candidates SEC(".maps");

/* When each child was forked that still has a copy of the target's code, breakpoints and all. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u32);
	__type(value, __u64);
} forked_children SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 1024);
	__type(value, struct child_place);
} child_places SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* By program_identity(). */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct context_addresses);
} context_addresses SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct runtime_layout);
} runtime_layouts SEC(".maps");

/* By descriptor. User space sets the size of a value. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct in_process));
	__uint(value_size, sizeof(struct go_request));
} go_requests SEC(".maps");

/* By address: those of which user space wants to know who readies them. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, struct in_process);
	__type(value, __u8);
} parked_goroutines SEC(".maps");

struct call_key {
	__u64 task, frame_address;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct call_key);
	__type(value, struct call_arguments);
} open_calls SEC(".maps");

/* Of all stretches that began with a request, slow or not. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct duration_counts);
} request_durations SEC(".maps");

/* MAX_COUNTERS for each CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, __u32);
	__type(value, __u32);
} counters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct cpu_timer);
} cpu_timers SEC(".maps");

struct counter_readings {
	__u64 are_valid;
	__u64 values[MAX_COUNTERS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct counter_readings);
} last_readings SEC(".maps");

/* Only the wake-up matters, not what is written. */
struct wakeup {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, CPU_SMALLEST_PAGE);
} drain_wakeup SEC(".maps"), governor_wakeup SEC(".maps"), follower_wakeup SEC(".maps"),
	checker_wakeup SEC(".maps"), timer_wakeup SEC(".maps");

INLINE void send_wakeup(struct wakeup *wakeup)
{
	__u64 nothing = 0;

	bpf_ringbuf_output(wakeup, &nothing, sizeof(nothing), 0);
}

INLINE void wake_drain(void)
{
	send_wakeup(&drain_wakeup);
}

INLINE struct function_state *function_at(__u32 index)
{
	return bpf_map_lookup_elem(&functions, &index);
}

/* `size` must be a constant, which is how the verifier knows that that many bytes are there. */
INLINE void *arena_at(__u64 offset, __u64 size)
{
	__u32 index = offset >> CHUNK_SHIFT, first = 0;
	__u64 within = offset & (CHUNK_SIZE - 1);
	void *chunk = bpf_map_lookup_elem(&chunks, &index);
	char *memory = chunk ? bpf_map_lookup_elem(chunk, &first) : NULL;

	if (!memory)
		return NULL;
	/*
	 * In assembly, or the compiler may add before it tests, and the verifier would not know the
	 * bound.
	 */
	__asm__ volatile("if %[within] <= %[last] goto +2\n"
			 "%[memory] = 0\n"
			 "goto +1\n"
			 "%[memory] += %[within]\n"
			 : [memory] "+r"(memory)
			 : [within] "r"(within), [last] "r"(CHUNK_SIZE - size));
	return memory;
}

INLINE struct thread_slot *slot_at(__u32 block)
{
	return block ? arena_at(block_offset(block), sizeof(struct thread_slot)) : NULL;
}

/* Returns 0 if none is free. */
INLINE __u32 take_block(enum block_kind kind)
{
	struct block_queue *queue = kind == BLOCK_SLOT	 ? &free_slots
				    : kind == BLOCK_RING ? &free_rings
							 : &free_stacks;
	__u32 block;

	if (bpf_map_pop_elem(queue, &block) != 0)
		return 0;
	__sync_fetch_and_add(&blocks_taken[kind], 1);
	wake_drain();
	return block;
}
