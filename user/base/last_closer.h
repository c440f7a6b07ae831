/*
 * An idle helper process that shares our descriptor table and ends after all our threads.
 *
 * The last task to leave a table closes everything in it. If tracer is killed, that could be one of
 * its threads with SIGKILL pending, which cannot remove probes (see kill_safe.h). While the last
 * closer runs, it is the one that closes them.
 */
#pragma once

/* Call these in pairs, around any time in which the shared table holds a probe descriptor. */
void last_closer_acquire(void);
void last_closer_release(void);
