/* How near this process is to its limit on open files. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

uint64_t descriptors_limit(void);
/* Whether `count` more can be opened. It opens none, and keeps errno. */
bool descriptors_are_free(unsigned count);
/* A stream on a new file in memory, for writing and reading. */
int memory_file_open(FILE **stream);
