/*
 * Probes that are placed and removed in microseconds, for spot checks. A perf event on tracer's own
 * pid keeps them registered, and holds the BPF program. A second one, on the target, places the
 * breakpoints, and closing it removes them without waiting for a grace period.
 */
#pragma once

#include "kernel/attach.h"
#include "kernel/tracefs.h"

struct quick_probes {
	uint32_t event; /* 0 until they are defined */
	uint64_t perf_id;
	int keeper_fd, link_fd, placed_fd;
};

/* Their hits go to the spot check at `index`. Deinitialize after a failure too. */
int quick_probes_init(struct quick_probes *probes, struct tracefs *tracefs,
		      const struct programs *programs, uint32_t index,
		      const struct attach_request *request);
/* This one waits in the kernel, for a tenth of a second or more. */
void quick_probes_deinit(struct quick_probes *probes, struct tracefs *tracefs);

int quick_probes_place(struct quick_probes *probes, const struct tracefs *tracefs, pid_t thread);
void quick_probes_remove(struct quick_probes *probes);

struct spot_check *programs_spot_check(const struct programs *programs, uint32_t index);
