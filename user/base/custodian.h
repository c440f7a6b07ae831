/*
 * A killed process closes its descriptors one by one, and closing a link waits for a tenth of a
 * second. A custodian is a thread that holds one descriptor in a table of its own, so that all of
 * those waits overlap.
 */
#pragma once

struct custodian;

/* Takes `*fd`. Without a thread to spare it returns NULL, and `*fd` stays as it is. */
struct custodian *custodian_take(int *fd);
/* Returns once sheltered_close() has closed the descriptor, at the caller's priority. */
void custodian_close(struct custodian *custodian);
