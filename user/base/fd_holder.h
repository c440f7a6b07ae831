/*
 * Keeps a descriptor open in a thread that has a descriptor table of its own.
 *
 * A killed process closes the descriptors of one table one after another, and closing a uprobe link
 * takes a tenth of a second. With a table for each link, those waits overlap.
 *
 * The thread opens the descriptor itself. Passing it one would leave a copy to close, and that
 * close could drop the last reference with SIGKILL pending (see kill_safe.h).
 */
#pragma once

#define OPENER_FDS 2

struct fd_holder;

struct opener {
	/*
	 * Returns a descriptor or a negative errno. It runs with another descriptor table, in which
	 * only the `fds` that it is passed are valid.
	 */
	int (*open)(const int fds[OPENER_FDS], void *context);
	int fds[OPENER_FDS];
	void *context;
};

/*
 * Returns 0 or a negative errno, and sets no message. If no thread can be spared, the descriptor is
 * opened in the shared table, under the last closer (see last_closer.h).
 */
int fd_holder_open(const struct opener *opener, struct fd_holder **holder);
/* Returns once kill_safe_close() has closed the descriptor, at the caller's priority. */
void fd_holder_close(struct fd_holder *holder);
