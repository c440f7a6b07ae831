/*
 * Whoever leaves a descriptor table last closes everything in it. A thread that was ending of its
 * own accord when we were killed does that with SIGKILL pending, and so cannot remove probes (see
 * kill_safe.h). The last closer is an idle process that shares our table and outlives our threads.
 */
#pragma once

/* Call these in pairs, around any time in which the shared table holds probes. */
void last_closer_acquire(void);
void last_closer_release(void);
