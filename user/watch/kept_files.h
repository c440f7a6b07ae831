/* The traces in a watch's directory. A file's name says all that is needed to choose among them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

#define KEPT_NAME_SIZE 96

struct kept_file {
	char name[KEPT_NAME_SIZE];
	uint32_t incident;
	uint64_t microseconds; /* of its occurrence */
	uint64_t bytes;
};

struct kept_files {
	VEC(struct kept_file) list; /* the oldest first */
};

/* `date` is a Unix time in nanoseconds. */
struct kept_file kept_file_for(uint32_t incident, uint64_t date, uint64_t duration,
			       const char *target);
/* Any other file is passed over. */
int kept_files_list(int directory, struct kept_files *files);
