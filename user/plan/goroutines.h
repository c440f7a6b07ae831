/* Tells the sites in Go code where the runtime keeps its pointer to the running goroutine. */
#pragma once

#include "plan/planner.h"

/* For the probe at `address`. False if the file's code does not show where the pointer is. */
bool goroutines_mark_site(struct module *module, uint64_t address, struct probe_site *probe);
/* For this round's functions. Without that pointer their calls would mix, so they are skipped. */
void goroutines_mark_functions(struct planner *planner);
