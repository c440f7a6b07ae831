/* Names whatever code of a process has no probes or cannot be read, with the reason. */
#pragma once

#include "probes/process_probes.h"
#include "trace/warnings.h"

/* Mappings of code that are of no file that can be read. */
void coverage_check_mappings(const struct image *view, struct warnings *warnings);
/* Functions that should have probes now. Returns how many chosen ones do, or are muted. */
size_t coverage_check_probes(struct process_probes *probes, struct warnings *warnings);
