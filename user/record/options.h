/* What a recording is asked to do, and the settings for BPF that follow from that. */
#pragma once

#include "kernel/attach.h"
#include "kernel/counters.h"
#include "plan/selection.h"
#include "trace/catalog.h"

#define SMALLEST_RING 16
#define LARGEST_RING (1U << 24)

enum mode {
	MODE_LONG_RUNNING,
	MODE_ALL_METHODS,
	MODE_STREAM,
	MODE_SAMPLE,
};

struct recording_options {
	enum mode mode;
	enum trace_clock clock;
	const struct selection *selection;
	const struct backend *backend;
	uint64_t duration_ns; /* or FOREVER */
	uint64_t threshold_ns;
	uint64_t interval_ns;  /* of MODE_SAMPLE */
	double budget;	       /* 0 for none */
	uint64_t ring_events;  /* 0 for the default */
	uint64_t most_bytes;   /* of memory; 0 for the default */
	uint64_t largest_file; /* 0 for any */
	struct counter_list counters;
	bool no_children, no_explaining;
	const char *command_line;
};

/* As in its option, and in a trace's summary. */
const char *mode_name(enum mode mode);
uint64_t options_memory_cap(const struct recording_options *options);
struct programs_settings options_settings(const struct recording_options *options, size_t threads,
					  bool is_go);
