/* A recording with all that surrounds it: its target, file, control socket and report. */
#pragma once

#include "base/error.h"
#include "cmd/record_options.h"
#include "control/server.h"
#include "format/v2.h"
#include "report/live.h"
#include "session/snapshots.h"
#include "session/spool.h"

struct session {
	struct record_settings settings;
	struct invoker invoker;
	struct stop_signals signals;
	struct target target;
	struct control_server *control; /* or NULL */
	VEC(int) stoppers; /* connections that wait to hear that the trace is written */
	struct binary_cache *cache;
	struct image *image;
	struct plan *plan;

	struct output_file output;
	struct spool *spool;
	struct v2_writer *writer;
	struct trace_catalog catalog;
	struct analysis analysis;
	struct live live;

	struct attach_size attach_size;	  /* if it was priced */
	const struct module *interpreter; /* for which there are no probes, or NULL */
	struct recording_options options; /* the settings', less what the price rules out */
	struct loader loader;
	struct recording *recording;
	struct snapshots snapshots;
	uint64_t deadline;

	/* The first failure after which there is still something to report. */
	int failure;
	char failure_message[ERROR_MESSAGE_SIZE];
	bool write_failed;
};

/* Records and reports, and returns the exit status. -EADDRINUSE means that another recording got
 * there first. */
int session_run(const struct record_settings *settings);

/* For its parts. These two return `result`. */
int session_note_failure(struct session *session, int result);
int session_note_write(struct session *session, int result);

/* session_loop.c: from the start until it is time to stop. */
int session_loop(struct session *session);
void session_show_live(struct session *session);

/* session_control.c */
void session_serve(struct session *session, bool is_ending);
void session_tell_stoppers(struct session *session);
