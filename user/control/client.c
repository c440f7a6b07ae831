#include "control/client.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/error.h"
#include "control/directory.h"

/* Anyone can listen in a directory of their own, and must not pass for another's recording. */
static bool may_be_recording(int connection, pid_t *tracer)
{
	struct ucred peer = { 0 };

	getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	*tracer = peer.pid;
	return peer.pid && (peer.uid == 0 || peer.uid == geteuid() || process_may_trace(peer.pid));
}

static int connect_to(pid_t target, pid_t *tracer)
{
	CLEANUP(directories_deinit) struct directories directories;

	TRY(directories_init(&directories));
	vec_for_each(directory, &directories.fds) {
		AUTO_CLOSE int connection =
			socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
		struct sockaddr_un address = socket_address(*directory, target);

		if (connect(connection, &address, sizeof(address)) == 0 &&
		    may_be_recording(connection, tracer))
			return take_fd(&connection);
	}
	return fail(ENOENT,
		    "process %d is not being recorded%s; 'tracer status' lists those that are",
		    target, geteuid() == 0 ? "" : " by you");
}

static ssize_t receive(int connection, struct control_reply *reply, int *fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(*fd))];
	} rights = { .bytes = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ reply, sizeof(*reply) },
				  .msg_iovlen = 1,
				  .msg_control = fd ? &rights : NULL,
				  .msg_controllen = fd ? sizeof(rights) : 0 };
	ssize_t size = recvmsg(connection, &message, MSG_CMSG_CLOEXEC);

	if (size > 0 && fd && rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&rights.header), sizeof(*fd));
	return size;
}

#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

int control_ask(pid_t target, struct control_request request, uint64_t patience_ns,
		struct control_reply *reply, int *fd)
{
	pid_t tracer = 0;
	AUTO_CLOSE int connection = connect_to(target, &tracer);

	TRY(connection);
	request.magic = CONTROL_MAGIC;
	send(connection, &request, sizeof(request), MSG_NOSIGNAL);
	if (clock_poll_until(&(struct pollfd){ .fd = connection, .events = POLLIN }, 1,
			     clock_now() + patience_ns) == 0)
		return fail(ETIMEDOUT,
			    "the recording of process %d (tracer %d) does not answer; it may still "
			    "be attaching, or be suspended",
			    target, tracer);

	ssize_t size = receive(connection, reply, fd);

	if (size <= 0)
		return fail(ENOENT, "the recording of process %d has just ended", target);
	if (size != sizeof(*reply) || reply->magic != CONTROL_MAGIC || reply->error == EPROTO)
		return fail(EPROTO,
			    "process %d is being recorded by another version of tracer; use that, "
			    "or 'kill %d'",
			    target, tracer);
	TERMINATE(reply->mode), TERMINATE(reply->target_name), TERMINATE(reply->output),
		TERMINATE(reply->message), TERMINATE(reply->settings);
	return reply->error ? fail(EIO, "%s", reply->message) : 0;
}

static int compare_pids(const void *left, const void *right)
{
	return COMPARE(*(const pid_t *)left, *(const pid_t *)right);
}

int control_list_targets(struct pids *targets)
{
	CLEANUP(directories_deinit) struct directories directories;

	TRY(directories_init(&directories));
	vec_for_each(fd, &directories.fds) {
		AUTO_CLOSEDIR DIR *directory = fdopendir(fcntl(*fd, F_DUPFD_CLOEXEC, 0));

		for (const struct dirent *entry; directory && (entry = readdir(directory));)
			if (socket_name_target(entry->d_name))
				TRY(vec_push(&targets->list, socket_name_target(entry->d_name)));
	}
	vec_sort(&targets->list, compare_pids);
	return 0;
}
