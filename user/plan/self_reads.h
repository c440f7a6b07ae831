/*
 * Some programs read their own code as they start. One that hashes it finds our breakpoints and
 * aborts. One that runs a copy of it gets SIGTRAP, as the kernel does not know the copied
 * breakpoints.
 */
#pragma once

#include "plan/planner.h"

/* Skips this round's functions that have a site in such code, and says so. */
int self_reads_skip(struct planner *planner);
/* Whether this process reads any site of a file that was planned for another. */
int self_reads_meet_sites(const struct plan *plan, const struct image *view, struct module *module);
