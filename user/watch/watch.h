/* A recording with no end and no probes, of which only the slow work is kept. */
#pragma once

#include "base/rate_limit.h"
#include "export/http_server.h"
#include "export/metrics.h"
#include "export/otlp.h"
#include "session/recording.h"
#include "watch/baseline.h"
#include "watch/output.h"
#include "watch/summary.h"

struct watch_options {
	struct recording_options recording;
	struct store_options store;
	struct otlp_settings otlp;
	const char *listen, *token; /* or NULL */
	bool learns;		    /* what is usual, for want of a threshold */
	bool as_json, exports_requests;
};

/* Work that was reported before its end. */
struct stall {
	uint32_t id, tid;
	uint64_t start, date; /* the same moment on both clocks */
	uint64_t reported_ns, seen_at;
};

/* What the metrics show beside the incidents. */
struct watch_figures {
	uint64_t processes, stalls, usual;
	uint64_t samples_lost, occurrences_lost, children_missed;
	double overhead;
};

struct watch {
	const struct watch_options *options;
	struct binary_cache *cache;
	struct loader loader;
	struct trace_catalog catalog;
	struct recording *recording;
	struct baseline baseline;
	VEC(struct stall) stalls;
	struct rate_limit trace_rate;
	struct store store;
	struct output output;
	struct otlp_exporter *exporter; /* or NULL */
	struct http_server *server;	/* or NULL */
	uint64_t usual, occurrences_lost, earlier_traces_dropped;
	uint64_t summary_due, stalls_sought_at, stalls_checked_at, forgot_at;
	size_t warnings_shown;

	pthread_mutex_t lock; /* over the rest, which the server's thread reads */
	struct summary summary;
	struct metrics metrics;
	struct watch_figures figures;
};

/* Runs until a signal, its duration or the end of the last process that it could ever have. */
int watch_run(const struct watch_options *options);

/* triage.c: takes the incidents that the recording has found since the last call. */
int watch_take_incidents(struct watch *watch, bool are_ongoing);
/* pages.c: for the HTTP server. */
int watch_serve(void *watch, const char *path, FILE *out);
