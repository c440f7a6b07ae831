/* What a recording is asked to do, and the settings for BPF that follow from that. */
#pragma once

#include "collect/contexts.h"
#include "kernel/attach.h"
#include "kernel/counters.h"
#include "plan/selection.h"
#include "process/selectors.h"
#include "trace/catalog.h"

#define SMALLEST_RING 16
#define LARGEST_RING (1U << 24)

enum mode {
	MODE_LONG_RUNNING,
	MODE_ALL_METHODS,
	MODE_STREAM,
	MODE_SAMPLE,
};

enum probing_choice {
	PROBE_AUTO, /* wherever attaching is cheap enough */
	PROBE_ALL,
	PROBE_NONE,
};

struct recording_options {
	enum mode mode;
	enum probing_choice probing;
	enum trace_clock clock;
	const struct selection *selection;
	const struct selection *checked_selection; /* for spot checks; NULL for none */
	struct pids more_targets;		   /* traced beside the first; borrowed */
	struct selectors selectors;		   /* borrowed too */
	const struct backend *backend;
	uint64_t duration_ns; /* or FOREVER */
	uint64_t threshold_ns;
	uint64_t interval_ns;  /* of MODE_SAMPLE */
	double budget;	       /* 0 for none */
	uint64_t ring_events;  /* 0 for the default */
	uint64_t max_bytes;    /* of memory; 0 for the default */
	uint64_t largest_file; /* 0 for any */
	struct counter_list counters;
	struct context_symbols contexts;
	bool context_means_busy; /* the only one is a known server's */
	bool keeps_requests;
	bool is_watch; /* it has no end, no first target and no file of its own */
	bool no_children, no_explaining;
	const char *command_line;
};

/* As in its option, and in a trace's summary. */
const char *mode_name(enum mode mode);
const char *probing_name(enum probing_choice probing);
/* Leaves only what a recording of slow calls can do without probes. */
void options_forgo_probes(struct recording_options *options);
bool options_use_probes(const struct recording_options *options);
uint64_t options_memory_cap(const struct recording_options *options);
struct programs_settings options_settings(const struct recording_options *options, size_t threads);
/* Also if that depends on the price of attaching. */
bool options_may_sample(const struct recording_options *options);
/* Whether the trace will hold data of the target's, and so must be private. */
bool options_keep_data(const struct recording_options *options);
int options_add_context(struct recording_options *options, const char *symbol);
/* Under --requests, unless another was named. */
void options_default_context(struct recording_options *options);
