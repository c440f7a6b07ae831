/*
 * Placing a set of probes in one process, by whichever means the kernel has. Descriptors hold the
 * breakpoints, so they go when tracer does, however it ends.
 */
#pragma once

#include "base/vec.h"
#include "base/workers.h"
#include "kernel/programs.h"

struct probe_point {
	int file_fd;
	uint64_t file_offset;
	uint64_t semaphore_offset; /* of a marker's counter, which the kernel raises, or 0 */
	uint32_t site;
	bool is_entry, is_return;
};

struct attach_request {
	pid_t pid;	     /* for tracefs, any live thread of the process */
	uint32_t serial;     /* greater than that of any attachment that this one replaces */
	bool is_in_own_code; /* so breakpoints that a kill leaves behind harm no one */
	VEC(struct probe_point) points;
};

/* One kernel object, with some of a request's probes. */
struct hold {
	struct attacher *attacher;
	int link_fd;
	struct fd_holder *holder; /* that holds the link instead, or NULL */
	bool is_return, is_in_own_code;
	size_t probe_count;
	int event_fd;	/* tracefs only, else -1 */
	uint32_t event; /* tracefs only, else 0 */
};

struct attachment {
	VEC(struct hold) holds;
};

struct backend {
	const char *name;
	/* A hold cannot be changed, so these say how finely functions are divided among them. */
	size_t smallest_batch, max_batches;
	size_t max_probes;
	/* Whether replacing a hold takes a good part of a second, rather than a millisecond. */
	bool is_slow_to_change;
	/* Whether a forked child keeps trapping on the breakpoints that it inherited. */
	bool burdens_children;
	/* Whether probes stop at once when the thread that they were placed through ends. */
	bool needs_live_thread;
	/* Whether the probes of several files can share a hold. */
	bool mixes_files;

	/* Tries the kernel, and fails with the reason and the fix. */
	int (*check)(void);
	int (*init)(struct attacher *attacher);
	void (*deinit)(struct attacher *attacher);
	/* The points are all entry probes or all return probes. Release after a failure too. */
	int (*hold)(const struct attach_request *request, const struct probe_point *points,
		    size_t count, struct hold *hold);
	void (*release)(struct hold *hold);
	/* If changes are slow: takes these points out. The hold's other probes are off meanwhile.
	 */
	int (*trim)(const struct attach_request *request, const struct probe_point *points,
		    size_t count, struct hold *hold);
};

extern const struct backend link_backend, tracefs_backend;

struct attacher {
	const struct backend *backend;
	struct programs *programs;
	struct workers *workers;
	struct tracefs *tracefs;
	struct attacher *for_threads; /* see attacher_for_threads() */
	uint64_t releases;	      /* how many holds on a target's code have gone */
	/* For good: nothing more is attached, and the many releases give way to the target. */
	bool is_leaving;
};

/* `wanted` is NULL for the best that works. */
int backend_choose(const struct backend *wanted, const struct backend **chosen);

int attacher_create(const struct backend *backend, struct programs *programs,
		    struct workers *workers, struct attacher **attacher);
/* Every attachment must have been detached. Waits until that is done. */
void attacher_destroy(struct attacher *attacher);
DEFINE_CLEANUP(attacher)
/* One that can attach through any thread, for a process whose main thread has exited. */
int attacher_for_threads(struct attacher *attacher, struct attacher **found);

/*
 * -ENOEXEC means that the kernel refused an instruction, -EINVAL that one may be a marker which
 * another tool is using, and -ESHUTDOWN that the attacher is leaving. Detach after a failure too.
 */
int attacher_attach(struct attacher *attacher, struct attach_request *request,
		    struct attachment *attachment);
/* Takes the request's points out of an attachment. See `trim` above. */
int attachment_trim(struct attachment *attachment, struct attach_request *request);
/* Each release waits in the kernel long after its breakpoints have gone, so workers do it. */
void attachment_detach(struct attachment *attachment);

/* For back ends: closes one of the hold's descriptors. */
void hold_close(const struct hold *hold, int *fd);
/* For back ends: explains an errno from attaching to `pid`. */
int fail_attach(int code, pid_t pid);

static inline void attach_request_deinit(struct attach_request *request)
{
	vec_free(&request->points);
}
