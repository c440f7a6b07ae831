/* What happens when a recording is asked for while the process is being recorded. */
#pragma once

#include "cmd/record_options.h"
#include "control/protocol.h"

/* A line for each option, for another tracer to compare its own with. */
void overlap_describe(const struct record_settings *settings, char text[SETTINGS_TEXT_SIZE]);
/* Returns 1 if it has extended a running recording, and 0 if there is none. Any other overlap
 * fails. */
int overlap_resolve(const struct record_settings *settings, const struct operands *operands);
/* Where a trace will be, in words that hold in any directory. */
void output_path_in_full(const char *path, char full[PATH_MAX]);
