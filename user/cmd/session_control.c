/* Answers the control socket's requests. */
#include <string.h>

#include "base/clock.h"
#include "cmd/overlap.h"
#include "cmd/session.h"
#include "process/process.h"

/* So that a busy client cannot keep the rings from being drained. */
#define MAX_AT_ONCE 16
#define MAX_AT_THE_END 256

static void describe(const struct session *session, struct control_reply *reply)
{
	struct recording_progress progress = recording_progress(session->recording);
	struct process_stat stat = { .name = "?" };
	uint64_t now = clock_now();

	process_read_stat(session->target.pid, &stat);
	reply->tracer = getpid();
	reply->target = session->target.pid;
	reply->elapsed_ns = progress.elapsed_ns;
	reply->left_ns = session->deadline == FOREVER
				 ? FOREVER
				 : session->deadline - MIN(now, session->deadline);
	reply->events = progress.events;
	reply->lost_events = progress.lost_events;
	reply->overhead_ppm = (uint64_t)(progress.overhead * 1e6);
	snprintf(reply->mode, sizeof(reply->mode), "%s",
		 mode_name(session->settings.recording.mode));
	snprintf(reply->target_name, sizeof(reply->target_name), "%s", stat.name);
	output_path_in_full(session->settings.output, reply->output);
	overlap_describe(&session->settings, reply->settings);
}

static void set_error(struct control_reply *reply, int result, const char *message)
{
	reply->error = -result;
	snprintf(reply->message, sizeof(reply->message), "%s", message);
}

static void answer(struct session *session, int connection, const struct control_request *request)
{
	struct control_reply reply = { 0 };
	AUTO_CLOSE int trace =
		request->command == CONTROL_SNAPSHOT ? snapshots_take(&session->snapshots) : -1;
	uint64_t now = clock_now();

	if (request->command == CONTROL_SNAPSHOT && trace < 0)
		set_error(&reply, trace, error_message());
	if (request->command == CONTROL_EXTEND)
		session->deadline =
			MAX(session->deadline, now + MIN(request->duration_ns, FOREVER - now));
	describe(session, &reply);
	control_reply(connection, &reply, MAX(trace, -1));
}

void session_serve(struct session *session, bool is_ending)
{
	struct control_request request;

	for (int i = 0, connection;
	     session->control && i < (is_ending ? MAX_AT_THE_END : MAX_AT_ONCE) &&
	     (connection = control_server_next(session->control, &request)) >= 0;
	     i++) {
		/* Hanging up on an extension that comes too late has its client start afresh. */
		if (request.command == CONTROL_STOP
			    ? vec_push(&session->stoppers, connection) < 0
			    : is_ending && request.command == CONTROL_EXTEND)
			close(connection);
		else if (request.command != CONTROL_STOP)
			answer(session, connection, &request);
	}
}

void session_tell_stoppers(struct session *session)
{
	while (session->stoppers.count) {
		struct control_reply reply = { 0 };

		set_error(&reply, session->failure, session->failure_message);
		output_path_in_full(session->settings.output, reply.output);
		control_reply(session->stoppers.items[--session->stoppers.count], &reply, -1);
	}
}
