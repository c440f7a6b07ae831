/*
 * Where the sockets are: /run/tracer/UID, or $XDG_RUNTIME_DIR/tracer without root. Such a directory
 * is its user's alone, and holds a socket for each process that they are recording.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/vec.h"

struct socket_name {
	char text[48];
};

struct directories {
	VEC(int) fds;
};

/* Makes it if need be, and returns a descriptor. */
int directory_open_own(uid_t user, gid_t group);
/* All that we may enter. */
int directories_init(struct directories *directories);
void directories_deinit(struct directories *directories);

/* A process id means something only in our pid namespace, so that is in the name. */
struct socket_name socket_name_of(pid_t target);
/* 0 if it is not such a name. */
pid_t socket_name_target(const char *name);
struct sockaddr_un socket_address(int directory, pid_t target);
