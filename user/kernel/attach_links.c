/* uprobe_multi links: one for each file's entry probes, and one for its return probes. */
#include "kernel/attach.h"

#include <string.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "kernel/skeleton.h"

#define RETURN_PROBES_FLAG 1
#define KERNEL_ENOTSUPP 524

/* The link_create member of union bpf_attr, as Linux 6.6 extended it. */
struct link_attributes {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, reference_counter_offsets, cookies;
	uint32_t count, flags, pid, unused;
};

static int fail_link(int code, pid_t pid)
{
	if (code == KERNEL_ENOTSUPP || code == ENOEXEC)
		return fail(ENOEXEC, "the kernel refused to probe an instruction");
	if (code == ESRCH)
		return fail(code, "process %d has exited", pid);
	if (code == EINVAL)
		return fail(
			code,
			"this kernel has no uprobe_multi links; tracer needs Linux 6.6 or later");
	return fail(code, "cannot attach to process %d: %s", pid, strerror(code));
}

static int create_link(struct programs *programs, const struct attach_request *request,
		       const struct probe_point *points, size_t count)
{
	AUTO_FREE uint64_t *offsets = calloc(count, sizeof(uint64_t));
	AUTO_FREE uint64_t *cookies = calloc(count, sizeof(uint64_t));
	char path[32];

	if (!offsets || !cookies)
		return fail_memory();
	for (size_t i = 0; i < count; i++) {
		offsets[i] = points[i].file_offset;
		cookies[i] = (uint64_t)request->serial << COOKIE_SERIAL_SHIFT | points[i].site;
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", points[0].file_fd);

	struct link_attributes attributes = {
		.program_fd = (uint32_t)bpf_program__fd(programs->skeleton->progs.on_link_probe),
		.attach_type = ATTACH_TYPE_UPROBE_MULTI,
		.path = (uintptr_t)path,
		.offsets = (uintptr_t)offsets,
		.cookies = (uintptr_t)cookies,
		.count = (uint32_t)count,
		.flags = points[0].is_return ? RETURN_PROBES_FLAG : 0,
		.pid = (uint32_t)request->pid,
	};
	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attributes, sizeof(attributes));

	return fd < 0 ? fail_link(errno, request->pid) : fd;
}

static int compare_links(const struct probe_point *a, const struct probe_point *b)
{
	return COMPARE(a->file_fd, b->file_fd) ?: COMPARE(b->is_return, a->is_return);
}

static int compare_points(const void *left, const void *right)
{
	const struct probe_point *a = left, *b = right;

	return compare_links(a, b) ?: COMPARE(a->file_offset, b->file_offset);
}

int attach_links(struct programs *programs, struct attach_request *request,
		 struct attachment *attachment)
{
	const struct probe_point *points = request->points.items;

	vec_sort(&request->points, compare_points);
	for (size_t first = 0, end = 0; first < request->points.count; first = end) {
		while (end < request->points.count &&
		       compare_links(&points[first], &points[end]) == 0)
			end++;

		AUTO_CLOSE int fd = create_link(programs, request, points + first, end - first);

		TRY(fd);
		TRY(vec_push(&attachment->fds, take_fd(&fd)));
	}
	return 0;
}
