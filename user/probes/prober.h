/*
 * Keeps each process's probes in step with the code that it maps, where that is affordable. None of
 * this stops the process, so each change leaves a stretch without probes.
 */
#pragma once

#include "govern/price.h"
#include "probes/batching.h"
#include "probes/watchdog.h"
#include "probes/write_guard.h"
#include "session/options.h"

enum process_probing {
	PROCESS_AWAITS_PROBES,
	PROCESS_IS_PROBED,
	PROCESS_GETS_NO_PROBES, /* for good */
};

struct traced_process {
	pid_t pid;
	int pidfd;
	enum process_probing probing;
	bool is_counted, is_counted_as_sampled;
	bool lacks_all_probes;
	uint64_t changed_at; /* when it forked, or else was last seen unchanged */
	uint64_t exec_at;    /* the last that was dealt with */
	/* What it mapped when it last got probes. With `code_kib` 0 it is due for more. */
	uint64_t code_kib, code_digest;
	uint64_t page_faults, next_digest_at;
	bool has_faulted;	 /* since its mappings were last read */
	pid_t attach_thread;	 /* the thread that its probes were placed through */
	uint64_t releases;	 /* the probe set's, when that thread was last seen alive */
	bool has_orphaned_links; /* placed through a main thread that has exited */
	VEC(const struct module *) self_read; /* see self_reads_meet_sites() */
	size_t covered; /* chosen functions that have probes in it, or are muted */
};

struct unprobed_interval {
	pid_t pid;
	uint64_t start, end;
};

struct prober_config {
	const struct recording_options *options;
	struct programs *programs;
	struct plan *plan;
	struct probe_set *set;
	struct governor_loop *loop;
	struct watchdog *watchdog; /* NULL with no budget */
	struct warnings *warnings;
	pid_t target;
};

struct prober {
	struct prober_config config;
	struct write_guard guard;
	struct attach_allowance allowance;
	size_t probed, mappers; /* processes */
	uint64_t stirred_at;	/* when a process last had a page fault */
	pthread_mutex_t lock;	/* over the stretches */
	VEC(struct unprobed_interval) stretches;
};

int prober_create(const struct prober_config *config, struct prober **prober);
void prober_destroy(struct prober *prober);

/* The target was priced before it was planned, and a failure with it fails the recording. */
int prober_attach_target(struct prober *prober, struct traced_process *target,
			 const struct attach_limits *limits);
int prober_attach(struct prober *prober, struct traced_process *process,
		  const struct attach_limits *limits);
/* Attaches to whatever is new in it. Lowers `next_poll` if it should be looked at again soon. */
int prober_check(struct prober *prober, struct traced_process *process,
		 const struct attach_limits *limits, uint64_t *next_poll);
/* Returns whether every process is due for more probes. */
int prober_check_files(struct prober *prober);
void prober_renew_allowance(struct prober *prober);
/* For a process that has ended. */
void prober_forget(struct prober *prober, struct traced_process *process);

/* Takes out all probes, until each process has been given to prober_resume(). */
void prober_pause(struct prober *prober);
int prober_resume(struct prober *prober, struct traced_process *process, uint64_t paused_at);

/* False if there have not been that many. Safe from any thread. */
bool prober_interval(struct prober *prober, size_t index, struct unprobed_interval *stretch);
