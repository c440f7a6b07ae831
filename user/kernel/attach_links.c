/* The back end for Linux 6.6 and later: a uprobe_multi link holds any number of a file's probes. */
#include "kernel/attach.h"

#include <string.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/fd_holder.h"
#include "base/kill_safe.h"
#include "kernel/skeleton.h"

#define RETURN_PROBES_FLAG 1

/* The link_create member of union bpf_attr, as Linux 6.6 extended it. */
struct link_attributes {
	uint32_t program_fd, target_fd, attach_type, link_flags;
	uint64_t path, offsets, reference_counter_offsets, cookies;
	uint32_t count, flags, pid, unused;
};

static int create_link(struct link_attributes attributes)
{
	attributes.attach_type = ATTACH_TYPE_UPROBE_MULTI;

	return kill_safe_syscall(SYS_bpf,
				 (long[KILL_SAFE_ARGUMENTS]){ BPF_LINK_CREATE, (long)&attributes,
							      sizeof(attributes) });
}

/* No link can be made on a directory, so the error tells how far the kernel got. */
static int try_link(int program_fd, pid_t pid)
{
	uint64_t offset = 0;
	AUTO_CLOSE int result =
		create_link((struct link_attributes){ .program_fd = (uint32_t)program_fd,
						      .path = (uintptr_t) "/",
						      .offsets = (uintptr_t)&offset,
						      .count = 1,
						      .pid = (uint32_t)pid });

	return MIN(result, 0);
}

static int check(void)
{
	const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = (enum bpf_attach_type)ATTACH_TYPE_UPROBE_MULTI);
	AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL",
					       return_zero, ARRAY_SIZE(return_zero), &options);

	if (program == -EPERM)
		return programs_fail(EPERM, "load a BPF program");
	if (program < 0 || try_link(program, 0) != -EBADF)
		return fail(ENOTSUP, "this kernel has no uprobe_multi links; use --backend "
				     "tracefs, or Linux 6.6.35 or later");
	/* The change that made the filter cover all threads also began to refuse a negative pid. */
	if (try_link(program, -1) != -EINVAL)
		return fail(ENOTSUP, "this kernel's uprobe_multi links see only one thread of a "
				     "process; use --backend tracefs, or update the kernel");
	return 0;
}

enum {
	PROGRAM_FD,
	FILE_FD
};

static int open_link(const int fds[OPENER_FDS], void *context)
{
	struct link_attributes attributes = *(struct link_attributes *)context;
	char path[32];

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fds[FILE_FD]);
	attributes.program_fd = (uint32_t)fds[PROGRAM_FD];
	attributes.path = (uintptr_t)path;
	return create_link(attributes);
}

/* Returns 0 or the kernel's negative errno. */
static int hold_link(struct link_attributes *attributes, int file_fd, struct hold *hold)
{
	const struct bpf_program *program = hold->attacher->programs->skeleton->progs.on_link_probe;
	struct opener opener = {
		.open = open_link,
		.fds = { [PROGRAM_FD] = bpf_program__fd(program), [FILE_FD] = file_fd },
		.context = attributes
	};

	if (!hold->is_in_own_code)
		return fd_holder_open(&opener, &hold->holder);
	hold->link_fd = open_link(opener.fds, attributes);
	return MIN(hold->link_fd, 0);
}

static int hold_probes(const struct attach_request *request, const struct probe_point *points,
		       size_t count, struct hold *hold)
{
	AUTO_FREE uint64_t *offsets = calloc(count, sizeof(uint64_t));
	AUTO_FREE uint64_t *cookies = calloc(count, sizeof(uint64_t));
	AUTO_FREE uint64_t *semaphores = calloc(count, sizeof(uint64_t));

	if (!offsets || !cookies || !semaphores)
		return fail_memory();
	for (size_t i = 0; i < count; i++) {
		offsets[i] = points[i].file_offset;
		semaphores[i] = points[i].semaphore_offset;
		cookies[i] = (uint64_t)request->serial << COOKIE_SERIAL_SHIFT | points[i].site;
	}

	struct link_attributes attributes = {
		.offsets = (uintptr_t)offsets,
		.reference_counter_offsets = (uintptr_t)semaphores,
		.cookies = (uintptr_t)cookies,
		.count = (uint32_t)count,
		.flags = points[0].is_return ? RETURN_PROBES_FLAG : 0,
		.pid = (uint32_t)request->pid,
	};
	int result = hold_link(&attributes, points[0].file_fd, hold);

	return result < 0 ? fail_attach(-result, request->pid) : 0;
}

static void release(struct hold *hold)
{
	fd_holder_close(TAKE(hold->holder));
	hold_close(hold, &hold->link_fd);
}

const struct backend link_backend = {
	.name = "uprobe_multi",
	.smallest_batch = 64,
	.max_batches = 128,
	.max_probes = 2000000,
	.burdens_children = true,
	.check = check,
	.hold = hold_probes,
	.release = release,
};
