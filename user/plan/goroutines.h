/* Tells the sites in Go code where the runtime keeps its pointer to the running goroutine. */
#pragma once

#include "plan/planner.h"

/*
 * Marks this round's Go functions. If the pointer is not found they are skipped, as the calls of
 * different goroutines could not be told apart.
 */
void goroutines_mark_functions(struct planner *planner);
