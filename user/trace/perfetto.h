/* What Perfetto cannot show of a trace. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PERFETTO_WARNING_SIZE 200

/* Returns whether calls that nest `max_depth` levels deep need the warning. */
bool perfetto_depth_warning(uint64_t max_depth, char warning[PERFETTO_WARNING_SIZE]);
