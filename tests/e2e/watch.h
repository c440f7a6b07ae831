/* Drives a watch on programs/troubles.c, under a name that no other process has. */
#pragma once

#include "troubles.h"

#define INCIDENTS "tracer-incidents"

static inline const char *server_name(void)
{
	return text("srv%d", getpid());
}

/* Replaces the file as an upgrade does. */
static inline void install_server(void)
{
	run_ok("rm -f %s", server_name());
	run_ok("cp $PROGRAMS/troubles %s", server_name());
}

static inline struct process start_named_server(void)
{
	struct process server = start("./%s", server_name());

	await_output(&server, "ready");
	return server;
}

/* `prefix` is a command that runs it, or empty. */
static inline struct process start_watch_with(const char *prefix, const char *options)
{
	struct process watch = start("%s $TRACER watch --json %s", prefix, options);

	await_output(&watch, "tracer: watching");
	return watch;
}

static inline struct process start_watch(const char *options)
{
	return start_watch_with("", text("--name %s %s", server_name(), options));
}

static inline void set_up_watch(void)
{
	harness_set_up();
	enter_private_network();
	install_server();
}

#define WATCH_SUITE(name)                                                                          \
	TestSuite(name, .init = set_up_watch, .fini = harness_tear_down, .timeout = 300)

/* Waits for a line of the file that has both texts, and returns the last such. NULL if `tries`
 * looks show none. */
static inline json_t *look_for_line(const char *path, const char *wanted, const char *also,
				    int tries)
{
	for (; tries > 0; tries--, clock_sleep(20 * MILLISECOND)) {
		const char *found = NULL;

		for (const char *at = read_file(path), *end; (end = strchr(at, '\n'));
		     at = end + 1) {
			const char *line = text("%.*s", (int)(end - at), at);

			found = strstr(line, wanted) && strstr(line, also) ? line : found;
		}
		if (found)
			return json_loads(found, 0, NULL);
	}
	return NULL;
}

static inline json_t *await_line(const char *path, const char *wanted, const char *also)
{
	json_t *line = look_for_line(path, wanted, also, 3000);

	cr_assert(line, "no JSON with '%s' and '%s' in:\n%s", wanted, also, read_file(path));
	return line;
}

/* A watch takes a moment to find a new process, so this asks until the work has been reported. */
static inline json_t *provoke(const struct process *watch, const struct process *server,
			      const char *words, const char *function)
{
	struct client client = connect_client(server);
	json_t *line = NULL;

	for (int tries = 0; !line && tries < 40; tries++) {
		request(client, words);
		line = look_for_line(watch->out_path, text("\"pid\": %d,", server->pid), function,
				     75);
	}
	close(client.fd);
	cr_assert(line, "%s%s", read_file(watch->out_path), read_file(watch->err_path));
	return line;
}

static inline void stop_watch(struct process *watch)
{
	struct outcome outcome = stop(watch, SIGTERM);

	cr_assert_eq(outcome.status, 0, "%s", outcome.err);
}
