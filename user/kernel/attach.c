#include "kernel/attach.h"

#include <string.h>

#include "base/error.h"
#include "base/kill_safe.h"
#include "base/log.h"
#include "base/task.h"

#define KERNEL_ENOTSUPP 524

int backend_choose(const struct backend *wanted, const struct backend **chosen)
{
	*chosen = wanted ?: &link_backend;

	int result = (*chosen)->check();

	/* Trying tracefs also clears what a killed tracer left there. */
	if (result == 0 && *chosen != &tracefs_backend && tracefs_backend.check() < 0)
		log_debug("not clearing tracefs: %s", error_message());
	if (result == 0 || wanted || result == -EPERM)
		return result;
	log_debug("using tracefs: %s", error_message());
	*chosen = &tracefs_backend;
	return tracefs_backend.check();
}

int attacher_create(const struct backend *backend, struct programs *programs,
		    struct workers *workers, struct attacher **out)
{
	AUTO(attacher) attacher = calloc(1, sizeof(*attacher));

	if (!attacher)
		return fail_memory();
	*attacher =
		(struct attacher){ .backend = backend, .programs = programs, .workers = workers };
	if (backend->init)
		TRY(backend->init(attacher));
	*out = TAKE(attacher);
	return 0;
}

void attacher_destroy(struct attacher *attacher)
{
	if (!attacher)
		return;
	workers_wait(attacher->workers);
	attacher_destroy(attacher->for_threads);
	if (attacher->backend->deinit)
		attacher->backend->deinit(attacher);
	free(attacher);
}

int attacher_for_threads(struct attacher *attacher, struct attacher **found)
{
	if (attacher->backend != &tracefs_backend && !attacher->for_threads)
		TRY(attacher_create(&tracefs_backend, attacher->programs, attacher->workers,
				    &attacher->for_threads));
	*found = attacher->for_threads ?: attacher;
	return 0;
}

/* Exits come first, so a function that is live elsewhere never has an entry without its exits. */
static int compare_points(const void *left, const void *right)
{
	const struct probe_point *a = left, *b = right;

	return COMPARE(b->is_return, a->is_return) ?: COMPARE(a->file_fd, b->file_fd) ?: COMPARE(a->is_entry, b->is_entry) ?: COMPARE(a->file_offset, b->file_offset);
}

static bool can_share_hold(const struct backend *backend, const struct probe_point *a,
			   const struct probe_point *b)
{
	return a->is_return == b->is_return && (backend->mixes_files || a->file_fd == b->file_fd);
}

int attacher_attach(struct attacher *attacher, struct attach_request *request,
		    struct attachment *attachment)
{
	const struct probe_point *points = request->points.items;

	if (__atomic_load_n(&attacher->is_leaving, __ATOMIC_RELAXED))
		return fail(ESHUTDOWN, "the probes are being removed");
	vec_sort(&request->points, compare_points);
	for (size_t first = 0, end = 0; first < request->points.count; first = end) {
		while (end < request->points.count &&
		       can_share_hold(attacher->backend, &points[first], &points[end]))
			end++;
		TRY(vec_push(&attachment->holds,
			     (struct hold){ .attacher = attacher,
					    .link_fd = -1,
					    .is_return = points[first].is_return,
					    .is_in_own_code = request->is_in_own_code,
					    .probe_count = end - first,
					    .event_fd = -1 }));
		TRY(attacher->backend->hold(request, points + first, end - first,
					    vec_last(&attachment->holds)));
	}
	return 0;
}

int attachment_trim(struct attachment *attachment, struct attach_request *request)
{
	vec_sort(&request->points, compare_points);

	size_t returns = vec_partition(&request->points, point, point->is_return);

	vec_for_each(hold, &attachment->holds) {
		size_t first = hold->is_return ? 0 : returns;
		size_t count = hold->is_return ? returns : request->points.count - returns;

		hold->probe_count -= count;
		if (count)
			TRY(hold->attacher->backend->trim(request, request->points.items + first,
							  count, hold));
	}
	return 0;
}

static void release_copy(void *copy)
{
	struct hold *hold = copy;

	thread_set_urgent(!__atomic_load_n(&hold->attacher->is_leaving, __ATOMIC_RELAXED));
	hold->attacher->backend->release(hold);
	__atomic_fetch_add(&hold->attacher->releases, !hold->is_in_own_code, __ATOMIC_RELAXED);
	free(hold);
}

void attachment_detach(struct attachment *attachment)
{
	vec_for_each(hold, &attachment->holds) {
		struct hold *copy = malloc(sizeof(*copy));

		if (copy) {
			*copy = *hold;
			workers_run(hold->attacher->workers, release_copy, copy);
		} else {
			hold->attacher->backend->release(hold);
		}
	}
	vec_free(&attachment->holds);
}

void hold_close(const struct hold *hold, int *fd)
{
	if (hold->is_in_own_code)
		cleanup_fd(fd);
	else
		kill_safe_close(fd);
}

int fail_attach(int code, pid_t pid)
{
	if (code == KERNEL_ENOTSUPP || code == ENOEXEC)
		return fail(ENOEXEC, "the kernel refused to probe an instruction");
	if (code == ESRCH)
		return fail(code, "process %d has exited", pid);
	return fail(code,
		    "cannot attach to process %d: %s; 'tracer doctor' checks the kernel and your "
		    "privileges",
		    pid, strerror(code));
}
