/*
 * Keeps each process's probes in step with the code that it maps, where that is affordable. None of
 * this stops the process, so new code runs without probes for a moment.
 */
#pragma once

#include "govern/price.h"
#include "probes/batching.h"
#include "probes/watchdog.h"
#include "probes/write_guard.h"

struct unprobed_interval {
	pid_t pid;
	uint64_t start, end;
};

struct prober_config {
	const struct selection *selection;
	const struct backend *backend;
	double budget; /* 0 for none */
	bool prices_attaches;
	bool has_cpu_clock;
	struct process_table *processes;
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
	pthread_mutex_t lock;	/* over the intervals */
	VEC(struct unprobed_interval) intervals;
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
bool prober_interval(struct prober *prober, size_t index, struct unprobed_interval *interval);
