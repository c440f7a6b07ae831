/* The one table of the processes that a recording has met. */
#pragma once

#include "process/code_map.h"
#include "process/selectors.h"

enum process_probing {
	PROCESS_AWAITS_PROBES,
	PROCESS_IS_PROBED,
	PROCESS_GETS_NO_PROBES, /* for good */
};

/* What the follower thread knows of a process. */
struct followed_state {
	int pidfd;
	bool is_counted, is_counted_as_sampled;
	enum process_probing probing;
	bool lacks_all_probes;
	uint64_t changed_at; /* when it forked, or else was last seen unchanged */
	uint64_t exec_at;    /* the last that was dealt with */
	/* What it mapped when it last got probes. With `code_kib` 0 it is due for more. */
	uint64_t code_kib, code_digest;
	uint64_t page_faults, next_digest_at;
	bool has_faulted;	 /* since its mappings were last read */
	pid_t attach_thread;	 /* the thread that its newest probes were placed through */
	uint64_t releases;	 /* the probe set's, when that thread was last seen alive */
	bool has_orphaned_links; /* placed through a main thread that has exited */
	VEC(const struct module *) self_read; /* see self_reads_meet_sites() */
	size_t covered; /* chosen functions that have probes in it, or are muted */
};

struct traced_process {
	pid_t pid;
	struct followed_state followed;
	/* Under the probe set's lock. */
	struct process_probes *probes; /* or NULL */
	size_t probe_count;
	/* The main thread's: its code now and before its last exec, for unwinding. */
	struct code_map code_maps[2];
	/* Under the table's lock. */
	bool is_followed, is_metered;
	uint64_t used_at, cpu_ns;
	char target[TARGET_NAME_SIZE];
};

struct process_table;

int process_table_create(struct binary_cache *cache, struct process_table **table);
void process_table_destroy(struct process_table *table);

/* For the follower. `*process` is NULL if it is followed already, and else lasts until unfollowed.
 */
int process_table_follow(struct process_table *table, pid_t pid, struct traced_process **process);
void process_table_unfollow(struct process_table *table, struct traced_process *process);

/* The name of the target that the process belongs to. It is kept for a while after its end. */
void process_table_set_target(struct process_table *table, struct traced_process *process,
			      const char *target);
bool process_table_target(struct process_table *table, pid_t pid, char target[TARGET_NAME_SIZE]);

/* Has the process count in the next function, from now on. */
void process_table_meter(struct process_table *table, struct traced_process *process);
/* The CPU time that those processes have used since the last call, and how many they are. */
uint64_t process_table_take_cpu_time(struct process_table *table, size_t *count);

/*
 * For the main thread. `*map` is NULL if the process has since ended or called exec, and no other's
 * map will do. It lasts until the next call.
 */
int process_table_find_code(struct process_table *table, pid_t pid,
			    const struct stack_sample *sample, const struct code_map **map);
/* For the main thread: forgets the processes that ended a while ago, and releases their files. */
int process_table_sweep(struct process_table *table);
