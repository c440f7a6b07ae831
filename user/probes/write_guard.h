/*
 * Probes belong to offsets in a file, so if it is overwritten they land in the midst of other code.
 * A lease on each probed file holds a writer back until the probes are out.
 */
#pragma once

#include "process/image.h"

struct write_guard {
	int signal_fd; /* readable once a writer is waiting */
	VEC(struct module *) modules;
};

/* SIGIO must be blocked in all threads. */
int write_guard_init(struct write_guard *guard);
void write_guard_deinit(struct write_guard *guard);

/* Guards the view's files. One that cannot be trusted is marked so in its `file_state`. */
int write_guard_add(struct write_guard *guard, const struct image *view);
/*
 * Calls `remove_probes` for each file that is no longer safe to probe, and then lets its writer go
 * on. Returns whether a writer has finished, so that processes should be looked at again.
 */
int write_guard_poll(struct write_guard *guard,
		     int (*remove_probes)(void *context, const struct module *module),
		     void *context);
/* For when there are no probes. The next write_guard_add() guards a file again. */
void write_guard_release(struct write_guard *guard);

/* A lease on one file, for a thread that has no guard. That thread must poll it. */
struct file_lease {
	const struct module *module; /* NULL if there is none */
	int fd;
	bool is_granted;
};

/* -ESTALE means that the file has changed, or is being written. Release after a failure too. */
int file_lease_take(struct file_lease *lease, const struct module *module);
bool file_lease_is_broken(const struct file_lease *lease);
void file_lease_release(struct file_lease *lease);
