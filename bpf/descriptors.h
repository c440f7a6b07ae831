/* Says what a descriptor stands for: a file's path, or a socket's peer. */
#pragma once

#include "threads.h"

#define MAX_PATH_STEPS 24

/* NULL if it is not open. */
INLINE struct file *file_of(struct task_struct *task, __u32 fd)
{
	struct fdtable *table = task->files->fdt;
	struct file *file = NULL;

	if (fd < table->max_fds)
		bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
	return file;
}

INLINE __u32 type_of(struct file *file)
{
	return BPF_CORE_READ(file, f_inode, i_mode) & FILE_TYPE_MASK;
}

INLINE void read_peer(struct file *file, struct peer *peer)
{
	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sock = BPF_CORE_READ(socket, sk);
	struct sock_common *common = &sock->__sk_common;
	__u16 family = BPF_CORE_READ(common, skc_family);

	peer->family = family;
	if (family == FAMILY_UNIX) {
		peer->pid = visible_number(BPF_CORE_READ(sock, sk_peer_pid));
		return;
	}
	peer->port = BPF_CORE_READ(common, skc_dport);
	if (family == FAMILY_IPV6 && bpf_core_field_exists(common->skc_v6_daddr))
		bpf_core_read(peer->address, sizeof(peer->address), &common->skc_v6_daddr);
	else
		bpf_core_read(peer->address, sizeof(__u32), &common->skc_daddr);
}

/* Adds one name, or leaves one mount for the one that it is on. Returns whether there is more. */
GLOBAL_FUNC int step_towards_root(__u32 slot_index)
{
	struct thread_slot *slot = slot_at(slot_index);

	if (!slot || !config.explains)
		return false;

	struct reversed_path *path = &slot->details.file;
	struct dentry *dentry = (void *)path->dentry;
	struct mount *mount = (void *)path->mount;
	__u64 size = path->size;

	if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
		path->dentry = (__u64)BPF_CORE_READ(mount, mnt_mountpoint);
		path->mount = (__u64)BPF_CORE_READ(mount, mnt_parent);
		path->is_whole = path->mount == (__u64)mount;
		return !path->is_whole;
	}
	if (size >= PATH_BYTES)
		return false;

	long length = bpf_probe_read_kernel_str(path->names + size, PATH_PART_BYTES,
						BPF_CORE_READ(dentry, d_name.name));

	if (length <= 0 || length == PATH_PART_BYTES)
		return false;
	path->size += length;
	path->dentry = (__u64)BPF_CORE_READ(dentry, d_parent);
	return path->dentry != (__u64)dentry;
}

/* Fills in the slot's details. */
GLOBAL_FUNC int describe_file(__u32 slot_index, __u64 address)
{
	struct thread_slot *slot = slot_at(slot_index);
	struct file *file = (void *)address;

	if (!slot || !file || !config.explains)
		return 0;

	__u32 type = type_of(file);

	slot->details.is_pipe = type == FILE_TYPE_PIPE;
	if (type == FILE_TYPE_SOCKET)
		read_peer(file, &slot->details.peer);
	if (type == FILE_TYPE_SOCKET || type == FILE_TYPE_PIPE)
		return 0;
	slot->details.file.dentry = (__u64)BPF_CORE_READ(file, f_path.dentry);
	slot->details.file.mount =
		(__u64)BPF_CORE_READ(file, f_path.mnt) - bpf_core_field_offset(struct mount, mnt);
	for (int step = 0; step < MAX_PATH_STEPS; step++)
		if (!step_towards_root(slot_index))
			break;
	return 0;
}

/* connect() leaves a Unix socket without an address, and marks the TCP port that it picks. */
GLOBAL_FUNC int is_outgoing_socket(__u64 address)
{
	struct file *file = (void *)address;

	if (!config.explains || !file || type_of(file) != FILE_TYPE_SOCKET)
		return false;

	struct socket *socket = BPF_CORE_READ(file, private_data);
	struct sock *sock = BPF_CORE_READ(socket, sk);

	if (BPF_CORE_READ(socket, type) != SOCKET_TYPE_STREAM)
		return false;
	if (BPF_CORE_READ(sock, __sk_common.skc_family) != FAMILY_UNIX)
		return BPF_CORE_READ((struct inet_connection_sock *)sock, icsk_bind_hash,
				     fastreuse) == -1;

	struct unix_sock *own = (void *)sock, *other = (void *)BPF_CORE_READ(own, peer);

	return !BPF_CORE_READ(own, addr) && BPF_CORE_READ(other, addr);
}
