/* Drives programs/troubles.c. */
#pragma once

#include <arpa/inet.h>
#include <unistd.h>

#include "base/clock.h"
#include "incidents.h"

#define for_each_probing(options)                                                                  \
	for (const char *const *options = (const char *const[]){ "", "--probe none", NULL };       \
	     *options; options++)

struct client {
	int fd;
	pid_t tid; /* of the thread that serves it */
};

static inline void send_bytes(struct client client, const char *bytes, size_t size)
{
	cr_assert_eq(send(client.fd, bytes, size, MSG_NOSIGNAL), (ssize_t)size);
}

static inline void send_text(struct client client, const char *request)
{
	send_bytes(client, request, strlen(request));
}

static inline pid_t await_answer(struct client client)
{
	char answer[32] = "";

	cr_assert_gt(read(client.fd, answer, sizeof(answer) - 1), 0);
	return (pid_t)strtol(answer, NULL, 10);
}

static inline void await_state(pid_t tid, char state)
{
	while (!strstr(read_file(text("/proc/%d/stat", tid)), text(") %c ", state)))
		clock_sleep(MILLISECOND);
}

/* Returns once the server is waiting for the next. */
static inline void request(struct client client, const char *words)
{
	send_text(client, words);
	await_state(await_answer(client), 'S');
}

/* Returns once the server has said that, and is asleep. */
static inline void request_and_block(const struct process *server, struct client client,
				     const char *words, const char *said)
{
	send_text(client, words);
	await_output(server, text("%s %d\n", said, client.tid));
	await_state(client.tid, 'S');
}

/* `prefix` is a command that runs it, or empty. */
static inline struct process start_troubles(const char *prefix)
{
	enter_private_network();

	struct process server = start("%s $PROGRAMS/troubles", prefix);

	await_output(&server, "ready");
	return server;
}

static inline struct client connect_client(const struct process *server)
{
	long port = strtol(read_file(server->out_path) + strlen("port"), NULL, 10);
	struct sockaddr_in address = { AF_INET, htons((uint16_t)port), { htonl(INADDR_LOOPBACK) } };
	struct client client = { socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0) };

	cr_assert_eq(connect(client.fd, (struct sockaddr *)&address, sizeof(address)), 0);
	send_text(client, "hello\n");
	client.tid = await_answer(client);
	await_state(client.tid, 'S');
	return client;
}

static inline struct process record_troubles(const struct process *server, const char *options)
{
	return start_tracer(server, text("-d forever -t 10ms --max-overhead off %s", options));
}

/* Returns the first screen, which must be one. */
static inline const char *first_screen(struct process *tracer)
{
	struct outcome outcome = stop(tracer, SIGINT);

	cr_assert_eq(outcome.status, 0, "%s", outcome.err);
	cr_assert_leq(count_text(outcome.err, "\n"), 40, "%s", outcome.err);
	return outcome.err;
}

/* The thread's worst occurrence that has this cause and function on its stack; NULL is any. */
static inline struct found worst_on(pid_t tid, const char *cause, const char *function)
{
	struct findings all = list_occurrences(report());
	struct found worst = { 0 };

	for (const struct found *each = all.items; each < all.items + all.count; each++)
		if (number(each->occurrence, "tid") == tid && each->duration > worst.duration &&
		    (!cause || has_cause(each, cause)) &&
		    (!function || strstr(stack_of(each->incident), function)))
			worst = *each;
	cr_assert(worst.incident, "nothing %s in %s on %d:\n%s", cause ?: "", function ?: "", tid,
		  all.listing);
	return worst;
}

static inline const char *joined_names(const json_t *object, const char *key)
{
	const json_t *names = json_object_get(object, key);
	const char *joined = "";

	for (size_t i = 0; i < json_array_size(names); i++)
		joined = text("%s%s%s", joined, i ? " > " : "",
			      json_string_value(json_array_get(names, i)));
	return joined;
}

static inline const char *conda_program(const char *folder, const char *program)
{
	const char *path = text("%s/%s/bin/%s", getenv("RUNTIMES"), folder, program);

	if (access(path, X_OK) < 0)
		cr_skip_test("conda-forge's %s is not installed", folder);
	return path;
}
