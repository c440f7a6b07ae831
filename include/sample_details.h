/* What the kernel knows of a wait, or of a tick that found the thread in the kernel. */
#pragma once

#include <linux/types.h>

#define MAX_KERNEL_FRAMES 32
#define PATH_BYTES 256
#define PATH_PART_BYTES 128
#define CGROUP_NAME_BYTES 48

/* The other end of a socket. */
struct peer {
	__u16 family; /* 0 for none */
	__u16 port;   /* in network order */
	__u32 pid;    /* for a Unix socket, or 0 */
	__u8 address[16];
};

/* A file's path, innermost name first, each ending in a zero byte. */
struct reversed_path {
	__u32 size;
	__u32 is_whole;
	__u64 dentry, mount; /* how far BPF has walked */
	char names[PATH_BYTES + PATH_PART_BYTES];
};

/* The tightest CPU quota that has throttled the thread's cgroup or one above it. */
struct cpu_quota {
	__u64 quota_ns, period_ns; /* 0 for none */
	char cgroup[CGROUP_NAME_BYTES];
};

struct sample_details {
	__u64 time; /* of the sample that they belong to */
	__u32 kernel_depth;
	__u32 is_pipe;
	__u64 kernel_stack[MAX_KERNEL_FRAMES]; /* innermost first */
	struct peer peer;
	struct reversed_path file;
	struct cpu_quota limit;
};
