/*
 * A killed process closes its descriptors one by one, and closing a link waits for a tenth of a
 * second. A custodian is a thread that holds one descriptor in a table of its own, so that all of
 * those waits overlap.
 *
 * The descriptor is opened in that table. Handing it over would take plain system calls, any of
 * which could drop the last reference to it with SIGKILL pending (see shelter.h).
 */
#pragma once

#define OPENER_FDS 2

struct custodian;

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
int custodian_open(const struct opener *opener, struct custodian **custodian);
/* Returns once sheltered_close() has closed the descriptor, at the caller's priority. */
void custodian_close(struct custodian *custodian);
