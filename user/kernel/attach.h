/*
 * Placing a set of probes in one process. Everything is held by file descriptors, so the probes
 * go when tracer does, however it ends.
 */
#pragma once

#include "base/vec.h"
#include "base/workers.h"
#include "kernel/programs.h"

/* BPF_TRACE_UPROBE_MULTI, which Debian 12's headers lack. */
#define ATTACH_TYPE_UPROBE_MULTI 48

struct probe_point {
	int file_fd;
	uint64_t file_offset;
	uint32_t site;
	bool is_return;
};

struct attach_request {
	pid_t pid;
	uint32_t serial; /* greater than that of any attachment that this one replaces */
	VEC(struct probe_point) points;
};

static inline void attach_request_deinit(struct attach_request *request)
{
	vec_free(&request->points);
}

struct attachment {
	VEC(int) fds;
};

/* -ENOEXEC means that the kernel refused an instruction. Detach after a failure too. */
int attach_links(struct programs *programs, struct attach_request *request,
		 struct attachment *attachment);

/* The breakpoints go at once, but each close then waits in the kernel, so workers do it. */
void attachment_detach(struct attachment *attachment, struct workers *workers);
