/* What a session does while it records. */
#include <inttypes.h>

#include "analysis/reason.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/task.h"
#include "base/units.h"
#include "cmd/session.h"
#include "format/method_lines.h"

#define UPDATE_PERIOD (100 * MILLISECOND)
#define STUCK_AGE SECOND
#define MAX_STUCK_FRAMES 24

static int print_stuck(void *context, const struct track *track, const struct ring_event *entries,
		       size_t count)
{
	const struct labels *labels = context;
	const struct ring_event *stuck = &entries[count - 1];
	uint64_t now = clock_now();
	char chain[1800] = "";
	FILE *out = fmemopen(chain, sizeof(chain) - 1, "w");

	for (size_t i = count - MIN(count, MAX_STUCK_FRAMES); out && i < count; i++) {
		struct function_name name;
		struct trace_method method = labels_method(labels, entries[i].function, &name);
		struct method_scratch scratch;
		struct method_text text = method_encode(&method, &scratch);

		if (method.kind == METHOD_BLOCKED)
			fprintf(out, "blocked %s", text.signature);
		else if (ftell(out) || i + 1 == count || !method_is_runtime(&method))
			fprintf(out, "%s%s%s", trace_method_is_sampled(&method) ? "~" : "",
				text.name, i + 1 < count ? " > " : "");
	}
	cleanup_stream(&out);
	while (stuck > entries && now - stuck->time < STUCK_AGE)
		stuck--;
	log_info("stuck: thread %s (%" PRIu32 ") has been for %s in %s%s", track->name, track->tid,
		 TIME_TEXT(now - stuck->time), count > MAX_STUCK_FRAMES ? "... > " : "", chain);
	return 0;
}

void session_show_live(struct session *session)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = session->settings.is_live ? open_memstream(&text, &size) : NULL;

	if (!out)
		return;
	session_note_failure(session, live_print(&session->live, out));
	if (fclose(out) == 0 && size)
		log_text(text);
}

static void show_status(const struct session *session)
{
	struct recording_progress progress = recording_progress(session->recording);
	uint64_t now = clock_now();
	char left[48] = "", line[160];

	if (session->deadline != FOREVER)
		snprintf(left, sizeof(left), " (%.0f left)",
			 (double)(session->deadline - MIN(now, session->deadline)) / SECOND);
	snprintf(line, sizeof(line),
		 "[%.1f s%s, %" PRIu64 " events, %" PRIu64 " lost, overhead %.1f%%]",
		 (double)progress.elapsed_ns / SECOND, left, progress.events, progress.lost_events,
		 100 * progress.overhead);
	log_status(line, session->target.is_launched);
}

static int update_outputs(struct session *session)
{
	if (!session->write_failed)
		session_note_write(session, v2_writer_flush(session->writer));
	if (spool_error(session->spool))
		session_note_write(session,
				   output_file_fail(&session->output, spool_error(session->spool)));
	session_show_live(session);
	if (session->settings.is_live)
		TRY(recording_find_stuck(
			session->recording, STUCK_AGE,
			(struct track_sink){ print_stuck, &session->recording->labels }));
	if (isatty(STDERR_FILENO))
		show_status(session);
	return 0;
}

enum {
	STOP_SIGNAL = RECORDING_EVENTS,
	SNAPSHOT_SIGNAL,
	SUSPEND_SIGNAL,
	CONTROL,
	EVENTS
};

/* Takes the probes out first, as nothing would mute a hot one while tracer is stopped. */
static int suspend(struct session *session)
{
	bool has_probes = recording_has_probes(session->recording);

	TRY(recording_pause(session->recording));
	if (has_probes)
		log_info("the probes are out until this recording is continued");
	/* Threads that start while resuming would inherit the raised priority. */
	thread_set_urgent(false);
	stop_signals_suspend();

	int result = recording_resume(session->recording);

	thread_set_urgent(true);
	return result;
}

/* Returns 1 if it is time to stop. */
static int wait_and_act(struct session *session, uint64_t until)
{
	struct pollfd events[EVENTS] = {
		[STOP_SIGNAL] = { .fd = session->signals.fd, .events = POLLIN },
		[SNAPSHOT_SIGNAL] = { .fd = session->signals.snapshot_fd, .events = POLLIN },
		[SUSPEND_SIGNAL] = { .fd = session->signals.suspend_fd, .events = POLLIN },
		[CONTROL] = { .fd = session->control ? control_server_fd(session->control) : -1,
			      .events = POLLIN },
	};
	uint64_t due = recording_prepare_wait(session->recording, events);

	clock_poll_until(events, EVENTS, MIN(due, until));
	snapshots_check_trigger(&session->snapshots);
	if (events[SNAPSHOT_SIGNAL].revents && stop_signals_want_snapshot(&session->signals))
		snapshots_save(&session->snapshots, "SIGUSR1");
	if (events[CONTROL].revents)
		session_serve(session, false);
	if (events[STOP_SIGNAL].revents && target_take_signal(&session->target, &session->signals))
		return true;
	if (events[SUSPEND_SIGNAL].revents && stop_signals_want_suspension(&session->signals))
		return suspend(session);
	return recording_step(session->recording, events, spool_has_room(session->spool));
}

int session_loop(struct session *session)
{
	uint64_t next_update = 0;
	int result = 0;

	thread_set_urgent(true);
	target_release(&session->target);
	for (uint64_t now; result == 0 && (now = clock_now()) < session->deadline &&
			   !session->write_failed && !session->stoppers.count;) {
		if (now >= next_update) {
			next_update = clock_next_beat(UPDATE_PERIOD);
			result = update_outputs(session);
		}
		result = result ?: wait_and_act(session, MIN(next_update, session->deadline));
	}
	log_status("", false);
	return result;
}
