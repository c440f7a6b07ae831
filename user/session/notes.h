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
uint64_t notes_lost_events(const struct recording *recording, const struct drain_totals *drained);
