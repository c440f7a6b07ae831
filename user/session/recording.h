/* One recording, from loading the programs to the last line of the summary. */
#pragma once

#include <poll.h>

#include "collect/drain.h"
#include "explain/backlog.h"
#include "explain/explainer.h"
#include "explain/timeline.h"
#include "probes/checker.h"
#include "probes/governor_loop.h"
#include "probes/probe_set.h"
#include "process/target.h"
#include "session/follower.h"
#include "session/loader.h"
#include "session/origin.h"

struct recording {
	struct recording_options options;
	pid_t target; /* 0 in a watch, which has no timeline either */
	char target_command[256];
	struct origin origin;
	bool is_launched;
	struct trace_catalog *catalog;
	struct labels labels;
	struct warnings warnings;

	/* These three are the loader's. */
	struct workers *workers;
	struct programs *programs;
	struct slots *slots;

	struct hooks *hooks;
	struct process_table *processes;
	struct track_numbers track_numbers;
	struct incidents incidents;
	struct runtime_table *runtimes;
	struct contexts *contexts; /* NULL if none are read */
	struct checker *checker;   /* NULL without spot checks */
	struct explainer *explainer;
	struct explainer_output output; /* to the backlog and the timeline */
	struct follower *follower;
	struct drain *drain;
	struct backlog *backlog;
	struct timeline *timeline;

	/* If nothing is probed these are NULL, and there is a meter in place of the governor's. */
	struct plan *plan;
	struct attacher *attacher;
	struct probe_set *set;
	struct governor_loop *loop;
	struct watchdog *watchdog; /* also NULL with no budget */
	struct prober *prober;
	struct meter *meter;

	size_t functions_traced;
	uint64_t paused_at, drain_due;
	uint64_t exposed_at; /* when the target could first hit a probe */
	uint64_t end;	     /* once it has stopped */
	uint64_t left_at;    /* once its probes have gone */
};

struct recording_progress {
	uint64_t elapsed_ns, events, lost_events;
	double overhead;
};

/* Prepares everything, and does not touch the target yet. `plan` is NULL if nothing is probed. */
int recording_create(const struct loader *loader, struct plan *plan, struct trace_catalog *catalog,
		     struct trace_sink sink, struct recording **recording);
void recording_destroy(struct recording *recording);
DEFINE_CLEANUP(recording)

/* For its own trace or a snapshot. `largest_file` is 0 for no limit. */
int recording_make_timeline(const struct recording *recording, struct trace_catalog *catalog,
			    struct trace_sink sink, uint64_t largest_file,
			    struct timeline **timeline);

/* Attaches, unless `cancel_fd` becomes readable first. The trace's time starts here. */
int recording_start(struct recording *recording, const struct target *target, int cancel_fd);

#define RECORDING_EVENTS 3
/* Fills in what to wait for, and returns when recording_step() is due in any case. */
uint64_t recording_prepare_wait(const struct recording *recording,
				struct pollfd events[RECORDING_EVENTS]);
/* Drains the rings. Returns 1 if it is time to stop: the last process has ended, the file is full,
 * or something failed. */
int recording_step(struct recording *recording, const struct pollfd events[RECORDING_EVENTS],
		   bool sink_has_room);
struct recording_progress recording_progress(const struct recording *recording);
/* Whether it has any, or may get some. */
bool recording_has_probes(const struct recording *recording);
/* For a watch: frees the events, names and stacks that it has gathered. */
int recording_forget(struct recording *recording);
/* Gives `sink` the entries of a track's open calls, once, when one has been running for `age`. */
int recording_find_stuck(struct recording *recording, uint64_t age, struct track_sink sink);
const struct meter *recording_meter(const struct recording *recording);

/* Takes the probes out, for tracer to be stopped, and has them placed again afterwards. */
int recording_pause(struct recording *recording);
int recording_resume(struct recording *recording);

/* Detaches. An error says why the recording ended early; what it holds is still sound. */
int recording_stop(struct recording *recording);
/* Completes the events and the catalog. */
int recording_finish(struct recording *recording);
/* Makes a whole trace of what has been recorded so far, in a catalog of its own. */
int recording_snapshot(struct recording *recording, struct trace_catalog *catalog,
		       struct trace_sink sink);
