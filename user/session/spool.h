/* A stream whose bytes a thread of its own writes, so that a slow disk or reader holds up nothing
 * else. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/cleanup.h"

struct spool;

/* Once `cancel_fd` is readable, waiting for an output that takes nothing fails. `fd` stays the
 * caller's. */
int spool_create(int fd, int cancel_fd, struct spool **spool);
/* Drops what has not been written. */
void spool_destroy(struct spool *spool);
DEFINE_CLEANUP(spool)

FILE *spool_stream(const struct spool *spool);
/* Writes go on being taken well beyond this, and then wait. */
bool spool_has_room(struct spool *spool);
/* These two return the errno of a write that has failed, or 0. */
int spool_error(struct spool *spool);
int spool_wait(struct spool *spool);
