/* A tracefs event has one cookie for all its probes, so each is told by its file and offset. */
#pragma once

#include <linux/types.h>

/* Every probe's path is this and a descriptor's number. */
#define PROBED_PATH_PREFIX "/proc/self/fd/"

/* Defining them takes time that grows with the square, and this many take about a minute. */
#define MAX_TRACEFS_PROBES 50000

/* The low half of an event's cookie. */
#define COOKIE_RETURN_PROBES 1

struct tracefs_probe {
	__u64 file_offset;
	char descriptor[7]; /* in decimal, padded with zero bytes */
	__u8 is_return;
};

_Static_assert(sizeof(struct tracefs_probe) == 16, "a hash key must have no padding");
