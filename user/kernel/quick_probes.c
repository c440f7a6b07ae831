#include "kernel/quick_probes.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/kill_safe.h"
#include "kernel/skeleton.h"

static int open_event(const struct quick_probes *probes, const struct tracefs *tracefs, pid_t pid,
		      int *fd)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_TRACEPOINT,
					      .size = sizeof(attributes),
					      .config = probes->perf_id,
					      .disabled = 1 };

	*fd = (int)syscall(SYS_perf_event_open, &attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return *fd < 0 ? fail_attach(errno, pid) : tracefs_guard_fd(tracefs, fd);
}

int quick_probes_init(struct quick_probes *probes, struct tracefs *tracefs,
		      const struct programs *programs, uint32_t index,
		      const struct attach_request *request)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = index);

	*probes = (struct quick_probes){ .keeper_fd = -1, .link_fd = -1, .placed_fd = -1 };
	TRY(tracefs_define(tracefs, request->points.items, request->points.count, &probes->event));
	TRY(tracefs_perf_id(tracefs, probes->event, &probes->perf_id));
	TRY(open_event(probes, tracefs, getpid(), &probes->keeper_fd));
	probes->link_fd = bpf_link_create(bpf_program__fd(programs->skeleton->progs.on_spot_check),
					  probes->keeper_fd, BPF_PERF_EVENT, &options);
	if (probes->link_fd < 0)
		return fail_attach(-probes->link_fd, getpid());
	return tracefs_guard_fd(tracefs, &probes->link_fd);
}

void quick_probes_deinit(struct quick_probes *probes, struct tracefs *tracefs)
{
	if (!probes->event)
		return;
	quick_probes_remove(probes);
	kill_safe_close(&probes->link_fd);
	kill_safe_close(&probes->keeper_fd);
	tracefs_remove(tracefs, probes->event);
	probes->event = 0;
}

/* A kill in the midst of these two is harmless: closing the keeper removes whatever is left. */
int quick_probes_place(struct quick_probes *probes, const struct tracefs *tracefs, pid_t thread)
{
	return open_event(probes, tracefs, thread, &probes->placed_fd);
}

void quick_probes_remove(struct quick_probes *probes)
{
	cleanup_fd(&probes->placed_fd);
}

struct spot_check *programs_spot_check(const struct programs *programs, uint32_t index)
{
	return &programs->skeleton->bss->spot_checks[index];
}
