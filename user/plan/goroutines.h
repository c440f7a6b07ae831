/* Tells the sites in Go code where the runtime keeps its pointer to the running goroutine. */
#pragma once

#include "plan/planner.h"

/* For this round's functions. Without that pointer their calls would mix, so they are skipped. */
void goroutines_mark_functions(struct planner *planner);
