/* One function that is being spot-checked, in one process. Only the checker's thread uses it. */
#pragma once

#include "govern/check_rate.h"
#include "kernel/quick_probes.h"
#include "probes/live_code.h"
#include "probes/write_guard.h"

struct checked_function {
	pid_t pid; /* 0 if this is free */
	uint32_t function;
	struct spot_check *shared;
	struct quick_probes probes;
	struct live_code code;
	/* Between checks too, the kernel keeps the probed instructions for whoever probes there. */
	struct file_lease lease;
	uint64_t placed_at; /* or 0 */
	uint64_t ended_at;  /* when a check last ended, which shows that the function returns */
	uint64_t wanted_at; /* when it was last on a suspect stack */
	uint64_t due_at;
	uint64_t suspicion_paid_at; /* when the budget will have covered the checks on suspicion */
	struct check_periods periods;
	struct check_cost cost; /* the mean of recent checks */
	uint64_t placing_ns;
};

struct check_request {
	struct tracefs *tracefs;
	struct programs *programs;
	struct plan *plan;
	uint32_t index, function, label;
};

/* Whether BPF can follow all of the function's sites in a spot check. */
bool spot_check_suits(const struct plan *plan, uint32_t function);
/* Takes over `view`. Deinitialize after a failure too. */
int spot_check_init(struct checked_function *check, const struct check_request *request,
		    struct image *view);
void spot_check_deinit(struct checked_function *check, struct tracefs *tracefs);

/* -ESTALE means that the process's code is no longer what was planned. */
int spot_check_place(struct checked_function *check, const struct tracefs *tracefs);
bool spot_check_has_ended(const struct checked_function *check);
void spot_check_remove(struct checked_function *check);
