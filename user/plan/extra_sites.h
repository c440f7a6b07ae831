/* Probes that are not for the chosen functions: on unwinds and switches, spans and allocators. */
#pragma once

#include "plan/planner.h"

/* These are functions, so they are added before any sites are chosen. */
int extra_sites_add_allocators(struct planner *planner);
/* A total that left out one of them would be wrong. */
int extra_sites_check_allocators(const struct planner *planner);
int extra_sites_add_transfers(struct planner *planner);
/* Each span has an entry among the functions for each file that it is in. */
int extra_sites_add_spans(struct planner *planner);
