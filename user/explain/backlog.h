/* The newest events that have gone to the output, kept for snapshots. */
#pragma once

#include "base/cleanup.h"
#include "collect/track.h"

struct backlog;

int backlog_create(size_t max_events, struct backlog **backlog);
void backlog_destroy(struct backlog *backlog);
DEFINE_CLEANUP(backlog)

int backlog_add(struct backlog *backlog, const struct track *track, const struct ring_event *events,
		size_t count);
/* Gives the events again, inside the calls that were open at the oldest. */
int backlog_replay(const struct backlog *backlog, struct track_sink sink);
uint64_t backlog_forgotten(const struct backlog *backlog);
