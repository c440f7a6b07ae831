/*
 * A killed process closes its descriptors one by one, and closing a link waits for a tenth of a
 * second. A holder is a thread that holds one descriptor in a table of its own, so that all of
 * those waits overlap.
 *
 * The descriptor is opened in that table. Handing it over would take plain system calls, any of
 * which could drop the last reference to it with SIGKILL pending (see kill_safe.h).
 */
#pragma once

#define OPENER_FDS 2

struct fd_holder;

struct opener {
	/* Returns a descriptor or a negative errno. It may use only the descriptors that it is
	 * given. */
	int (*open)(const int fds[OPENER_FDS], void *context);
	int fds[OPENER_FDS];
	void *context;
};

/*
 * Returns 0 or a negative errno, and sets no message. Without a thread to spare, the descriptor is
 * opened in the shared table.
 */
int fd_holder_open(const struct opener *opener, struct fd_holder **holder);
/* Returns once kill_safe_close() has closed the descriptor, at the caller's priority. */
void fd_holder_close(struct fd_holder *holder);
