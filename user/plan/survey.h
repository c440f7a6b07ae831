/* Chooses the sites of many functions, on several threads. It is most of the work of a plan. */
#pragma once

#include "plan/planner.h"

/* Plans the round's functions, and those that they turn out to jump to. */
int survey_functions(struct planner *planner);
