/* SIGINT, SIGTERM and SIGHUP, taken from a descriptor so that a recording can end in good order. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct stop_signals {
	int fd;
	int snapshot_fd; /* SIGUSR1, which stops nothing */
	int suspend_fd;	 /* Ctrl-Z, and the like for a job in the background */
	sigset_t original_mask;
};

/* Call before starting any thread. A failed write becomes an error, not a signal. */
int stop_signals_init(struct stop_signals *signals);
void stop_signals_deinit(struct stop_signals *signals);

/* The next signal, or 0. A terminal sends its signals to a launched command too. */
int stop_signals_next(struct stop_signals *signals, bool *from_terminal);
bool stop_signals_want_snapshot(struct stop_signals *signals);
bool stop_signals_want_suspension(struct stop_signals *signals);
/* Stops tracer as Ctrl-Z would have, and returns once it is continued. */
void stop_signals_suspend(void);
