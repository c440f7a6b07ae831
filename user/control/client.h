/* Talks to a running recording. */
#pragma once

#include "control/protocol.h"
#include "process/process.h"

/* -ENOENT means that nothing is recording the target, and -ETIMEDOUT that it did not answer. `fd`
 * may be NULL. */
int control_ask(pid_t target, struct control_request request, uint64_t patience_ns,
		struct control_reply *reply, int *fd);
/* The processes that may be being recorded, in order. */
int control_list_targets(struct pids *targets);
