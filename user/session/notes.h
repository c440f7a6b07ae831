/* Adds a finished trace's notes and summary: how it was recorded, what it missed and what it cost.
 */
#pragma once

#include "session/recording.h"

/* A trace that has all its events: the recording's own, or a snapshot. */
struct trace_ending {
	struct trace_catalog *catalog;
	struct timeline *timeline;
	struct drain_totals drained;
	uint64_t time;
	bool is_snapshot;
};

int notes_add(const struct recording *recording, const struct trace_ending *ending);
/* For a watch: the keys of its summary, and all of a trace that it keeps of process `pid`. */
int notes_add_for_summary(const struct recording *recording, struct trace_catalog *catalog);
int notes_add_for_watch(const struct recording *recording, const struct trace_ending *ending,
			const struct incidents *incidents, pid_t pid);
uint64_t notes_lost_events(const struct recording *recording, const struct drain_totals *drained);
