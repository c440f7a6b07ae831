#include "control/server.h"

#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/error.h"
#include "control/directory.h"

/* When more clients have yet to speak, the one that has waited longest is dropped. */
#define MAX_SILENT 64
#define LOCK_TRIES 200

struct control_server {
	pid_t target;
	uid_t user;
	int directory, listener, epoll;
	bool has_name;
	int silent[MAX_SILENT]; /* oldest first */
	size_t silent_count;
};

static bool is_stale(const struct sockaddr_un *address)
{
	AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	return connect(probe, address, sizeof(*address)) < 0 && errno != EAGAIN;
}

/* The lock keeps two that start at once from each taking the other's socket as stale. */
static int take_name(struct control_server *server)
{
	struct sockaddr_un address = socket_address(server->directory, server->target);

	for (int tries = 0; tries < LOCK_TRIES && flock(server->directory, LOCK_EX | LOCK_NB) < 0;
	     tries++)
		clock_sleep(MILLISECOND);
	if (is_stale(&address))
		unlinkat(server->directory, socket_name_of(server->target).text, 0);
	server->has_name = bind(server->listener, &address, sizeof(address)) == 0;

	int result = server->has_name && listen(server->listener, SOMAXCONN) == 0
			     ? 0
			     : fail(errno, "cannot make the control socket: %s", strerror(errno));

	flock(server->directory, LOCK_UN);
	return result;
}

static int watch(const struct control_server *server, int fd)
{
	return epoll_ctl(server->epoll, EPOLL_CTL_ADD, fd,
			 &(struct epoll_event){ .events = EPOLLIN });
}

int control_server_create(pid_t target, uid_t user, gid_t group, struct control_server **out)
{
	AUTO(control_server) server = malloc(sizeof(*server));

	if (!server)
		return fail_memory();
	*server = (struct control_server){
		.target = target,
		.user = user,
		.directory = directory_open_own(user, group),
		.listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
		.epoll = epoll_create1(EPOLL_CLOEXEC)
	};
	TRY(server->directory);
	if (watch(server, server->listener) < 0)
		return fail(errno, "cannot make the control socket: %s", strerror(errno));

	/* The directory is the user's to tamper with, so we go there with no more rights than
	 * theirs. */
	uid_t own = (uid_t)setfsuid(user);
	int result = take_name(server);

	setfsuid(own);
	TRY(result);
	*out = TAKE(server);
	return 0;
}

void control_server_withdraw(struct control_server *server)
{
	if (server->has_name)
		unlinkat(server->directory, socket_name_of(server->target).text, 0);
	server->has_name = false;
}

void control_server_destroy(struct control_server *server)
{
	if (!server)
		return;
	control_server_withdraw(server);
	while (server->silent_count)
		close(server->silent[--server->silent_count]);
	cleanup_fd(&server->epoll);
	cleanup_fd(&server->listener);
	cleanup_fd(&server->directory);
	free(server);
}

int control_server_fd(const struct control_server *server)
{
	return server->epoll;
}

static int take_silent(struct control_server *server, size_t index)
{
	int connection = server->silent[index];

	epoll_ctl(server->epoll, EPOLL_CTL_DEL, connection, NULL);
	memmove(&server->silent[index], &server->silent[index + 1],
		(--server->silent_count - index) * sizeof(int));
	return connection;
}

static bool accept_one(struct control_server *server)
{
	AUTO_CLOSE int connection =
		accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct ucred peer;

	if (connection < 0)
		return false;
	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) <
		    0 ||
	    (peer.uid != 0 && peer.uid != server->user) || watch(server, connection) < 0)
		return true;
	if (server->silent_count == MAX_SILENT)
		close(take_silent(server, 0));
	server->silent[server->silent_count++] = take_fd(&connection);
	return true;
}

static int find_request(struct control_server *server, struct control_request *request)
{
	for (size_t i = 0; i < server->silent_count;) {
		ssize_t size = recv(server->silent[i], request, sizeof(*request), MSG_TRUNC);

		if (size < 0 && errno == EAGAIN)
			i++;
		else if (size == sizeof(*request) && request->magic == CONTROL_MAGIC &&
			 request->command < CONTROL_COMMANDS)
			return take_silent(server, i);
		else
			control_reply(take_silent(server, i),
				      &(struct control_reply){ .error = EPROTO }, -1);
	}
	return -1;
}

int control_server_next(struct control_server *server, struct control_request *request)
{
	int connection = find_request(server, request);

	for (int i = 0; connection < 0 && i < MAX_SILENT && accept_one(server); i++)
		connection = find_request(server, request);
	return connection;
}

void control_reply(int connection, struct control_reply *reply, int fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(fd))];
	} rights = { .bytes = { 0 } };
	struct msghdr message = { .msg_iov = &(struct iovec){ reply, sizeof(*reply) },
				  .msg_iovlen = 1,
				  .msg_control = fd < 0 ? NULL : &rights,
				  .msg_controllen = fd < 0 ? 0 : sizeof(rights) };

	rights.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(fd)),
					  .cmsg_level = SOL_SOCKET,
					  .cmsg_type = SCM_RIGHTS };
	memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	reply->magic = CONTROL_MAGIC;
	sendmsg(connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
	close(connection);
}
