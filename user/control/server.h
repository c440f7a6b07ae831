/* A recording's end of its control socket. Nothing here ever waits for a client. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "control/protocol.h"

struct control_server;

/* It serves root and `user`. -EADDRINUSE means that another recording of theirs has the target. */
int control_server_create(pid_t target, uid_t user, gid_t group, struct control_server **server);
void control_server_destroy(struct control_server *server);
DEFINE_CLEANUP(control_server)

/* Readable when control_server_next() may have something. */
int control_server_fd(const struct control_server *server);
/* Returns the connection of a request that is waiting, or -1. */
int control_server_next(struct control_server *server, struct control_request *request);
/* Takes the socket's name away. Requests that have come can still be read. */
void control_server_withdraw(struct control_server *server);

/* Sends `fd` too unless that is -1, and closes the connection. */
void control_reply(int connection, struct control_reply *reply, int fd);
