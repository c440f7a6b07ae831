/*
 * Our uprobe events in tracefs. Definitions outlive the process that made them, so each tracer has
 * a group of its own, and removes the groups of those that were killed.
 */
#pragma once

#include "kernel/attach.h"

struct tracefs;

/* Mounts tracefs where only we can see it, if it is not mounted. */
int tracefs_create(struct tracefs **tracefs);
void tracefs_destroy(struct tracefs *tracefs);
DEFINE_CLEANUP(tracefs)
int tracefs_remove_orphans(const struct tracefs *tracefs);

/* Defines one event with all these probes. Remove `*event` after a failure too. */
int tracefs_define(struct tracefs *tracefs, const struct probe_point *points, size_t count,
		   uint32_t *event);
int tracefs_perf_id(const struct tracefs *tracefs, uint32_t event, uint64_t *perf_id);

/* For these two nothing may have the event open. They are safe from any thread. */
int tracefs_undefine(const struct tracefs *tracefs, uint32_t event,
		     const struct probe_point *points, size_t count);
void tracefs_remove(struct tracefs *tracefs, uint32_t event);

/* Moves a descriptor that keeps an event open to where it is closed in time, even on SIGKILL. */
int tracefs_guard_fd(const struct tracefs *tracefs, int *fd);
