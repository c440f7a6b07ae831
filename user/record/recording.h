/* One recording, from loading the programs to the last line of the summary. */
#pragma once

#include "kernel/programs.h"
#include "plan/plan.h"
#include "record/drain.h"
#include "record/family.h"
#include "record/target.h"
#include "record/throttle.h"
#include "record/timeline.h"

enum mode {
	MODE_LONG_RUNNING,
	MODE_ALL_METHODS,
};

struct recording_options {
	enum mode mode;
	const struct backend *backend;
	uint64_t duration_ns; /* or FOREVER */
	uint64_t threshold_ns;
	double budget;	      /* 0 for none */
	uint64_t ring_events; /* 0 for the default */
	uint64_t most_bytes;  /* 0 for the default */
	bool no_children;
	const char *command_line;
};

struct recording {
	struct recording_options options;
	struct plan *plan;
	struct trace_catalog *catalog;
	struct workers *workers;
	struct programs *programs;
	struct attacher *attacher;
	struct slots *slots;
	struct fleet *fleet;
	struct glossary glossary;
	struct drain_totals drained;
	struct timeline *timeline;
	struct drain *drain;
	struct throttle *throttle;
	struct family *family;
	char target_command[256];
	size_t functions_traced;
	uint64_t exposed_at; /* when the target could first hit a probe */
	uint64_t end;
	bool stop_requested; /* the sink may set this to end the run */
};

#define SMALLEST_RING 16
#define LARGEST_RING (1U << 24)

/* Prepares everything, and does not touch the target yet. */
int recording_create(const struct recording_options *options, struct plan *plan,
		     struct trace_catalog *catalog, struct trace_sink sink,
		     struct recording **recording);
void recording_destroy(struct recording *recording);
DEFINE_CLEANUP(recording)

/* Attaches, unless `cancel_fd` becomes readable first. The trace's time starts here. */
int recording_start(struct recording *recording, struct target *target, int cancel_fd);
/* Lets a held target go, and records until the time is up, a signal comes or the last traced
 * process ends. */
int recording_run(struct recording *recording, struct target *target, struct stop_signals *signals);
/* Detaches. An error says why the recording ended early; what it holds is still sound. */
int recording_stop(struct recording *recording);
/* Completes the events and the catalog. */
int recording_finish(struct recording *recording);
