/*
 * The back end for older kernels: many probes under each tracefs event, and one perf event on that.
 * Perf events close one after another, at about 90 ms each, so there are few.
 */
#include "kernel/attach.h"

#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/kill_safe.h"
#include "base/last_closer.h"
#include "kernel/skeleton.h"
#include "kernel/tracefs.h"
#include "tracefs_probe.h"

static int check(void)
{
	AUTO(tracefs) tracefs = NULL;

	TRY(tracefs_create(&tracefs));
	return tracefs_remove_orphans(tracefs);
}

static int init(struct attacher *attacher)
{
	last_closer_acquire();
	TRY(tracefs_create(&attacher->tracefs));
	return programs_add_tracefs(attacher->programs);
}

static void deinit(struct attacher *attacher)
{
	tracefs_destroy(attacher->tracefs);
	last_closer_release();
}

static int tell_sites(const struct programs *programs, const struct probe_point *points,
		      size_t count)
{
	AUTO_FREE struct tracefs_probe *keys = calloc(count, sizeof(*keys));
	AUTO_FREE uint32_t *sites = calloc(count, sizeof(*sites));
	uint32_t told = (uint32_t)count;

	if (!keys || !sites)
		return fail_memory();
	for (size_t i = 0; i < count; i++) {
		keys[i] = (struct tracefs_probe){ .file_offset = points[i].file_offset,
						  .is_return = points[i].is_return };
		snprintf(keys[i].descriptor, sizeof(keys[i].descriptor), "%d", points[i].file_fd);
		sites[i] = points[i].site;
	}

	int result =
		bpf_map_update_batch(bpf_map__fd(programs->tracefs_skeleton->maps.site_of_probe),
				     keys, sites, &told, NULL);

	return result < 0 ? programs_fail(-result, "fill the table of probes") : 0;
}

static int open_event(pid_t pid, uint64_t perf_id, struct hold *hold)
{
	/* It counts nothing. Opening it is what places the breakpoints, for all of the process's
	 * threads. */
	struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
					      .size = sizeof(attributes),
					      .config = perf_id,
					      .disabled = 1 };

	hold->event_fd =
		kill_safe_syscall(SYS_perf_event_open,
				  (long[]){ (long)&attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC });
	if (hold->event_fd == -EACCES || hold->event_fd == -EPERM)
		return fail(EPERM,
			    "no permission to open a perf event on process %d; run tracer with "
			    "sudo, or with CAP_SYS_ADMIN",
			    pid);
	return hold->event_fd < 0 ? fail_attach(-hold->event_fd, pid)
				  : tracefs_guard_fd(hold->attacher->tracefs, &hold->event_fd);
}

static int switch_on(const struct attach_request *request, struct hold *hold)
{
	struct attacher *attacher = hold->attacher;
	uint64_t cookie = (uint64_t)request->serial << COOKIE_SERIAL_SHIFT |
			  (hold->is_return ? COOKIE_RETURN_PROBES : 0);
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	uint64_t perf_id;

	TRY(tracefs_perf_id(attacher->tracefs, hold->event, &perf_id));
	TRY(open_event(request->pid, perf_id, hold));
	hold->link_fd = bpf_link_create(
		bpf_program__fd(attacher->programs->tracefs_skeleton->progs.on_tracefs_probe),
		hold->event_fd, BPF_PERF_EVENT, &options);
	return hold->link_fd < 0 ? fail_attach(-hold->link_fd, request->pid)
				 : tracefs_guard_fd(attacher->tracefs, &hold->link_fd);
}

static void switch_off(struct hold *hold)
{
	hold_close(hold, &hold->link_fd);
	hold_close(hold, &hold->event_fd);
}

static int hold_probes(const struct attach_request *request, const struct probe_point *points,
		       size_t count, struct hold *hold)
{
	TRY(tell_sites(hold->attacher->programs, points, count));
	TRY(tracefs_define(hold->attacher->tracefs, points, count, &hold->event));
	return switch_on(request, hold);
}

static int trim(const struct attach_request *request, const struct probe_point *points,
		size_t count, struct hold *hold)
{
	switch_off(hold);
	TRY(tracefs_undefine(hold->attacher->tracefs, hold->event, points, count));
	return hold->probe_count ? switch_on(request, hold) : 0;
}

static void release(struct hold *hold)
{
	switch_off(hold);
	if (hold->event)
		tracefs_remove(hold->attacher->tracefs, hold->event);
}

const struct backend tracefs_backend = {
	.name = "tracefs",
	.smallest_batch = 512,
	.max_batches = 12,
	.max_probes = MAX_TRACEFS_PROBES,
	.is_slow_to_change = true,
	.needs_live_thread = true,
	.mixes_files = true,
	.check = check,
	.init = init,
	.deinit = deinit,
	.hold = hold_probes,
	.release = release,
	.trim = trim,
};
