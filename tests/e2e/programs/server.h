/* What server.c and its clients say to each other. A request is one byte. */
#pragma once

#include <stdint.h>

#define SLOW_NS 60000000L

enum request {
	REQUEST_QUICK,
	REQUEST_COMPUTE,
	REQUEST_IN_PARTS,   /* computes, and sends some of the answer as it goes */
	REQUEST_LATCH,	    /* waits in epoll for a timer, as a database does for a lock */
	REQUEST_UPSTREAM,   /* asks another thread over a socket, and waits in poll */
	REQUEST_UNANSWERED, /* prints "ignored" */
	REQUEST_HANG,	    /* prints "hanging", and waits for a latch that is never set */
	REQUEST_SPIN,	    /* prints "spinning", and computes for ever */
};

/* The times are taken inside the innermost function that does the work. */
struct answer {
	int64_t pid, began, ended, cpu_ns;
	int64_t is_last_part;
};
